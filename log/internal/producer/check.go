package producer

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
)

// Terms say how a batch is checked.
type Terms struct {
	MustStartAtZero bool // if its producer is not known
	NoSequences     bool

	// Verified says that the coordinator was asked about its transaction after the log had reached VerifiedAt.
	Verified   bool
	VerifiedAt int64
}

// Check decides whether b may be appended, or is a duplicate of original. The checks run in Kafka's order.
func (t *Table) Check(b batch.Batch, terms Terms) (original Stored, duplicate bool, err error) {
	if b.ProducerID() < 0 {
		if b.Transactional() {
			err = errcode.New(kerr.InvalidTxnState, "a transactional batch has no producer id")
		}
		return Stored{}, false, err
	}
	state := t.byID[b.ProducerID()]
	if state != nil && b.ProducerEpoch() == state.epoch && !terms.NoSequences {
		if stored, ok := state.original(b); ok {
			return stored, true, nil
		}
	}
	err = state.checkEpoch(b.ProducerEpoch())
	if err == nil && b.Transactional() && !state.openIn(b.ProducerEpoch()) {
		err = t.checkOpening(state, b.ProducerID(), terms)
	}
	if err == nil && !terms.NoSequences {
		err = state.checkSequence(b, terms.MustStartAtZero)
	}
	if err == nil && !b.Transactional() && state != nil && state.TransactionStart != None {
		err = errcode.New(kerr.InvalidTxnState,
			"producer %d sent a batch that is not transactional, and has a transaction open since offset %d", state.ID, state.TransactionStart)
	}
	return Stored{}, false, err
}

// The methods that check take a nil state for a producer that is not known.

func (s *State) checkEpoch(epoch int16) error {
	if s == nil || epoch >= s.epoch {
		return nil
	}
	return errcode.New(kerr.InvalidProducerEpoch, "producer %d sent epoch %d, and has already written with epoch %d", s.ID, epoch, s.epoch)
}

func (s *State) openIn(epoch int16) bool {
	return s != nil && s.TransactionStart != None && s.epoch == epoch
}

// checkSequence lets a producer that is not known go on from any sequence, since it may have expired. A new epoch
// starts at 0.
func (s *State) checkSequence(b batch.Batch, mustStartAtZero bool) error {
	var expected int32
	switch {
	case s == nil && mustStartAtZero:
	case s == nil || s.epoch == noEpoch:
		return nil
	case b.ProducerEpoch() == s.epoch && s.count > 0:
		expected = (s.batches[s.count-1].LastSequence + 1) & math.MaxInt32
	}
	if b.BaseSequence() == expected {
		return nil
	}
	return errcode.New(kerr.OutOfOrderSequenceNumber,
		"producer %d with epoch %d sent sequence %d, and %d is next", b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), expected)
}

// checkOpening keeps a late batch from opening a transaction that no coordinator would end.
func (t *Table) checkOpening(state *State, id int64, terms Terms) error {
	markersEnd := t.transactions().forgottenMarkersEnd
	if state != nil && state.Marker.Offset != None {
		markersEnd = state.Marker.Offset + 1
	}
	switch {
	case !terms.Verified:
		return errcode.New(kerr.InvalidTxnState, "producer %d has no open transaction here, and its coordinator has not confirmed one", id)
	case markersEnd > terms.VerifiedAt:
		return errcode.New(kerr.InvalidTxnState, "the transaction of producer %d ended while its batch was on the way", id)
	case len(t.transactions().open) >= MaxOpen && (state == nil || state.TransactionStart == None):
		return errcode.New(kerr.PolicyViolation, "the partition has %d open transactions, which is its limit", MaxOpen)
	}
	return nil
}

// CheckMarker decides whether m may be appended. With an epoch for each transaction, a marker in the epoch of an open
// one is that of the transaction before. Only the last epoch cannot be raised.
func (t *Table) CheckMarker(m batch.Marker, epochPerTransaction bool) error {
	state := t.byID[m.ProducerID]
	switch err := state.checkEpoch(m.ProducerEpoch); {
	case m.ProducerID < 0:
		return errcode.New(kerr.InvalidRequest, "a marker has the producer id %d", m.ProducerID)
	case err != nil || state == nil:
		return err
	case epochPerTransaction && state.openIn(m.ProducerEpoch) && m.ProducerEpoch != math.MaxInt16:
		return errcode.New(kerr.InvalidProducerEpoch,
			"a marker for producer %d has epoch %d, and must be above that of its open transaction", m.ProducerID, m.ProducerEpoch)
	case m.CoordinatorEpoch < state.CoordinatorEpoch:
		return errcode.New(kerr.TransactionCoordinatorFenced,
			"a marker for producer %d has coordinator epoch %d, and an earlier one had %d", m.ProducerID, m.CoordinatorEpoch, state.CoordinatorEpoch)
	}
	return nil
}
