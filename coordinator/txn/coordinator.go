// Package txn gives producers their ids, and coordinates their transactions.
//
// A transactional id belongs to one partition of __transaction_state, and the broker that leads that partition is its
// coordinator. The rules are in internal/state and do no I/O. This package stores each step before anybody hears of it,
// one at a time for each id, and writes the markers of what was decided, whichever broker decided it.
//
// A request that finds its id busy waits for a moment, where Kafka has the client come back. All methods are safe for
// concurrent use. Errors carry Kafka's codes.
package txn

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/internal/javahash"
	"github.com/klamm/klamm/coordinator/internal/journal"
	"github.com/klamm/klamm/coordinator/internal/shards"
	"github.com/klamm/klamm/coordinator/txn/internal/state"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/replica"
)

// Options is what a Coordinator is built from.
type Options struct {
	BrokerID    int32
	Replicas    *replica.Manager
	ProducerIDs *ProducerIDs
	// WriteMarkers returns the partitions that may still lack theirs, and why.
	WriteMarkers func(context.Context, peer.Markers) (metadata.PartitionSet, error)
	Logger       *slog.Logger
	Config       Config
}

// Config holds the broker's settings for transactions.
type Config struct {
	MaxTimeout    time.Duration // transaction.max.timeout.ms
	Expiry        time.Duration // transactional.id.expiration.ms
	CheckInterval time.Duration // transaction.abort.timed.out.transaction.cleanup.interval.ms
	MaxBytes      int64         // of memory for this broker's transactional ids
}

// Producer is one holder of a transactional id.
type Producer = state.Producer

// Coordinator serves the transactional ids whose partitions this broker leads.
type Coordinator struct {
	options Options
	openLog func(partition, leaderEpoch int32) journal.Log

	shards  shards.Table[shard]
	workers sync.WaitGroup

	bytes                              atomic.Int64
	open, committed, aborted, timedOut atomic.Int64
}

// New returns a Coordinator that serves no id until Apply gives it partitions.
func New(o Options) *Coordinator {
	c := &Coordinator{options: o, openLog: func(partition, leaderEpoch int32) journal.Log {
		return journal.Partition{Replicas: o.Replicas, Topic: metadata.TransactionsTopic, Index: partition, LeaderEpoch: leaderEpoch}
	}}
	c.shards = shards.Table[shard]{Topic: metadata.TransactionsTopic, BrokerID: o.BrokerID, TakeOver: c.takeOver, Resign: (*shard).resign}
	return c
}

// PartitionFor returns the partition of __transaction_state that holds an id.
func PartitionFor(id string, partitions int32) int32 { return javahash.Partition(id, partitions) }

// Apply takes over and gives up partitions. The replicas must have applied the delta first.
func (c *Coordinator) Apply(delta metadata.Delta) { c.shards.Apply(delta.After, func(*shard) {}) }

// Close answers every waiting request with NOT_COORDINATOR, and waits for the coordinator's goroutines.
func (c *Coordinator) Close() {
	c.shards.Close()
	c.workers.Wait()
}

// Init serves InitProducerId. A new instance says that it had producer -1, epoch -1.
func (c *Coordinator) Init(ctx context.Context, id string, had Producer, timeout time.Duration) (Producer, error) {
	if limit := c.options.Config.MaxTimeout; timeout <= 0 || timeout > limit {
		return Producer{}, errcode.New(kerr.InvalidTransactionTimeout, "a timeout of %s is not within transaction.max.timeout.ms, %s", timeout, limit)
	}
	t, err := c.change(ctx, id, func(t *state.Transaction, step state.Step) (*state.Transaction, error) {
		return state.Init(t, had, timeout, step)
	})
	return t.Producer, err
}

// Addition is partitions that a producer is about to write to.
type Addition = peer.Addition

// Add records the partitions of a transaction. It returns the set that the transaction then has.
func (c *Coordinator) Add(ctx context.Context, a Addition, epochPerTransaction bool) (metadata.PartitionSet, error) {
	p := Producer{ID: a.ProducerID, Epoch: a.ProducerEpoch}
	t, err := c.change(ctx, a.TransactionalID, func(t *state.Transaction, step state.Step) (*state.Transaction, error) {
		if a.VerifyOnly {
			return nil, t.Check(p)
		}
		return t.Add(p, a.Partitions, epochPerTransaction, step)
	})
	return t.Partitions, err
}

// End commits or aborts, and returns the producer for the next transaction. The decision stands once it is stored.
// End also gives the markers a moment, so that a reader mostly finds what a producer was just told.
func (c *Coordinator) End(ctx context.Context, id string, p Producer, commit, epochPerTransaction bool) (Producer, error) {
	const markerPatience = 500 * time.Millisecond
	decided, err := c.change(ctx, id, func(t *state.Transaction, step state.Step) (*state.Transaction, error) {
		return t.End(p, commit, epochPerTransaction, step)
	})
	if err != nil {
		return Producer{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, markerPatience)
	defer cancel()
	_, _ = c.change(ctx, id, func(t *state.Transaction, _ state.Step) (*state.Transaction, error) { // they go on anyway
		if t != nil && t.Status.Prepared() {
			return nil, kerr.ConcurrentTransactions
		}
		return nil, nil
	})
	return decided.Successor(), nil
}

func checkID(id string) error {
	if id == "" || len(id) > math.MaxInt16 {
		return errcode.New(kerr.InvalidRequest, "a transactional id has from 1 to %d bytes, not %d", math.MaxInt16, len(id))
	}
	return nil
}

func (c *Coordinator) warn(message, id string, attrs ...any) {
	c.options.Logger.Warn(message, append([]any{"transactional.id", fmt.Sprintf("%.255s", id)}, attrs...)...)
}
