// Package journal writes a coordinator's records to its partition, and applies them once they are safe.
//
// Records are applied in the order of the log, and never before their receipt is done, so that the state in memory is
// always the replay of a prefix of the log. A write whose receipt fails is in doubt: its caller gets an error, but its
// records are in the log and may yet be replicated. They are applied when a later write succeeds, which proves that
// they were.
//
// A Journal belongs to the owner of one lock. Its methods must be called, and its callbacks are called, with that
// lock held. It runs a goroutine only while a receipt is outstanding.
package journal

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/log"
)

const (
	// maxWriteBytes stops a batch from being built that no sensible max.message.bytes would let in.
	maxWriteBytes = 16 << 20
	// maxQueuedBytes bounds the writes that have not been applied.
	maxQueuedBytes = 32 << 20
)

// Log is a partition, for as long as this broker leads it in one epoch.
type Log interface {
	// Append takes a guard for a transactional batch.
	Append(b batch.Batch, guard log.Guard) (Receipt, error)
	AppendMarker(m batch.Marker, epochPerTransaction bool) (Receipt, error)
	// AwaitCommitted waits until all that Replay yields is safe.
	AwaitCommitted(ctx context.Context) error
	Replay() iter.Seq2[batch.Batch, error]
	// Serving reports whether the broker can be sure enough that it still leads.
	Serving() bool
}

// Receipt tells when an appended batch is safe.
type Receipt interface {
	Done() bool
	Wait(ctx context.Context) error
}

// Record is what a coordinator stores. A nil value is a tombstone.
type Record interface {
	Encode() (key, value []byte)
}

// Options ties a Journal to its owner.
type Options[R Record] struct {
	Log     Log
	Lock    sync.Locker
	Workers *sync.WaitGroup // counts the journal's goroutine
	Timeout time.Duration   // for a receipt
	Apply   func(R)
}

// Journal is the write path of one partition.
type Journal[R Record] struct {
	options Options[R]

	queue       []*write[R] // appended and not applied, in the order of the log
	doubted     int         // how many at the front of the queue have failed
	queuedBytes int
	stopWaiting context.CancelFunc // set while the goroutine runs
	closed      bool
}

type write[R Record] struct {
	records  []R
	bytes    int
	receipt  Receipt
	deadline time.Time
	settled  func(error)
}

// New returns a Journal that has written nothing.
func New[R Record](options Options[R]) *Journal[R] { return &Journal[R]{options: options} }

// Write appends records as one batch, so that all or none of them survive. If it returns nil, settled is called
// exactly once, often before Write returns: with nil after the records were applied, or with the reason why they
// may not be safe. Every error carries the code that a coordinator's client expects.
func (j *Journal[R]) Write(records []R, settled func(error)) error {
	return j.WriteIn(nil, records, settled)
}

// Transaction is a producer's open transaction, with the guard under which its coordinator confirmed it.
type Transaction struct {
	ProducerID    int64
	ProducerEpoch int16
	Guard         log.Guard
}

// WriteIn is Write as part of a transaction, unless that is nil.
func (j *Journal[R]) WriteIn(t *Transaction, records []R, settled func(error)) error {
	now := time.Now()
	var builder batch.Builder
	for _, r := range records {
		key, value := r.Encode()
		builder.Add(now.UnixMilli(), key, value)
		if builder.Len() > maxWriteBytes {
			return translate(errcode.New(kerr.MessageTooLarge, "the records exceed the limit of %d bytes for one write", maxWriteBytes))
		}
	}
	return j.write(records, builder.Len(), settled, func() (Receipt, error) {
		if t == nil {
			return j.options.Log.Append(builder.Build(), log.Guard{})
		}
		return j.options.Log.Append(builder.BuildTransactional(t.ProducerID, t.ProducerEpoch), t.Guard)
	})
}

// WriteMarker is Write for the end of a transaction. The record is what is applied for it.
func (j *Journal[R]) WriteMarker(m batch.Marker, epochPerTransaction bool, record R, settled func(error)) error {
	return j.write([]R{record}, batch.HeaderSize, settled, func() (Receipt, error) { return j.options.Log.AppendMarker(m, epochPerTransaction) })
}

func (j *Journal[R]) write(records []R, size int, settled func(error), appendToLog func() (Receipt, error)) error {
	if j.closed {
		return kerr.NotCoordinator
	}
	// Writes in doubt alone never refuse another, since only another can settle them.
	if j.waiting() && j.queuedBytes+size > maxQueuedBytes {
		return errcode.New(kerr.CoordinatorNotAvailable, "%d bytes are waiting to be replicated; the limit is %d", j.queuedBytes, maxQueuedBytes)
	}
	receipt, err := appendToLog()
	if err != nil {
		return translate(err)
	}

	first := !j.waiting()
	j.queue = append(j.queue, &write[R]{records: records, bytes: size, receipt: receipt, deadline: time.Now().Add(j.options.Timeout), settled: settled})
	j.queuedBytes += size
	switch {
	case first && receipt.Done():
		j.settleNext(nil)
	case j.stopWaiting == nil:
		ctx, cancel := context.WithCancel(context.Background())
		j.stopWaiting = cancel
		j.options.Workers.Go(func() { j.awaitReceipts(ctx) })
	}
	return nil
}

// Unapplied yields the records that are in the log, but not yet in the owner's state.
func (j *Journal[R]) Unapplied() iter.Seq[R] {
	return func(yield func(R) bool) {
		for _, w := range j.queue {
			for _, r := range w.records {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// Close fails the writes that wait with NOT_COORDINATOR, and refuses later ones.
func (j *Journal[R]) Close() {
	j.closed = true
	if j.stopWaiting != nil {
		j.stopWaiting()
	}
	for j.waiting() {
		j.settleNext(kerr.NotCoordinator)
	}
	j.queue, j.doubted, j.queuedBytes = nil, 0, 0
}

func (j *Journal[R]) waiting() bool { return len(j.queue) > j.doubted }

func (j *Journal[R]) awaitReceipts(ctx context.Context) {
	j.options.Lock.Lock()
	defer j.options.Lock.Unlock()
	for j.waiting() {
		next := j.queue[j.doubted]
		j.options.Lock.Unlock()
		err := next.await(ctx)
		j.options.Lock.Lock()
		if !j.closed {
			j.settleNext(err)
		}
	}
	j.stopWaiting()
	j.stopWaiting = nil
}

func (w *write[R]) await(ctx context.Context) error {
	ctx, cancel := context.WithDeadline(ctx, w.deadline)
	defer cancel()
	if err := w.receipt.Wait(ctx); err != nil {
		return translate(err)
	}
	return nil
}

// settleNext ends the wait of the oldest write that has one. Its callback runs last, because it may write again.
func (j *Journal[R]) settleNext(err error) {
	settled := j.queue[j.doubted].settled
	j.doubted++
	if err == nil {
		safe := j.queue[:j.doubted]
		j.queue, j.doubted = j.queue[j.doubted:], 0
		for _, w := range safe {
			j.queuedBytes -= w.bytes
			for _, r := range w.records {
				j.options.Apply(r)
			}
		}
		clear(safe)
	}
	settled(err)
}

// translate turns a partition's error into one that makes a client look for its coordinator again, where that can help.
func translate(err error) error {
	code := kerr.CoordinatorNotAvailable
	switch {
	case errors.Is(err, kerr.InvalidProducerEpoch), errors.Is(err, kerr.InvalidTxnState), errors.Is(err, kerr.TransactionCoordinatorFenced):
		return err // these are about the client's transaction
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		code = kerr.UnknownServerError
	case errors.Is(err, kerr.NotLeaderForPartition), errors.Is(err, kerr.FencedLeaderEpoch), errors.Is(err, kerr.KafkaStorageError):
		code = kerr.NotCoordinator
	}
	return errcode.New(code, "writing to the coordinator's partition: %w", err)
}
