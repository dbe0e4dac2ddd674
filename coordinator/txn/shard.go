package txn

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/internal/journal"
	"github.com/klamm/klamm/coordinator/internal/shards"
	"github.com/klamm/klamm/coordinator/txn/internal/state"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

const (
	// writeTimeout is how long a request waits for its step to be replicated.
	writeTimeout = 5 * time.Second
	// rewritePause follows a write that failed.
	rewritePause = 200 * time.Millisecond
)

// shard is the state of one partition during one leader epoch, which is its coordinator epoch.
type shard struct {
	c                *Coordinator
	partition, epoch int32
	log              journal.Log
	load             *shards.Load
	term             context.Context
	endTerm          context.CancelFunc

	mu          sync.Mutex
	unavailable error // why requests are refused, or nil while they are served
	journal     *journal.Journal[state.Record]
	entries     map[string]*entry
	sweeper     *time.Timer // set while there are entries
}

// entry is a transactional id.
type entry struct {
	stored  *state.Transaction // nil until its first record is applied
	writing bool               // a step is on its way, and no other is taken until it is safe
	changed chan struct{}      // nil while nobody waits
}

func (e *entry) current() *state.Transaction {
	if e == nil {
		return nil
	}
	return e.stored
}

func (e *entry) nextChange() <-chan struct{} {
	if e.changed == nil {
		e.changed = make(chan struct{})
	}
	return e.changed
}

func (e *entry) announce() {
	if e.changed != nil {
		close(e.changed)
		e.changed = nil
	}
}

// idBytes is what an id takes in memory, besides its name and its partitions.
const idBytes = 256

// size estimates the memory of an id.
func size(id string, t *state.Transaction) int64 {
	if t == nil {
		return 0
	}
	bytes := idBytes + len(id)
	for _, tp := range t.Partitions {
		bytes += 24 + len(tp.Topic)
	}
	return int64(bytes)
}

func (c *Coordinator) takeOver(partition, leaderEpoch int32, _ *metadata.Image) *shard {
	s := &shard{c: c, partition: partition, epoch: leaderEpoch, log: c.openLog(partition, leaderEpoch), entries: map[string]*entry{}}
	s.term, s.endTerm = context.WithCancel(context.Background())
	s.journal = journal.New(journal.Options[state.Record]{Log: s.log, Lock: &s.mu, Workers: &c.workers, Timeout: writeTimeout, Apply: s.apply})
	if !shards.Empty(s.log) {
		s.unavailable = kerr.CoordinatorLoadInProgress
		s.load = shards.StartLoad(s.log, &c.workers, s.replay, s.endLoad)
	}
	return s
}

func (s *shard) replay(b batch.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	unreadable := s.term.Err()
	err := b.Walk(func(stored batch.Record) bool {
		var r state.Record
		if unreadable == nil {
			if r, unreadable = state.Decode(stored.Key, stored.Value); unreadable == nil {
				s.apply(r)
			}
		}
		return unreadable == nil
	})
	return errors.Join(err, unreadable)
}

// endLoad starts serving, and finishes what the last coordinator had decided.
func (s *shard) endLoad(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.term.Err() != nil:
	case err != nil:
		s.c.options.Logger.Error("cannot load transactions, so they are unavailable", "topic", metadata.TransactionsTopic, "partition", s.partition, "error", err)
		s.unavailable = errcode.New(kerr.CoordinatorNotAvailable, "loading the transactions: %w", err)
		s.forgetAll()
	default:
		s.unavailable = nil
		for id, e := range s.entries {
			s.carryOut(id, e.stored)
		}
	}
}

func (s *shard) resign() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unavailable = kerr.NotCoordinator
	s.endTerm()
	s.load.Stop()
	s.journal.Close()
	s.forgetAll()
}

func (s *shard) forgetAll() {
	for id, e := range s.entries {
		e.writing = false
		s.apply(state.Record{ID: id})
	}
}

// serve runs do under the lock.
func (s *shard) serve(ctx context.Context, do func() error) error {
	s.load.Await(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unavailable != nil {
		return s.unavailable
	}
	if !s.log.Serving() {
		return kerr.NotCoordinator
	}
	return do()
}

// apply is the one way from the log into the state, for live writes as for loading.
func (s *shard) apply(r state.Record) {
	e := s.entry(r.ID)
	s.c.bytes.Add(size(r.ID, r.Transaction) - size(r.ID, e.stored))
	s.c.open.Add(openCount(r.Transaction) - openCount(e.stored))
	e.stored = r.Transaction
	s.release(r.ID, e)
}

func openCount(t *state.Transaction) int64 {
	if t != nil && (t.Status == state.Ongoing || t.Status.Prepared()) {
		return 1
	}
	return 0
}

func (s *shard) entry(id string) *entry {
	if s.entries[id] == nil {
		s.entries[id] = &entry{}
	}
	return s.entries[id]
}

// release wakes those who wait for an entry, and drops it if nothing is left of it.
func (s *shard) release(id string, e *entry) {
	if e.announce(); e.stored == nil && !e.writing {
		delete(s.entries, id)
	}
	s.scheduleSweep()
}

// write stores a step. If it returns nil, the step is in the log, and told is called once with the first outcome.
// After a failure the step may yet count, so it is written again until it does or the term ends.
func (s *shard) write(r state.Record, told func(error)) error {
	e := s.entry(r.ID)
	e.writing = true
	err := s.journal.Write([]state.Record{r}, func(err error) {
		s.settled(r, e, err)
		told(err)
	})
	if err != nil {
		e.writing = false
		s.release(r.ID, e)
	}
	return err
}

func (s *shard) settled(r state.Record, e *entry, err error) {
	if s.term.Err() != nil {
		return
	}
	if err != nil {
		s.later(func() { s.insist(r) })
		return
	}
	e.writing = false
	s.release(r.ID, e)
	s.carryOut(r.ID, r.Transaction)
}

// insist is write for a step that must be taken, whatever the log says now.
func (s *shard) insist(r state.Record) {
	e := s.entry(r.ID)
	e.writing = true
	if err := s.journal.Write([]state.Record{r}, func(err error) { s.settled(r, e, err) }); err != nil {
		s.settled(r, e, err)
	}
}

// later runs do under the lock after a pause, unless the term has ended.
func (s *shard) later(do func()) {
	time.AfterFunc(rewritePause, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.term.Err() == nil {
			do()
		}
	})
}
