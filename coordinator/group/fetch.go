package group

import (
	"cmp"
	"context"
	"slices"

	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// TopicPartition names a partition.
type TopicPartition = record.TopicPartition

// Offsets returns a group's position in each of the partitions. Where it has none, as when the group or the topic
// does not exist, the offset and the leader epoch are -1.
func (c *Coordinator) Offsets(ctx context.Context, groupID string, partitions []TopicPartition) ([]Offset, error) {
	var found []Offset
	err := c.withShard(ctx, groupID, func(s *shard) error {
		g := s.groups[groupID]
		found = make([]Offset, len(partitions))
		for i, tp := range partitions {
			found[i] = Offset{Topic: tp.Topic, Partition: tp.Partition, Offset: -1, LeaderEpoch: -1, CommitMs: -1}
			if g == nil {
				continue
			}
			if commit, ok := g.offsets.Get(tp); ok && s.exists(tp.Topic, commit.TopicID) {
				found[i] = offsetOf(tp, commit)
			}
		}
		return nil
	})
	return found, err
}

// AllOffsets returns every position of a group, sorted by topic and partition.
func (c *Coordinator) AllOffsets(ctx context.Context, groupID string) ([]Offset, error) {
	var found []Offset
	err := c.withShard(ctx, groupID, func(s *shard) error {
		g := s.groups[groupID]
		if g == nil {
			return nil
		}
		for topic := range g.offsets.Topics() {
			for partition, commit := range g.offsets.Partitions(topic) {
				if s.exists(topic, commit.TopicID) {
					found = append(found, offsetOf(TopicPartition{Topic: topic, Partition: partition}, commit))
				}
			}
		}
		return nil
	})
	slices.SortFunc(found, func(a, b Offset) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return found, err
}

func offsetOf(tp TopicPartition, commit record.Commit) Offset {
	return Offset{
		Topic: tp.Topic, TopicID: commit.TopicID, Partition: tp.Partition,
		Offset: commit.Offset, LeaderEpoch: commit.LeaderEpoch, Metadata: commit.Metadata, CommitMs: commit.CommitMs,
	}
}
