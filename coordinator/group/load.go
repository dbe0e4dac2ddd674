package group

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/coordinator/internal/journal"
	"github.com/klamm/klamm/coordinator/internal/shards"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

// takeOver begins a term. The shard serves at once if its partition is empty, and otherwise when it has been loaded.
func (c *Coordinator) takeOver(partition, leaderEpoch int32, image *metadata.Image) *shard {
	s := &shard{
		c: c, partition: partition, log: c.openLog(partition, leaderEpoch),
		image: image, topics: image, groups: map[string]*group{}, pending: map[int64]map[string]bool{},
	}
	s.journal = journal.New(journal.Options[record.Record]{
		Log: s.log, Lock: &s.mu, Workers: &c.workers, Timeout: c.config.CommitTimeout, Apply: s.apply,
	})
	if !shards.Empty(s.log) {
		s.unavailable = kerr.CoordinatorLoadInProgress
		s.load = shards.StartLoad(s.log, &c.workers, func(b batch.Batch) error { return s.replayBatch(b, image) }, s.endLoad)
	}
	return s
}

func (s *shard) replayBatch(b batch.Batch, image *metadata.Image) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resigned {
		return kerr.NotCoordinator
	}
	if b.Control() {
		if m, ok := b.Marker(); ok {
			s.apply(record.Marker(m))
		}
		return nil
	}
	var unreadable error
	err := b.Walk(func(stored batch.Record) bool {
		r, err := record.Decode(stored.Key, stored.Value)
		switch {
		case err == nil:
			adoptTopicID(r, image)
			if o, ok := r.(record.Offset); ok && o.Commit != nil && b.Transactional() {
				r = record.Pending{Offset: o, ProducerID: b.ProducerID()}
			}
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
	if s.resigned {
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
		if len(g.loaded) > 0 {
			s.resumeConsumers(g)
		} else {
			s.carryOut(g, g.members.Resume(now))
		}
		g.loaded = nil
	}
	s.dropOrphans(func(string) bool { return true }) // of topics that were deleted while nobody coordinated
}
