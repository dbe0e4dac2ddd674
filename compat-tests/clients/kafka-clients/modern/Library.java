import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;

/** Versions from 2.8 on, which add headers, transactions and the admin client. */
final class Library extends Client {
    private Admin admin;

    @Override
    List<String> features() {
        var features = super.features();
        features.addAll(List.of("zstd", "headers", "idempotence", "transactions", "transactional_offsets", "read_committed",
                "sticky", "cooperative-sticky", "static_membership", "create_topic", "delete_topic", "create_partitions",
                "describe_configs", "alter_configs", "delete_records", "list_groups", "group_offsets", "delete_group",
                "OAUTHBEARER", "reauthentication"));
        if (ConsumerConfig.configNames().contains("group.protocol")) {
            features.add("consumer_protocol");
        }
        return features;
    }

    @Override
    void run(Driver.Request r, Map<String, Object> reply) throws Exception {
        switch (r.op()) {
            case "begin_transaction" -> producer.beginTransaction();
            case "commit_transaction" -> {
                if (r.positions() != null) {
                    producer.sendOffsetsToTransaction(offsets(r.positions()), consumer.groupMetadata());
                }
                producer.commitTransaction();
            }
            case "abort_transaction" -> producer.abortTransaction();
            case "create_topic" -> admin.createTopics(List.of(new NewTopic(r.topic(), r.count(), r.replicas()).configs(r.configs()))).all().get();
            case "delete_topic" -> admin.deleteTopics(List.of(r.topic())).all().get();
            case "create_partitions" -> admin.createPartitions(Map.of(r.topic(), NewPartitions.increaseTo(r.count()))).all().get();
            case "describe_configs" -> reply.put("configs", admin.describeConfigs(List.of(resource(r))).all().get().get(resource(r))
                    .entries().stream().filter(e -> e.value() != null).collect(Collectors.toMap(ConfigEntry::name, ConfigEntry::value)));
            case "alter_configs" -> admin.incrementalAlterConfigs(Map.of(resource(r), r.configs().entrySet().stream()
                    .map(e -> new AlterConfigOp(new ConfigEntry(e.getKey(), e.getValue()), AlterConfigOp.OpType.SET)).toList())).all().get();
            case "delete_records" -> admin.deleteRecords(r.positions().stream()
                    .collect(Collectors.toMap(Driver.Position::in, p -> RecordsToDelete.beforeOffset(p.offset())))).all().get();
            case "list_groups" -> reply.put("groups", listGroups());
            case "group_offsets" -> reply.put("positions", admin.listConsumerGroupOffsets(r.group()).partitionsToOffsetAndMetadata().get()
                    .entrySet().stream().map(e -> new Driver.Position(e.getKey(), e.getValue().offset())).toList());
            case "delete_group" -> admin.deleteConsumerGroups(List.of(r.group())).all().get();
            default -> super.run(r, reply);
        }
    }

    @Override
    void open(Driver.Request r) {
        super.open(r);
        if (r.role().equals("admin")) {
            admin = Admin.create(r.settings().common(r.bootstrap()));
        }
        if (r.settings().transactionalId() != null) {
            producer.initTransactions();
        }
    }

    @Override
    void close() {
        super.close();
        if (admin != null) {
            admin.close();
        }
    }

    @Override
    ProducerRecord<byte[], byte[]> record(Driver.Message m) {
        var record = super.record(m);
        if (m.headers() != null) {
            m.headers().forEach(h -> record.headers().add(h.key(), Driver.decode(h.value())));
        }
        return record;
    }

    @Override
    ConsumerRecords<byte[], byte[]> poll(long timeoutMs) {
        return consumer.poll(Duration.ofMillis(timeoutMs));
    }

    @Override
    List<Driver.Header> headers(ConsumerRecord<byte[], byte[]> record) {
        var headers = new ArrayList<Driver.Header>();
        record.headers().forEach(h -> headers.add(new Driver.Header(h.key(), Driver.encode(h.value()))));
        return headers;
    }

    @Override
    List<Driver.Position> listOffsets(List<TopicPartition> partitions, long timestamp) throws Exception {
        OffsetSpec spec = timestamp == -2 ? OffsetSpec.earliest() : timestamp == -1 ? OffsetSpec.latest() : OffsetSpec.forTimestamp(timestamp);
        var offsets = admin.listOffsets(partitions.stream().collect(Collectors.toMap(p -> p, p -> spec))).all().get();
        return partitions.stream().map(p -> new Driver.Position(p, offsets.get(p).offset())).toList();
    }

    @SuppressWarnings({"deprecation", "removal"}) // its successor is only in version 4
    private List<String> listGroups() throws Exception {
        return admin.listConsumerGroups().all().get().stream().map(g -> g.groupId()).toList();
    }

    private static ConfigResource resource(Driver.Request r) {
        return new ConfigResource(ConfigResource.Type.TOPIC, r.topic());
    }
}
