package group

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/record"
)

const tombstonesPerWrite = 1000

// Delete removes groups that have no members, with their offsets, and waits until that is safe. It returns the outcome
// for each.
func (c *Coordinator) Delete(ctx context.Context, groupIDs []string) []error {
	// All are written before any is awaited, so that they share their waits for the disk and the followers.
	deletions := make([]<-chan error, len(groupIDs))
	for i, id := range groupIDs {
		deletions[i] = c.startDeletion(ctx, id, func(s *shard, g *group) ([]record.Record, error) {
			if err := s.dissolve(g); err != nil {
				return nil, err
			}
			if err := g.members.Vacate(); err != nil {
				return nil, err
			}
			s.charge(g)
			var tombstones []record.Record
			for tp := range s.storedOffsets(g) {
				tombstones = append(tombstones, record.Offset{Group: id, TopicPartition: tp})
			}
			return append(tombstones, record.Group{Group: id}), nil
		})
	}
	outcomes := make([]error, len(groupIDs))
	for i, deletion := range deletions {
		outcomes[i] = await[error](ctx, deletion, kerr.NotCoordinator)
	}
	return outcomes
}

// DeleteOffsets removes a group's offsets in the topics that its members do not read, and waits until that is safe. An
// error applies to all partitions; without one, refused holds nil or GROUP_SUBSCRIBED_TO_TOPIC for each.
func (c *Coordinator) DeleteOffsets(ctx context.Context, groupID string, partitions []TopicPartition) (refused []error, err error) {
	if groupID == "" {
		return nil, kerr.InvalidGroupID
	}
	refused = make([]error, len(partitions))
	deletion := c.startDeletion(ctx, groupID, func(s *shard, g *group) (tombstones []record.Record, _ error) {
		reads, err := g.membership().Reads()
		if err != nil {
			return nil, err
		}
		stored := s.storedOffsets(g)
		for i, tp := range partitions {
			if reads(tp.Topic) {
				refused[i] = kerr.GroupSubscribedToTopic
			} else if stored[tp] {
				delete(stored, tp) // a request may repeat a partition
				tombstones = append(tombstones, record.Offset{Group: groupID, TopicPartition: tp})
			}
		}
		return tombstones, nil
	})
	if err := await[error](ctx, deletion, kerr.NotCoordinator); err != nil {
		return nil, err
	}
	return refused, nil
}

// startDeletion writes the tombstones that choose returns for a group, and returns where the outcome will arrive.
func (c *Coordinator) startDeletion(ctx context.Context, groupID string, choose func(*shard, *group) ([]record.Record, error)) <-chan error {
	outcome := make(chan error, 1)
	err := c.withGroup(ctx, groupID, func(s *shard, g *group) error {
		tombstones, err := choose(s, g)
		if err != nil {
			return err
		}
		settled := func(err error) {
			s.warnOfWrite("cannot store a deletion", groupID, err)
			outcome <- err
		}
		if err := s.writeTombstones(tombstones, settled); err != nil {
			settled(err)
		}
		return nil
	})
	if err != nil {
		outcome <- err
	}
	return outcome
}

// storedOffsets returns the partitions in which the log may hold an offset of the group, commits on their way included.
func (s *shard) storedOffsets(g *group) map[TopicPartition]bool {
	stored := map[TopicPartition]bool{}
	for topic := range g.offsets.Topics() {
		for partition := range g.offsets.Partitions(topic) {
			stored[TopicPartition{Topic: topic, Partition: partition}] = true
		}
	}
	for r := range s.journal.Unapplied() {
		if o, ok := r.(record.Offset); ok && o.Group == g.id {
			stored[o.TopicPartition] = true
		}
	}
	for tp := range s.unstable(g.id) {
		stored[tp] = true
	}
	return stored
}

// writeTombstones writes in as many batches as it takes. If it returns nil, settled is called once, with the outcome
// of the last batch, whose success proves that of the others.
func (s *shard) writeTombstones(tombstones []record.Record, settled func(error)) error {
	if len(tombstones) == 0 {
		settled(nil)
		return nil
	}
	if len(tombstones) <= tombstonesPerWrite {
		if err := s.journal.Write(tombstones, settled); len(tombstones) == 1 || !errors.Is(err, kerr.MessageTooLarge) {
			return err
		}
	}
	half := len(tombstones) / 2
	if err := s.writeTombstones(tombstones[:half], func(error) {}); err != nil {
		return err
	}
	return s.writeTombstones(tombstones[half:], settled)
}
