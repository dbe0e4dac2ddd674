package group

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/coordinator/internal/journal"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

const (
	// loadPatience is how long after an election requests wait for the load. Most loads take far less than the
	// pause that a client makes after COORDINATOR_LOAD_IN_PROGRESS.
	loadPatience = 2 * time.Second
	// reloadPause follows a load that failed, which may be for a passing reason such as a lack of descriptors.
	reloadPause = 30 * time.Second
)

// takeOver begins a term. The shard serves at once if its partition is empty, and otherwise when it has been loaded.
func (c *Coordinator) takeOver(partition int32, t term, image *metadata.Image) *shard {
	ctx, cancel := context.WithCancel(context.Background())
	s := &shard{
		c: c, partition: partition, term: t, log: c.openLog(partition, t.leaderEpoch),
		loadEnded: make(chan struct{}), patience: time.Now().Add(loadPatience), stopLoad: cancel,
		image: image, groups: map[string]*group{},
	}
	s.journal = journal.New(journal.Options[record.Record]{
		Log: s.log, Lock: &s.mu, Workers: &c.workers, Timeout: c.config.CommitTimeout, Apply: s.apply,
	})
	if isEmpty(s.log) {
		close(s.loadEnded)
		return s
	}
	s.unavailable = kerr.CoordinatorLoadInProgress
	c.workers.Go(func() { s.load(ctx, image) })
	return s
}

func isEmpty(log journal.Log) bool {
	for range log.Replay() { //nolint:errcheck // a log that fails is not empty, and its load reports why
		return false
	}
	return true
}

func (s *shard) awaitLoad(ctx context.Context) {
	select {
	case <-s.loadEnded:
		return
	default:
	}
	ctx, cancel := context.WithDeadline(ctx, s.patience)
	defer cancel()
	select {
	case <-s.loadEnded:
	case <-ctx.Done():
	}
}

func (s *shard) load(ctx context.Context, image *metadata.Image) {
	release := sync.OnceFunc(func() { close(s.loadEnded) })
	for {
		err := s.log.AwaitCommitted(ctx) // or an offset could be read, and be gone after the next election
		if err == nil {
			err = s.replay(image)
		}
		s.endLoad(err)
		release()
		if err == nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(reloadPause):
		}
	}
}

func (s *shard) replay(image *metadata.Image) error {
	for b, err := range s.log.Replay() {
		if err == nil {
			err = s.replayBatch(b, image)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *shard) replayBatch(b batch.Batch, image *metadata.Image) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resigned {
		return kerr.NotCoordinator
	}
	var unreadable error
	err := b.Walk(func(stored batch.Record) bool {
		r, err := record.Decode(stored.Key, stored.Value)
		switch {
		case err == nil:
			adoptTopicID(r, image)
			s.apply(r)
		case !errors.Is(err, record.ErrOtherKind):
			unreadable = fmt.Errorf("record at offset %d: %w", stored.Offset, err)
		}
		return unreadable == nil
	})
	return errors.Join(err, unreadable)
}

// adoptTopicID ties an offset whose record has no topic id to the topic that had its name when the term began.
func adoptTopicID(r record.Record, image *metadata.Image) {
	if o, ok := r.(record.Offset); ok && o.Commit != nil && o.Commit.TopicID == noTopicID {
		if topic := image.Topic(o.Topic); topic != nil {
			o.Commit.TopicID = topic.ID
		}
	}
}

// endLoad starts serving or, after a failure, drops what was read: part of a log would pass for "no offset".
func (s *shard) endLoad(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resigned || errors.Is(err, kerr.NotLeaderForPartition) { // or it is about to
		return
	}
	if err != nil {
		s.c.logger.Error("cannot load groups, so they are unavailable", "topic", metadata.OffsetsTopic, "partition", s.partition, "error", err)
		s.unavailable = errcode.New(kerr.CoordinatorNotAvailable, "loading the groups: %w", err)
		s.forgetAll()
		return
	}
	s.unavailable = nil
	s.c.logger.Debug("loaded groups", "partition", s.partition, "groups", len(s.groups))
	now := time.Now()
	for _, g := range s.groups {
		s.carryOut(g, g.members.Resume(now))
	}
	s.dropOrphans(func(string) bool { return true }) // of topics that were deleted while nobody coordinated
}
