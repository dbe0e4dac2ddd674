package group

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/coordinator/group/internal/consumer"
	"github.com/klamm/klamm/coordinator/group/internal/offsets"
	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/coordinator/internal/journal"
	"github.com/klamm/klamm/coordinator/internal/shards"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/overview"
)

// shard is the state of one partition during one term.
type shard struct {
	c         *Coordinator
	partition int32
	log       journal.Log
	load      *shards.Load

	mu          sync.Mutex
	unavailable error // why requests are refused, or nil while they are served
	resigned    bool
	image       *metadata.Image
	topics      *metadata.Image // the oldest image with the same topics, of the same sizes
	journal     *journal.Journal[record.Record]
	groups      map[string]*group
	pending     map[int64]map[string]bool // the groups that each producer's open transaction has offsets in
	sweeper     *time.Timer               // set while there are groups
	joins       waiters[JoinResult]
	syncs       waiters[SyncResult]
}

// group is what a shard knows under one group id.
type group struct {
	id string
	// One of these two is set, for the protocol that the group speaks.
	members   *classic.Group
	consumers *consumer.Group

	loaded    consumer.Stored // during a load
	lastWrite *receipt        // of those that change consumers

	offsets offsets.Table
	charged int64 // to the budget

	rebalances []overview.Rebalance // the latest since the load

	timer *time.Timer
	due   time.Time // when the timer fires; zero if it is stopped
}

// membership is what the two protocols have in common.
type membership interface {
	Vacant() bool
	Bytes() int64
	Deadline() time.Time
	Expiry() offsets.Expiry
	Reads() (func(topic string) bool, error)
}

func (g *group) membership() membership {
	if g.consumers != nil {
		return g.consumers
	}
	return g.members
}

func (g *group) bytes() int64 {
	return groupBytes + int64(len(g.id)) + g.membership().Bytes() + g.offsets.Bytes() + int64(len(g.rebalances))*rebalanceBytes
}

// unused reports whether a group has no members or offsets, and no records of the consumer protocol.
func (g *group) unused() bool {
	return g.consumers == nil && len(g.loaded) == 0 && g.members.Vacant() && g.offsets.Empty()
}

// withShard runs do under the lock of the group's shard.
func (c *Coordinator) withShard(ctx context.Context, groupID string, do func(*shard) error) error {
	s, err := c.shards.For(groupID)
	if err != nil {
		return err
	}
	return s.serve(ctx, do)
}

// withGroup is withShard for a group that must exist.
func (c *Coordinator) withGroup(ctx context.Context, groupID string, do func(*shard, *group) error) error {
	return c.withShard(ctx, groupID, func(s *shard) error {
		if g := s.groups[groupID]; g != nil {
			return do(s, g)
		}
		return noGroup(groupID)
	})
}

func noGroup(id string) error {
	return errcode.New(kerr.GroupIDNotFound, "there is no group named %q", id)
}

func (s *shard) serve(ctx context.Context, do func(*shard) error) error {
	s.load.Await(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unavailable != nil {
		return s.unavailable
	}
	if !s.log.Serving() {
		return kerr.NotCoordinator
	}
	return do(s)
}

// apply is the one way from the log into the state, for live writes as for loading.
func (s *shard) apply(r record.Record) {
	switch r := r.(type) {
	case record.Offset:
		if r.Commit == nil && s.groups[r.Group] == nil {
			return
		}
		g := s.groupOrNew(r.Group)
		g.offsets.Apply(r)
		s.charge(g)
	case record.Group:
		s.applyGroup(r)
	case record.Consumer:
		s.applyConsumer(r)
	case record.Pending:
		s.applyPending(r)
	case record.Marker:
		s.applyMarker(r)
	}
}

func (s *shard) applyGroup(r record.Group) {
	g := s.groupOrNew(r.Group)
	deleted := r.Generation == nil
	// Members come and go in memory first, so a serving shard is already at this record or past it.
	if loading := s.unavailable != nil; loading {
		if deleted {
			g.members = classic.New(&s.c.classic, time.Now())
		} else {
			g.members = classic.Restore(&s.c.classic, r.Generation)
		}
		s.charge(g)
	}
	if deleted && g.unused() {
		s.forget(g)
	}
}

func (s *shard) groupOrNew(id string) *group {
	g := s.groups[id]
	if g == nil {
		g = &group{id: id, members: classic.New(&s.c.classic, time.Now())}
		s.groups[id] = g
		s.c.budget.groups.Add(1)
		s.charge(g)
		s.scheduleSweep()
	}
	return g
}

// createGroup is groupOrNew for a client's request, which the limits may refuse.
func (s *shard) createGroup(id string) (*group, error) {
	if err := s.c.budget.admitGroup(id); err != nil {
		s.c.warn("refused a new group", id, err)
		return nil, err
	}
	return s.groupOrNew(id), nil
}

// charge brings the budget up to date with what the group holds.
func (s *shard) charge(g *group) {
	if bytes := g.bytes(); bytes != g.charged {
		s.c.budget.bytes.Add(bytes - g.charged)
		g.charged = bytes
	}
}

func (s *shard) forget(g *group) {
	if g.timer != nil {
		g.timer.Stop()
	}
	delete(s.groups, g.id)
	s.c.budget.groups.Add(-1)
	s.c.budget.bytes.Add(-g.charged)
	s.scheduleSweep()
}

// follow moves the shard to a newer image.
func (s *shard) follow(image *metadata.Image, deleted map[string]bool, reshaped bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.image = image; reshaped {
		s.topics = image
	}
	if len(deleted) > 0 && s.unavailable == nil {
		s.dropOrphans(func(topic string) bool { return deleted[topic] })
	}
}

// resign ends the term. The next one starts from the log alone.
func (s *shard) resign() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resigned, s.unavailable = true, kerr.NotCoordinator
	s.load.Stop()
	s.joins.answerAll(classic.RefuseJoin("", kerr.NotCoordinator))
	s.syncs.answerAll(SyncResult{Err: kerr.NotCoordinator})
	s.journal.Close()
	s.forgetAll()
}

func (s *shard) forgetAll() {
	clear(s.pending)
	for _, g := range s.groups {
		s.forget(g)
	}
}
