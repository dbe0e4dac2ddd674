import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;

/** Version 0.10, which has message format 1 and no admin client. */
final class Library extends Client {
    @Override
    ConsumerRecords<byte[], byte[]> poll(long timeoutMs) {
        return consumer.poll(timeoutMs);
    }

    @Override
    List<Driver.Header> headers(ConsumerRecord<byte[], byte[]> record) {
        return List.of();
    }

    @Override
    List<Driver.Position> listOffsets(List<TopicPartition> partitions, long timestamp) {
        Map<TopicPartition, Long> offsets;
        if (timestamp == -2) {
            offsets = consumer.beginningOffsets(partitions);
        } else if (timestamp == -1) {
            offsets = consumer.endOffsets(partitions);
        } else {
            offsets = consumer.offsetsForTimes(partitions.stream().collect(Collectors.toMap(p -> p, p -> timestamp)))
                    .entrySet().stream().collect(Collectors.toMap(Map.Entry::getKey, e -> e.getValue().offset()));
        }
        return partitions.stream().map(p -> new Driver.Position(p, offsets.get(p))).toList();
    }
}
