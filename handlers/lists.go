package handlers

import "iter"

// How handlers walk the lists of a request, in which a client may repeat anything.

// distinct yields the first item with each key, and whether another has that key too.
func distinct[T any, K comparable](items []T, key func(T) K) iter.Seq2[T, bool] {
	return func(yield func(T, bool) bool) {
		counts := make(map[K]int, len(items))
		for _, item := range items {
			counts[key(item)]++
		}
		for _, item := range items {
			if count := counts[key(item)]; count > 0 {
				if delete(counts, key(item)); !yield(item, count > 1) {
					return
				}
			}
		}
	}
}

// firstOfEach is for the APIs that answer a repeated name once.
func firstOfEach[T any, K comparable](items []T, key func(T) K) (firsts []T) {
	for item := range distinct(items, key) {
		firsts = append(firsts, item)
	}
	return firsts
}

// each converts a list.
func each[T, A any](items []T, convert func(T) A) []A {
	converted := make([]A, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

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
