import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Copies a topic in transactions, with its values in upper case, until it is killed.
 *
 * <pre>
 * Job BROKERS INPUT OUTPUT GROUP TRANSACTIONAL_ID
 * </pre>
 *
 * It prints "written" when a transaction's records are in the log, and "committed" after its commit.
 */
public final class Job {
    /** Keeps each transaction open for long enough to be killed in. */
    private static final long PAUSE_MS = 100;

    private Job() {}

    public static void main(String[] args) throws InterruptedException {
        Map<String, Object> consuming = Map.of(
                "bootstrap.servers", args[0],
                "group.id", args[3],
                "isolation.level", "read_committed",
                "enable.auto.commit", false,
                "auto.offset.reset", "earliest",
                "session.timeout.ms", 6000,
                "heartbeat.interval.ms", 500);
        Map<String, Object> producing = Map.of("bootstrap.servers", args[0], "transactional.id", args[4]);
        try (var consumer = new KafkaConsumer<>(consuming, new StringDeserializer(), new StringDeserializer());
                var producer = new KafkaProducer<>(producing, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            consumer.subscribe(List.of(args[1]));
            while (true) {
                ConsumerRecords<String, String> records = consumer.poll(Duration.ofSeconds(1));
                if (records.isEmpty()) {
                    continue;
                }
                producer.beginTransaction();
                try {
                    for (ConsumerRecord<String, String> r : records) {
                        producer.send(new ProducerRecord<>(args[2], r.partition(), r.key(), r.value().toUpperCase(Locale.ROOT)));
                    }
                    producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
                    producer.flush();
                    System.out.println("written");
                    Thread.sleep(PAUSE_MS);
                    producer.commitTransaction();
                    System.out.println("committed");
                } catch (KafkaException e) {
                    System.err.println("aborting after " + e);
                    producer.abortTransaction(); // throws if the error was fatal
                    rewind(consumer, records);
                }
            }
        }
    }

    private static void rewind(Consumer<String, String> consumer, ConsumerRecords<String, String> records) {
        records.partitions().forEach(partition -> consumer.seek(partition, records.records(partition).get(0).offset()));
    }
}
