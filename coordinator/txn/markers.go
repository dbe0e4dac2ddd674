package txn

import (
	"time"

	"github.com/klamm/klamm/coordinator/txn/internal/state"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/peer"
)

// A marker mostly fails for a leader that has just moved, so retries begin at once and then slow down.
const firstBackoff, lastBackoff = 5 * time.Millisecond, 500 * time.Millisecond

// carryOut starts on the markers of a state that is stored, if it is a decision. The caller holds the lock.
func (s *shard) carryOut(id string, t *state.Transaction) {
	if t == nil || !t.Status.Prepared() {
		return
	}
	s.c.workers.Go(func() {
		s.writeMarkers(id, t)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.term.Err() != nil {
			return // the next coordinator writes them again, which does no harm
		}
		if t.Status == state.PrepareCommit {
			s.c.committed.Add(1)
		} else {
			s.c.aborted.Add(1)
		}
		s.insist(state.Record{ID: id, Transaction: t.Complete(time.Now().UnixMilli())})
	})
}

// writeMarkers returns when every partition has its marker, or the term has ended.
func (s *shard) writeMarkers(id string, t *state.Transaction) {
	markers := peer.Markers{
		Marker:     batch.Marker{ProducerID: t.ID, ProducerEpoch: t.Epoch, Commit: t.Status == state.PrepareCommit, CoordinatorEpoch: s.epoch},
		Partitions: t.Partitions, EpochPerTransaction: t.EpochPerTransaction,
	}
	const warnAfter = 30 * time.Second
	for backoff, warned := firstBackoff, time.Now(); ; backoff = min(2*backoff, lastBackoff) {
		var err error
		if markers.Partitions, err = s.c.options.WriteMarkers(s.term, markers); len(markers.Partitions) == 0 {
			return
		}
		if first := markers.Partitions[0]; time.Since(warned) > warnAfter {
			warned = time.Now()
			s.c.warn("a transaction cannot end yet", id, "topic", first.Topic, "partition", first.Partition, "error", err)
		}
		select {
		case <-s.term.Done():
			return
		case <-time.After(backoff):
		}
	}
}
