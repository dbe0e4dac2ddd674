package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/coordinator/internal/journal"
	"github.com/klamm/klamm/internal/batch"
)

// A transaction's offsets go into the log as its records do into any other, and count only once its marker commits
// them. So the input of a job advances if and only if its output does.

// Transaction is the one that a commit belongs to.
type Transaction = journal.Transaction

// EndTransaction writes a marker to a partition of __consumer_offsets, and returns where its outcome will arrive.
func (c *Coordinator) EndTransaction(ctx context.Context, partition int32, m batch.Marker, epochPerTransaction bool) <-chan error {
	outcome := make(chan error, 1)
	s, err := c.shards.At(partition)
	if err == nil {
		err = s.serve(ctx, func(s *shard) error {
			return s.journal.WriteMarker(m, epochPerTransaction, record.Marker(m), func(err error) { outcome <- err })
		})
	}
	if err != nil {
		outcome <- err
	}
	return outcome
}

func (s *shard) applyPending(r record.Pending) {
	g := s.groupOrNew(r.Group)
	g.offsets.Hold(r)
	s.charge(g)
	if s.pending[r.ProducerID] == nil {
		s.pending[r.ProducerID] = map[string]bool{}
	}
	s.pending[r.ProducerID][r.Group] = true
}

func (s *shard) applyMarker(m record.Marker) {
	for id := range s.pending[m.ProducerID] {
		if g := s.groups[id]; g != nil {
			g.offsets.End(m)
			s.charge(g)
		}
	}
	delete(s.pending, m.ProducerID)
}

// unstable returns the partitions in which a transaction may yet move the group. One that is still being replicated
// counts too: its member may have been replaced since, and its successor must not start from the old offset.
func (s *shard) unstable(groupID string) map[TopicPartition]error {
	partitions := map[TopicPartition]error{}
	if g := s.groups[groupID]; g != nil {
		for tp := range g.offsets.Held() {
			partitions[tp] = kerr.UnstableOffsetCommit
		}
	}
	for r := range s.journal.Unapplied() {
		if p, ok := r.(record.Pending); ok && p.Group == groupID {
			partitions[p.TopicPartition] = kerr.UnstableOffsetCommit
		}
	}
	return partitions
}
