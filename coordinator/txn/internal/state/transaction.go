// Package state is the life of a transactional id, as pure functions from one state to the next.
//
//	Empty ──► Ongoing ──► PrepareCommit ──► CompleteCommit ──► Ongoing ...
//	             └──────► PrepareAbort  ──► CompleteAbort  ──► Ongoing ...
//
// A prepared state is the decision, and never changes: its markers are written until every partition has one.
// A function returns nil for the next state when the request is answered by the current one.
//
// With transaction.version 2 (KIP-890) each end raises the producer's epoch, so that a late request of one
// transaction cannot act on the next. Older clients keep their epoch until they initialise again.
package state

import (
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

// Status is numbered as in the log.
type Status int8

// The statuses.
const (
	Empty Status = iota
	Ongoing
	PrepareCommit
	PrepareAbort
	CompleteCommit
	CompleteAbort
)

// StatusNames are Kafka's, by number. Klamm never enters the last two.
var StatusNames = []string{"Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort", "Dead", "PrepareEpochFence"}

func (s Status) String() string { return StatusNames[s] }

// Prepared reports whether the transaction is decided, and its markers are not all written.
func (s Status) Prepared() bool { return s == PrepareCommit || s == PrepareAbort }

// None stands for a producer id, an epoch or a time that there is not.
const None = -1

// lastUsableEpoch leaves one more for the markers that fence it.
const lastUsableEpoch = math.MaxInt16 - 1

// ErrNeedsID asks for the step to be taken again with a fresh producer id.
var ErrNeedsID = errors.New("the step needs a new producer id")

// Producer is one holder of a transactional id.
type Producer struct {
	ID    int64
	Epoch int16
}

// Transaction is all that is known of a transactional id. It is not modified once it is shared.
type Transaction struct {
	Producer
	// LastEpoch and PreviousID are what the producer had before its own request changed them, and so mark a retry.
	LastEpoch  int16
	PreviousID int64
	// NextID takes over when the markers are written, since the epochs have run out.
	NextID int64

	Status              Status
	Partitions          metadata.PartitionSet
	Timeout             time.Duration
	StartMs, UpdatedMs  int64
	EpochPerTransaction bool
}

// Step is the circumstances of a change.
type Step struct {
	NowMs int64
	// FreshID is a producer id that nobody has had, or None.
	FreshID int64
}

// Init gives a producer the next epoch, which fences the others. One that asks to go on says what it had.
// A transaction that is open is aborted first; the error is then CONCURRENT_TRANSACTIONS, to ask again.
func Init(t *Transaction, had Producer, timeout time.Duration, step Step) (*Transaction, error) {
	next := Transaction{LastEpoch: None, PreviousID: None, NextID: None, Timeout: timeout, StartMs: None, UpdatedMs: step.NowMs}
	if t == nil {
		next.ID = step.FreshID
		return needingID(&next, step)
	}
	retry := t.had(had)
	switch {
	case had.ID != None && had != t.Producer && had != t.Successor() && !retry:
		return nil, t.fenced(had)
	case t.Status.Prepared():
		return nil, kerr.ConcurrentTransactions
	case t.Status == Ongoing && retry:
		return nil, nil
	case t.Status == Ongoing:
		aborted, err := t.Abort(step)
		if err == nil {
			err = kerr.ConcurrentTransactions
		}
		return aborted, err
	case retry:
		next.Producer, next.LastEpoch, next.PreviousID = t.Producer, t.LastEpoch, t.PreviousID
	case t.Epoch >= lastUsableEpoch:
		next.ID, next.LastEpoch, next.PreviousID = step.FreshID, had.Epoch, t.ID
		return needingID(&next, step)
	default:
		next.Producer, next.LastEpoch = Producer{t.ID, t.Epoch + 1}, had.Epoch
	}
	return &next, nil
}

// had reports whether p is what the producer was before its epoch last changed.
func (t *Transaction) had(p Producer) bool {
	id := t.ID
	if t.LastEpoch > t.Epoch { // the epochs have begun again
		id = t.PreviousID
	}
	return t.LastEpoch != None && p == Producer{id, t.LastEpoch}
}

func needingID(next *Transaction, step Step) (*Transaction, error) {
	if step.FreshID == None {
		return nil, ErrNeedsID
	}
	return next, nil
}

func (t *Transaction) fenced(p Producer) error {
	return errcode.New(kerr.ProducerFenced, "producer %d, epoch %d was replaced or timed out; the epoch is now %d", p.ID, p.Epoch, t.Epoch)
}

// Check says whether a producer may add to its transaction now.
func (t *Transaction) Check(p Producer) error {
	switch {
	case t == nil || p.ID != t.ID && p.ID != t.Successor().ID:
		return kerr.InvalidProducerIDMapping
	case p != t.Producer && p != t.Successor():
		return t.fenced(p)
	case t.Status.Prepared():
		return kerr.ConcurrentTransactions
	}
	return nil
}

// Add puts partitions into the transaction, and opens one if need be.
func (t *Transaction) Add(p Producer, partitions []metadata.TopicPartition, epochPerTransaction bool, step Step) (*Transaction, error) {
	if err := t.Check(p); err != nil {
		return nil, err
	}
	next := *t
	if next.Partitions = t.Partitions.With(partitions...); t.Status != Ongoing {
		next.Status, next.StartMs = Ongoing, step.NowMs
	} else if len(next.Partitions) == len(t.Partitions) {
		return nil, nil
	}
	if bytes := listBytes(next.Partitions); bytes > maxListBytes {
		return nil, errcode.New(kerr.PolicyViolation, "the list of the transaction's partitions would take %d bytes; the limit is %d", bytes, maxListBytes)
	}
	next.UpdatedMs, next.EpochPerTransaction = step.NowMs, epochPerTransaction
	return &next, nil
}

// End decides the transaction. A repeat of the same verdict is answered as the first was.
func (t *Transaction) End(p Producer, commit, epochPerTransaction bool, step Step) (*Transaction, error) {
	if t == nil {
		return nil, kerr.InvalidProducerIDMapping
	}
	current, repeat := p == t.Producer, p == t.Producer
	if epochPerTransaction {
		if t.Status.Prepared() && p == t.Successor() { // it has been told its epoch, and is at its next transaction
			return nil, kerr.ConcurrentTransactions
		}
		current = current && !t.Status.Prepared()
		// After an end that kept the epoch, the one before is that of a replaced producer.
		repeat = t.EpochPerTransaction && t.had(p)
	}
	decided := t.Status != Empty && t.Status != Ongoing
	committed := t.Status == PrepareCommit || t.Status == CompleteCommit
	switch {
	case p.ID != t.ID && !repeat:
		return nil, kerr.InvalidProducerIDMapping
	case decided && repeat && commit == committed && t.Status.Prepared():
		return nil, kerr.ConcurrentTransactions
	case decided && repeat && commit == committed:
		return nil, nil
	case decided && repeat:
		return nil, errcode.New(kerr.InvalidTxnState, "the transaction is in state %s", t.Status)
	case !current:
		return nil, t.fenced(p)
	case t.Status == Ongoing:
	case commit || !epochPerTransaction: // a newer client aborts without knowing whether its first write arrived
		return nil, errcode.New(kerr.InvalidTxnState, "there is no open transaction")
	}
	return t.prepare(commit, epochPerTransaction, step)
}

// Abort ends the transaction without its producer's consent. The higher epoch stops that producer from going on with
// the second half alone.
func (t *Transaction) Abort(step Step) (*Transaction, error) { return t.prepare(false, true, step) }

func (t *Transaction) prepare(commit, raiseEpoch bool, step Step) (*Transaction, error) {
	next := *t
	if next.Status, next.UpdatedMs, next.EpochPerTransaction = PrepareAbort, step.NowMs, raiseEpoch; commit {
		next.Status = PrepareCommit
	}
	if t.Status != Ongoing {
		next.StartMs = step.NowMs
	}
	if raiseEpoch {
		if next.Epoch, next.LastEpoch = t.Epoch+1, t.Epoch; t.Epoch >= lastUsableEpoch {
			next.NextID = step.FreshID
			return needingID(&next, step)
		}
	}
	return &next, nil
}

// Successor is the producer that begins the next transaction.
func (t *Transaction) Successor() Producer {
	if t.NextID != None {
		return Producer{t.NextID, 0}
	}
	return t.Producer
}

// Complete follows a prepared state once every partition has its marker.
func (t *Transaction) Complete(nowMs int64) *Transaction {
	next := *t
	if next.Status, next.Partitions, next.UpdatedMs = CompleteAbort, nil, nowMs; t.Status == PrepareCommit {
		next.Status = CompleteCommit
	}
	if t.NextID != None {
		next.Producer, next.PreviousID, next.NextID = t.Successor(), t.ID, None
	}
	return &next
}

// TimedOut reports whether the transaction has been open for too long.
func (t *Transaction) TimedOut(nowMs int64) bool {
	return t.Status == Ongoing && nowMs-t.StartMs > t.Timeout.Milliseconds()
}

// Expired reports whether the id has finished its last transaction, and has been unused for that long.
func (t *Transaction) Expired(nowMs int64, after time.Duration) bool {
	return t.Status != Ongoing && !t.Status.Prepared() && nowMs-t.UpdatedMs >= after.Milliseconds()
}
