package group

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// TopicPartition names a partition.
type TopicPartition = record.TopicPartition

// Fetch says which offsets of a group to return.
type Fetch struct {
	// Stable refuses a partition with UNSTABLE_OFFSET_COMMIT while a transaction may move its offset.
	Stable bool
	// Member is set if the client names itself. Only groups of the consumer protocol check that.
	Member *Fetcher
}

// Fetcher is a member at an epoch.
type Fetcher struct {
	ID    string
	Epoch int32
}

func (how Fetch) allowedIn(g *group) error {
	if g == nil || g.consumers == nil || how.Member == nil {
		return nil
	}
	return g.consumers.AllowFetch(how.Member.ID, how.Member.Epoch)
}

// Offsets returns a group's position in each of the partitions. Where it has none, as when the group or the topic
// does not exist, the offset and the leader epoch are -1.
func (c *Coordinator) Offsets(ctx context.Context, groupID string, partitions []TopicPartition, how Fetch) ([]Offset, error) {
	var found []Offset
	err := c.withShard(ctx, groupID, func(s *shard) error {
		g := s.groups[groupID]
		if err := how.allowedIn(g); err != nil {
			return err
		}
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
		s.withhold(groupID, found, how)
		return nil
	})
	return found, err
}

// withhold blanks the offsets that are not stable, if those are asked for.
func (s *shard) withhold(groupID string, found []Offset, how Fetch) {
	if !how.Stable {
		return
	}
	unstable := s.unstable(groupID)
	for i, o := range found {
		if err := unstable[TopicPartition{Topic: o.Topic, Partition: o.Partition}]; err != nil {
			found[i] = Offset{Topic: o.Topic, TopicID: o.TopicID, Partition: o.Partition, Offset: -1, LeaderEpoch: -1, CommitMs: -1, Err: err}
		}
	}
}

// AllOffsets returns every position of a group, sorted by topic and partition.
func (c *Coordinator) AllOffsets(ctx context.Context, groupID string, how Fetch) ([]Offset, error) {
	var found []Offset
	err := c.withShard(ctx, groupID, func(s *shard) error {
		g := s.groups[groupID]
		if err := how.allowedIn(g); err != nil || g == nil {
			return err
		}
		for tp, commit := range s.liveOffsets(g) {
			found = append(found, offsetOf(tp, commit))
		}
		s.withhold(groupID, found, how)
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

// Position is an offset that a group has committed.
type Position struct {
	Group, Topic string
	Partition    int32
	Offset       int64
}

// Positions yields the offsets of this broker's groups, in no order. It leaves out groups that are still loading
// instead of waiting for them, and holds no lock while it yields.
func (c *Coordinator) Positions() iter.Seq[Position] {
	return func(yield func(Position) bool) {
		var positions []Position
		for s := range c.shards.All() {
			positions = s.appendPositions(positions[:0])
			for _, p := range positions {
				if !yield(p) {
					return
				}
			}
		}
	}
}

func (s *shard) appendPositions(positions []Position) []Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unavailable != nil {
		return positions
	}
	for _, g := range s.groups {
		for tp, commit := range s.liveOffsets(g) {
			positions = append(positions, Position{Group: g.id, Topic: tp.Topic, Partition: tp.Partition, Offset: commit.Offset})
		}
	}
	return positions
}

// liveOffsets yields a group's offsets in the topics that still exist.
func (s *shard) liveOffsets(g *group) iter.Seq2[TopicPartition, record.Commit] {
	return func(yield func(TopicPartition, record.Commit) bool) {
		for topic := range g.offsets.Topics() {
			for partition, commit := range g.offsets.Partitions(topic) {
				if s.exists(topic, commit.TopicID) && !yield(TopicPartition{Topic: topic, Partition: partition}, commit) {
					return
				}
			}
		}
	}
}
