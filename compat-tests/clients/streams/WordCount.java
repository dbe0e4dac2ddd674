import java.util.List;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.processor.StateRestoreListener;

/**
 * Counts the words of a topic exactly once, and writes every new count, until it is killed.
 *
 * <pre>
 * WordCount BROKERS INPUT OUTPUT STATE_FOLDER
 * </pre>
 *
 * It prints "restored N" for each batch of N records that it reads back from its changelog.
 */
public final class WordCount implements StateRestoreListener {
    private WordCount() {}

    public static void main(String[] args) {
        var builder = new StreamsBuilder();
        builder.<String, String>stream(args[1])
                .flatMapValues(line -> List.of(line.split(" ")))
                .groupBy((key, word) -> word)
                .count(Materialized.as("counts"))
                .toStream()
                .mapValues(count -> Long.toString(count))
                .to(args[2]);
        var streams = new KafkaStreams(builder.build(), new StreamsConfig(Map.of(
                "application.id", "word-count",
                "bootstrap.servers", args[0],
                "state.dir", args[3],
                "processing.guarantee", "exactly_once_v2",
                "default.key.serde", Serdes.StringSerde.class,
                "default.value.serde", Serdes.StringSerde.class,
                "statestore.cache.max.bytes", 0, // so that no count is left out
                "group.instance.id", "counter"))); // so that a restart need not wait for a session to expire
        streams.setGlobalStateRestoreListener(new WordCount());
        streams.start();
    }

    @Override
    public void onRestoreStart(TopicPartition partition, String store, long start, long end) {}

    @Override
    public void onBatchRestored(TopicPartition partition, String store, long end, long records) {
        if (records > 0) {
            System.out.println("restored " + records);
        }
    }

    @Override
    public void onRestoreEnd(TopicPartition partition, String store, long records) {}
}
