package handlers

type topicPartition struct {
	topic     string
	partition int32
}

// partitionSet gathers what a request asks of each partition, for the APIs that answer a repeated topic or
// partition once, and a topic without partitions not at all.
type partitionSet[T any] struct {
	topics     []string
	partitions map[string][]int32
	asked      map[topicPartition][]T
}

func newPartitionSet[T any]() *partitionSet[T] {
	return &partitionSet[T]{partitions: map[string][]int32{}, asked: map[topicPartition][]T{}}
}

func (s *partitionSet[T]) add(topic string, partition int32, asked T) {
	if s.partitions[topic] == nil {
		s.topics = append(s.topics, topic)
	}
	key := topicPartition{topic, partition}
	if s.asked[key] == nil {
		s.partitions[topic] = append(s.partitions[topic], partition)
	}
	s.asked[key] = append(s.asked[key], asked)
}
