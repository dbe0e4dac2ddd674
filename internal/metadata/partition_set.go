package metadata

import (
	"cmp"
	"iter"
	"slices"
)

// TopicPartition names a partition.
type TopicPartition struct {
	Topic     string
	Partition int32
}

func (a TopicPartition) compare(b TopicPartition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// PartitionSet is sorted, and is never modified.
type PartitionSet []TopicPartition

// With returns the union.
func (s PartitionSet) With(partitions ...TopicPartition) PartitionSet {
	union := slices.Concat(s, partitions)
	slices.SortFunc(union, TopicPartition.compare)
	return slices.Compact(union)
}

// Has reports whether a partition is in the set.
func (s PartitionSet) Has(tp TopicPartition) bool {
	_, found := slices.BinarySearchFunc(s, tp, TopicPartition.compare)
	return found
}

// ByTopic yields each topic with its partitions.
func (s PartitionSet) ByTopic() iter.Seq2[string, []int32] {
	return func(yield func(string, []int32) bool) {
		var indexes []int32
		for i, tp := range s {
			if indexes = append(indexes, tp.Partition); i+1 == len(s) || s[i+1].Topic != tp.Topic {
				if !yield(tp.Topic, indexes) {
					return
				}
				indexes = nil
			}
		}
	}
}
