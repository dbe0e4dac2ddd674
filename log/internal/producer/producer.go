// Package producer remembers the last batches of each idempotent producer of one log, so that a retry is stored
// once and nothing is stored out of order. It does no I/O and no locking.
package producer

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
)

const (
	// remembered is how many requests a producer may have in flight.
	remembered = 5

	// Kafka checks no sequences of a producer whose last batch had this epoch.
	noEpoch = -1

	// Max is how many producers one log remembers. One more makes it forget the tenth that has been idle longest.
	// Refusing instead would let one client lock out all others.
	Max = 100_000
)

// Stored is a batch that the log holds.
type Stored struct {
	LastOffset   int64
	Timestamp    int64
	LastSequence int32
	OffsetDelta  int32
}

// State is what is known of one producer.
type State struct {
	ID        int64
	LastWrite int64 // by the broker's clock, in ms; the records' timestamps are the client's to choose

	epoch   int16
	count   int8
	batches [remembered]Stored // oldest first
}

// Last returns the producer's epoch and its last batch.
func (s *State) Last() (epoch int16, last Stored) { return s.epoch, s.batches[s.count-1] }

// LastBelow returns the last offset of the producer's last batch below end, or -1 if it remembers only later ones.
func (s *State) LastBelow(end int64) int64 {
	for _, stored := range slices.Backward(s.batches[:s.count]) {
		if stored.LastOffset < end {
			return stored.LastOffset
		}
	}
	return -1
}

func (s *State) add(epoch int16, stored Stored) {
	if epoch != s.epoch {
		s.epoch, s.count = epoch, 0
	}
	if s.count == remembered {
		copy(s.batches[:], s.batches[1:])
		s.count--
	}
	s.batches[s.count] = stored
	s.count++
}

// Table holds the producers of one log. The zero value is empty.
type Table struct{ byID map[int64]*State }

// NewTable returns a table of the given producers.
func NewTable(states []State) Table {
	t := Table{byID: make(map[int64]*State, len(states))}
	for _, state := range states {
		t.byID[state.ID] = &state
	}
	return t
}

// States returns a copy of every producer's state, in any order.
func (t *Table) States() []State {
	states := make([]State, 0, len(t.byID))
	for _, state := range t.byID {
		states = append(states, *state)
	}
	return states
}

// Check decides whether b may be appended, or is a duplicate of original.
//
// A producer that is not known may have expired, so it may go on from any sequence, unless mustStartAtZero says that
// this would skip a batch. A new epoch starts at 0.
func (t *Table) Check(b batch.Batch, mustStartAtZero bool) (original Stored, duplicate bool, err error) {
	if b.ProducerID() < 0 {
		return Stored{}, false, nil
	}
	state := t.byID[b.ProducerID()]
	if state != nil && b.ProducerEpoch() == state.epoch {
		for _, stored := range state.batches[:state.count] {
			if stored.LastSequence == b.LastSequence() && stored.OffsetDelta == b.LastOffsetDelta() {
				return stored, true, nil
			}
		}
	}
	var expected int32
	switch {
	case state == nil && mustStartAtZero:
	case state == nil || state.epoch == noEpoch:
		expected = b.BaseSequence()
	case b.ProducerEpoch() < state.epoch:
		return Stored{}, false, errcode.New(kerr.InvalidProducerEpoch,
			"producer %d sent epoch %d, and has already written with epoch %d", state.ID, b.ProducerEpoch(), state.epoch)
	case b.ProducerEpoch() == state.epoch:
		expected = (state.batches[state.count-1].LastSequence + 1) & math.MaxInt32
	}
	if b.BaseSequence() != expected {
		return Stored{}, false, errcode.New(kerr.OutOfOrderSequenceNumber,
			"producer %d with epoch %d sent sequence %d, and %d is next", b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), expected)
	}
	return Stored{}, false, nil
}

// Record notes a batch that the log now holds. It returns how many producers it forgot to stay within Max.
func (t *Table) Record(header batch.Batch, nowMs int64) (forgotten int) {
	id := header.ProducerID()
	if id < 0 {
		return 0
	}
	state := t.byID[id]
	if state == nil {
		if t.byID == nil {
			t.byID = map[int64]*State{}
		}
		if len(t.byID) >= Max {
			forgotten = t.forgetIdlest(Max / 10)
		}
		state = &State{ID: id}
		t.byID[id] = state
	}
	state.LastWrite = nowMs
	state.add(header.ProducerEpoch(), storedOf(header))
	return forgotten
}

func storedOf(header batch.Batch) Stored {
	return Stored{
		LastOffset: header.LastOffset(), Timestamp: header.MaxTimestamp(),
		LastSequence: header.LastSequence(), OffsetDelta: header.LastOffsetDelta(),
	}
}

func (t *Table) forgetIdlest(n int) int {
	byLastOffset := slices.SortedFunc(maps.Values(t.byID), func(a, b *State) int {
		return cmp.Compare(a.batches[a.count-1].LastOffset, b.batches[b.count-1].LastOffset)
	})
	for _, state := range byLastOffset[:n] {
		delete(t.byID, state.ID)
	}
	return n
}

// Expire forgets the producers that have not written after the given time.
func (t *Table) Expire(idleSinceMs int64) {
	maps.DeleteFunc(t.byID, func(_ int64, state *State) bool { return state.LastWrite <= idleSinceMs })
	if len(t.byID) == 0 {
		t.byID = nil // a map never shrinks
	}
}
