import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** What every version does alike. The rest is in a Library, old or modern. */
abstract class Client {
    KafkaProducer<byte[], byte[]> producer;
    KafkaConsumer<byte[], byte[]> consumer;

    abstract ConsumerRecords<byte[], byte[]> poll(long timeoutMs);

    abstract List<Driver.Header> headers(ConsumerRecord<byte[], byte[]> record);

    abstract List<Driver.Position> listOffsets(List<TopicPartition> partitions, long timestamp) throws Exception;

    List<String> features() {
        return new ArrayList<>(List.of("produce", "delivery_reports", "explicit_partition", "acks", "gzip", "snappy", "lz4",
                "timestamps", "assign", "subscribe", "seek", "commit", "auto_commit", "range", "roundrobin", "metadata", "list_offsets",
                "tls", "client_certificate", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"));
    }

    void run(Driver.Request r, Map<String, Object> reply) throws Exception {
        switch (r.op()) {
            case "open" -> open(r);
            case "close" -> close();
            case "produce" -> reply.put("positions", produce(r.records()));
            case "assign" -> {
                consumer.assign(r.positions().stream().map(Driver.Position::in).toList());
                seek(r.positions());
            }
            case "subscribe" -> consumer.subscribe(r.topics());
            case "poll" -> reply.put("records", messages(poll(r.timeoutMs())));
            case "seek" -> seek(r.positions());
            case "commit" -> consumer.commitSync(offsets(r.positions()));
            case "metadata" -> reply.put("leaders", describe(r.topic()).stream().map(p -> p.leader().id()).toList());
            case "list_offsets" -> reply.put("positions", listOffsets(
                    describe(r.topic()).stream().map(p -> new TopicPartition(p.topic(), p.partition())).toList(), r.timestamp()));
            default -> reply.put("unsupported", "no command " + r.op());
        }
    }

    void open(Driver.Request r) {
        if (r.role().equals("producer") || r.role().equals("processor")) {
            producer = new KafkaProducer<>(r.settings().producer(r.bootstrap()), new ByteArraySerializer(), new ByteArraySerializer());
        }
        // An admin has a consumer too: it is the one way to a topic's leaders that all versions share.
        if (!r.role().equals("producer")) {
            consumer = new KafkaConsumer<>(r.settings().consumer(r.bootstrap()), new ByteArrayDeserializer(), new ByteArrayDeserializer());
        }
    }

    void close() {
        if (producer != null) {
            producer.close();
        }
        if (consumer != null) {
            consumer.close();
        }
    }

    ProducerRecord<byte[], byte[]> record(Driver.Message m) {
        return new ProducerRecord<>(m.topic(), m.partition() < 0 ? null : m.partition(), m.timestamp() < 0 ? null : m.timestamp(),
                Driver.decode(m.key()), Driver.decode(m.value()));
    }

    static Map<TopicPartition, OffsetAndMetadata> offsets(List<Driver.Position> positions) {
        return positions.stream().collect(Collectors.toMap(Driver.Position::in, p -> new OffsetAndMetadata(p.offset())));
    }

    private List<Driver.Position> produce(List<Driver.Message> messages) throws Exception {
        List<Future<RecordMetadata>> sent = messages.stream().map(m -> producer.send(record(m))).toList();
        producer.flush();
        var positions = new ArrayList<Driver.Position>();
        for (var future : sent) {
            RecordMetadata at = future.get();
            positions.add(new Driver.Position(at.topic(), at.partition(), at.offset()));
        }
        return positions;
    }

    private List<Driver.Message> messages(ConsumerRecords<byte[], byte[]> records) {
        var messages = new ArrayList<Driver.Message>();
        records.forEach(r -> messages.add(new Driver.Message(
                r.topic(), r.partition(), r.offset(), r.timestamp(), Driver.encode(r.key()), Driver.encode(r.value()), headers(r))));
        return messages;
    }

    private void seek(List<Driver.Position> positions) {
        positions.forEach(p -> consumer.seek(p.in(), p.offset()));
    }

    private List<PartitionInfo> describe(String topic) {
        return consumer.partitionsFor(topic).stream().sorted(Comparator.comparing(PartitionInfo::partition)).toList();
    }
}
