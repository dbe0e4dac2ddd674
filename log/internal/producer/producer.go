// Package producer remembers the last batches of each idempotent producer of one log, so that a retry is stored
// once and nothing is stored out of order, and which transactions are open. It does no I/O and no locking.
package producer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/klamm/klamm/internal/batch"
)

const (
	// remembered is how many requests a producer may have in flight on one connection.
	remembered = 5

	// Kafka checks no sequences of a producer whose last batch had this epoch.
	noEpoch = -1

	// Max is how many producers one log remembers. One more makes it forget the tenth that has been idle longest.
	// Refusing instead would let one client lock out all others.
	Max = 100_000

	// Assured is how many of a log's producers do not count against the limit that all logs share.
	Assured = 1000

	// MaxOpen is how many transactions may be open in one log. Their producers are never forgotten.
	MaxOpen = 10_000

	// None stands for an offset, a sequence or a coordinator's epoch that there is not.
	None = -1
)

// Stored is a batch that the log holds.
type Stored struct {
	LastOffset   int64
	Timestamp    int64
	LastSequence int32
	OffsetDelta  int32
}

// Notes are what is known of a producer and has no place in Kafka's snapshot.
type Notes struct {
	ID        int64
	LastWrite int64 // by the broker's clock, in ms; the records' timestamps are the client's to choose
	Since     int64 // the offset from which it has been known
	Marker    LastMarker
}

// LastMarker is a producer's last marker. Without one its Offset is None.
type LastMarker struct {
	Offset, Timestamp int64
	Epoch             int16
}

// State is what is known of one producer.
type State struct {
	Notes
	CoordinatorEpoch int32
	TransactionStart int64

	epoch   int16
	count   int8               // 0 if the epoch came with a marker
	batches [remembered]Stored // oldest first
	earlier *[]Stored          // see overtaken
}

func newState(id, since int64) *State {
	return &State{Notes: Notes{ID: id, Since: since, Marker: LastMarker{Offset: None}}, CoordinatorEpoch: None, TransactionStart: None}
}

// Last returns the producer's epoch and its last batch of records in that epoch. The timestamp may be a later marker's.
func (s *State) Last() (epoch int16, last Stored) {
	last = Stored{LastOffset: None, LastSequence: None}
	if s.count > 0 {
		last = s.batches[s.count-1]
	}
	if s.Marker.Offset > last.LastOffset {
		last.Timestamp = s.Marker.Timestamp
	}
	return s.epoch, last
}

func (s *State) lastOffset() int64 {
	_, last := s.Last()
	return max(last.LastOffset, s.Marker.Offset)
}

// LastBelow returns the offset from which the producer's batches of records decide its next sequence in a log that
// ends at end or later, or None if it does not remember that far back.
func (s *State) LastBelow(end int64) int64 {
	for _, stored := range slices.Backward(s.batches[:s.count]) {
		if stored.LastOffset < end {
			return stored.LastOffset
		}
	}
	if s.count < remembered && s.Marker.Epoch == s.epoch && s.Marker.Offset < end { // all before it have older epochs
		return s.Marker.Offset
	}
	return None
}

// event is what a batch means for its producer.
type event struct {
	Stored
	epoch            int16
	transactional    bool
	marker, commit   bool
	coordinatorEpoch int32
	keepBelow        int64 // earlier batches may be retried after it: see overtaken
}

// eventOf needs all of a control batch, and the header of any other.
func eventOf(b batch.Batch) (e event, ok bool) {
	if b.ProducerID() < 0 {
		return event{}, false
	}
	e = event{
		Stored: Stored{LastOffset: b.LastOffset(), Timestamp: b.MaxTimestamp(), LastSequence: b.LastSequence(), OffsetDelta: b.LastOffsetDelta()},
		epoch:  b.ProducerEpoch(), transactional: b.Transactional(),
	}
	if !b.Control() {
		return e, true
	}
	m, ok := b.Marker()
	e.marker, e.commit, e.coordinatorEpoch = true, m.Commit, m.CoordinatorEpoch
	return e, ok
}

func (e event) firstOffset() int64 { return e.LastOffset - int64(e.OffsetDelta) }

func (s *State) apply(e event) {
	if e.epoch != s.epoch {
		s.epoch, s.count, s.earlier = e.epoch, 0, nil
	}
	if e.marker {
		s.Marker, s.TransactionStart = LastMarker{Offset: e.LastOffset, Timestamp: e.Timestamp, Epoch: e.epoch}, None
		s.CoordinatorEpoch = max(s.CoordinatorEpoch, e.coordinatorEpoch)
		return
	}
	if e.transactional && s.TransactionStart == None {
		s.TransactionStart = e.firstOffset()
	}
	if s.count == remembered {
		s.dropOldest(e.keepBelow)
	}
	s.batches[s.count] = e.Stored
	s.count++
}

// Table holds the producers of one log. The zero value is empty.
type Table struct {
	byID       map[int64]*State
	lazy       *transactions
	doubtedEnd int64
}

// NewTable returns a table of the given producers.
func NewTable(states []State, past Past) Table {
	t := Table{lazy: &transactions{past: past.clone()}}
	if len(states) > 0 {
		t.byID = make(map[int64]*State, len(states))
	}
	for _, state := range states {
		t.byID[state.ID] = &state
	}
	t.findOpen()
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

// Recorded is what a batch led to.
type Recorded struct {
	Forgotten int // producers, to stay within Max

	Aborted     bool // it is a marker that aborted records
	FirstOffset int64
}

// Record notes a batch that the log now holds, in a leader epoch that began at leaderStart. It needs all of a control
// batch, and the header of any other.
func (t *Table) Record(b batch.Batch, leaderStart, nowMs int64) (r Recorded) {
	e, ok := eventOf(b)
	if !ok {
		return r
	}
	state := t.byID[b.ProducerID()]
	if state == nil {
		if t.byID == nil {
			t.byID = map[int64]*State{}
		}
		if len(t.byID) >= Max {
			r.Forgotten = t.ForgetIdlest()
		}
		state = newState(b.ProducerID(), b.BaseOffset())
		t.byID[state.ID] = state
	}
	start := state.TransactionStart
	state.LastWrite, e.keepBelow = nowMs, max(leaderStart, t.doubtedEnd)
	state.apply(e)
	switch {
	case e.marker:
		t.transactions().end(start, e.LastOffset)
		r.Aborted, r.FirstOffset = start != None && !e.commit, start
	case start != state.TransactionStart:
		x := t.transactions()
		x.open = append(x.open, state.TransactionStart)
	}
	return r
}

// Len returns how many producers there are.
func (t *Table) Len() int { return len(t.byID) }

// ForgetIdlest forgets the tenth that has been idle longest, and returns how many those were.
func (t *Table) ForgetIdlest() int {
	idle := slices.DeleteFunc(slices.Collect(maps.Values(t.byID)), func(s *State) bool { return s.TransactionStart != None })
	slices.SortFunc(idle, func(a, b *State) int { return cmp.Compare(a.lastOffset(), b.lastOffset()) })
	idle = idle[:min(len(t.byID)/10, len(idle))]
	for _, state := range idle {
		t.forget(state)
	}
	return len(idle)
}

func (t *Table) forget(state *State) {
	x := t.transactions()
	x.forgottenMarkersEnd = max(x.forgottenMarkersEnd, state.Marker.Offset+1)
	delete(t.byID, state.ID)
}

// Expire forgets the producers that have no open transaction and have not written after the given time.
func (t *Table) Expire(idleSinceMs int64) {
	for _, state := range t.byID {
		if state.LastWrite <= idleSinceMs && state.TransactionStart == None {
			t.forget(state)
		}
	}
	if len(t.byID) == 0 {
		t.byID = nil // a map never shrinks
	}
}
