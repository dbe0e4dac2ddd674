import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Kafka's Java client, with no setting but those that it is given.
 *
 * <pre>
 * Client produce BROKER                       writes the JSON list of loads on standard input
 * Client read    BROKER TOPIC                 prints the topic from its start to its end
 * Client join    BROKER TOPIC KEY=VALUE...    prints what it gets as a group's member, until SIGTERM
 * </pre>
 *
 * Records are printed one to a line, as `kcat -J` prints them.
 */
public final class Client {
    /** What one producer writes. The headers, names and values in turn, go on every record. */
    record Load(String topic, Map<String, String> settings, List<String> headers, List<Message> messages) {}

    record Message(String key, String payload) {}

    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Duration POLL = Duration.ofSeconds(1);

    private Client() {}

    public static void main(String[] args) throws IOException, InterruptedException, ExecutionException {
        Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", args[1]));
        for (int i = 3; i < args.length; i++) {
            String[] pair = args[i].split("=", 2);
            settings.put(pair[0], pair[1]);
        }
        switch (args[0]) {
            case "produce" -> {
                for (Load load : JSON.readValue(System.in, Load[].class)) {
                    produce(settings, load);
                }
            }
            case "read" -> read(settings, args[2]);
            case "join" -> join(settings, args[2]);
            default -> throw new IllegalArgumentException("unknown command " + args[0]);
        }
    }

    private static void produce(Map<String, Object> common, Load load) throws InterruptedException, ExecutionException {
        Map<String, Object> settings = new HashMap<>(common);
        settings.putAll(load.settings());
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            List<Future<RecordMetadata>> results = new ArrayList<>();
            for (Message message : load.messages()) {
                var record = new ProducerRecord<>(load.topic(), message.key(), message.payload());
                for (int i = 0; i < load.headers().size(); i += 2) {
                    String value = load.headers().get(i + 1);
                    record.headers().add(load.headers().get(i), value == null ? null : value.getBytes(StandardCharsets.UTF_8));
                }
                results.add(producer.send(record));
            }
            for (Future<RecordMetadata> result : results) {
                result.get();
            }
        }
    }

    private static void read(Map<String, Object> settings, String topic) {
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            List<TopicPartition> partitions =
                    consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                consumer.poll(POLL).forEach(Client::print);
            }
        }
    }

    private static void join(Map<String, Object> settings, String topic) {
        var closed = new CompletableFuture<Integer>();
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            // Left alone, the JVM would exit before the consumer has closed, and with the signal as its status.
            Runtime.getRuntime().addShutdownHook(new Thread(() -> {
                consumer.wakeup();
                Runtime.getRuntime().halt(closed.join());
            }));
            consumer.subscribe(List.of(topic));
            while (true) {
                consumer.poll(POLL).forEach(Client::print);
            }
        } catch (WakeupException stopped) {
            closed.complete(0);
        } finally {
            closed.complete(1);
        }
    }

    private static void print(ConsumerRecord<String, String> record) {
        ObjectNode line = JSON.createObjectNode()
                .put("partition", record.partition())
                .put("offset", record.offset())
                .put("tstype", record.timestampType() == TimestampType.LOG_APPEND_TIME ? "logappend" : "create")
                .put("ts", record.timestamp())
                .put("key", record.key())
                .put("payload", record.value());
        ArrayNode headers = line.putArray("headers");
        for (Header header : record.headers()) {
            headers.add(header.key());
            headers.add(header.value() == null ? null : new String(header.value(), StandardCharsets.UTF_8));
        }
        System.out.writeBytes((line + "\n").getBytes(StandardCharsets.UTF_8));
    }
}
