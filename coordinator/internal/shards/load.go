package shards

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/internal/journal"
	"github.com/klamm/klamm/internal/batch"
)

const (
	// Patience is how long after an election requests wait for the load. Most loads take far less than the pause that
	// a client makes after COORDINATOR_LOAD_IN_PROGRESS.
	Patience = 2 * time.Second
	// ReloadPause follows a load that failed, which may be for a passing reason such as a lack of descriptors.
	ReloadPause = 30 * time.Second
)

// Load is the replay of a partition. A nil one is over.
type Load struct {
	ended    chan struct{}
	patience time.Time
	cancel   context.CancelFunc
}

// Empty reports whether a log needs no Load.
func Empty(log journal.Log) bool {
	for range log.Replay() { //nolint:errcheck // a log that fails is not empty, and its load reports why
		return false
	}
	return true
}

// StartLoad gives each batch of the log to replay, and then the outcome to end. After a failure, upon which the shard
// must forget what it read, it starts over.
func StartLoad(log journal.Log, workers *sync.WaitGroup, replay func(batch.Batch) error, end func(error)) *Load {
	ctx, cancel := context.WithCancel(context.Background())
	l := &Load{ended: make(chan struct{}), patience: time.Now().Add(Patience), cancel: cancel}
	release := sync.OnceFunc(func() { close(l.ended) })
	workers.Go(func() {
		defer release()
		for {
			err := replayAll(ctx, log, replay)
			if ctx.Err() != nil || errors.Is(err, kerr.NotLeaderForPartition) { // the term is over
				return
			}
			end(err)
			if release(); err == nil {
				return
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(ReloadPause):
			}
		}
	})
	return l
}

func replayAll(ctx context.Context, log journal.Log, replay func(batch.Batch) error) error {
	// Or a client could be told of a record that is gone after the next election.
	if err := log.AwaitCommitted(ctx); err != nil {
		return err
	}
	for b, err := range log.Replay() {
		if err == nil {
			err = replay(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Await holds a request back while the load is young.
func (l *Load) Await(ctx context.Context) {
	if l == nil {
		return
	}
	select {
	case <-l.ended:
		return
	default:
	}
	ctx, cancel := context.WithDeadline(ctx, l.patience)
	defer cancel()
	select {
	case <-l.ended:
	case <-ctx.Done():
	}
}

// Stop ends the load without waiting for it.
func (l *Load) Stop() {
	if l != nil {
		l.cancel()
	}
}
