package producer

import (
	"math"
	"slices"

	"github.com/klamm/klamm/internal/batch"
)

// A producer keeps to five requests in flight on each connection. While those to an old leader are unanswered, it sends
// later batches to the new one, and so may retry a batch that is no longer among its last five. Kafka refuses that
// retry, and the client then stalls or writes the records twice. So the last batches of each leader are kept longer.
// So are those that were stored and not acknowledged: if their retry is refused, later batches pass them too.

// maxOvertaken is enough for three changes of leader while one request is unanswered.
const maxOvertaken = 3 * remembered

// Doubt says that batches below end were stored and not acknowledged.
func (t *Table) Doubt(end int64) { t.doubtedEnd = max(t.doubtedEnd, end) }

// overtaken returns the batches that have left the last five and may yet be retried, oldest first.
func (s *State) overtaken() []Stored {
	if s.earlier == nil {
		return nil
	}
	return *s.earlier
}

// setOvertaken keeps the newest of the batches. They are never changed afterwards, since copies of a State share them.
func (s *State) setOvertaken(batches []Stored) {
	if s.earlier = nil; len(batches) > 0 {
		s.earlier = new(slices.Clone(batches[max(len(batches)-maxOvertaken, 0):]))
	}
}

// dropOldest makes room among the last five, and keeps the oldest if it lies below keepBelow.
func (s *State) dropOldest(keepBelow int64) {
	if s.batches[0].LastOffset < keepBelow {
		s.setOvertaken(slices.Concat(s.overtaken(), s.batches[:1]))
	}
	copy(s.batches[:], s.batches[1:])
	s.count--
}

// takeOvertaken keeps those of old's that lie below the batches of s, to which a truncation has taken it back.
func (s *State) takeOvertaken(old *State) {
	if s.epoch == old.epoch && s.count > 0 {
		s.setOvertaken(slices.DeleteFunc(slices.Clone(old.overtaken()), func(stored Stored) bool {
			return stored.LastOffset >= s.batches[0].LastOffset
		}))
	}
}

// original finds the batch of which b is a retry.
func (s *State) original(b batch.Batch) (Stored, bool) {
	same := func(stored Stored) bool {
		return stored.LastSequence == b.LastSequence() && stored.OffsetDelta == b.LastOffsetDelta()
	}
	if i := slices.IndexFunc(s.batches[:s.count], same); i >= 0 {
		return s.batches[i], true
	}
	for _, stored := range s.overtaken() {
		if same(stored) && s.lastOffset()-stored.LastOffset < math.MaxInt32/2 { // or its sequence may have come round again
			return stored, true
		}
	}
	return Stored{}, false
}
