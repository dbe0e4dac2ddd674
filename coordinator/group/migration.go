package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/coordinator/group/internal/consumer"
	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/errcode"
)

// A group speaks the consumer protocol for as long as one of its members does, and an empty one takes the protocol of
// whoever joins. One batch deletes the old form and stores the new, so the log never has both.

// upgrade lets the first member of the consumer protocol join a group that is new or classic.
func (s *shard) upgrade(groupID string, join consumerEvent) (_ *receipt, err error) {
	g, existed := s.groups[groupID]
	var first []record.Record
	if existed {
		first = []record.Record{record.Group{Group: groupID}}
	} else if g, err = s.createGroup(groupID); err != nil {
		return nil, err
	}
	old := g.members
	next, err := s.successor(g)
	if err != nil {
		return nil, err
	}
	g.consumers, g.members = next, nil
	if err := s.runEvent(g, join, first); err != nil {
		g.consumers, g.members = nil, old
		s.charge(g)
		s.setTimer(g)
		if !existed {
			s.forget(g)
		}
		return nil, err
	}
	s.carryOut(g, old.Retire())
	return g.lastWrite, nil
}

func (s *shard) successor(g *group) (*consumer.Group, error) {
	if g.members.State() == classic.Empty {
		return consumer.New(&s.c.consumer, g.id), nil
	}
	if !s.c.upgrades {
		return nil, errcode.New(kerr.GroupIDNotFound, "group %q has classic members, and group.consumer.migration.policy allows no upgrade", g.id)
	}
	next, err := consumer.Adopt(&s.c.consumer, g.id, s.env(g.id), g.members.Handover())
	if err != nil {
		return nil, errcode.New(kerr.GroupIDNotFound, "group %q cannot move to the consumer protocol: %w", g.id, err)
	}
	return next, nil
}

// downgradeIfAllClassic leaves a group as it is if the log refuses. It works that way too, and its next event tries again.
func (s *shard) downgradeIfAllClassic(g *group) {
	if size := g.consumers.OnlyClassic(); size == 0 || size > s.c.classic.MaxMembers || !s.c.downgrades {
		return
	}
	env := s.env(g.id)
	next, effects := classic.Adopt(&s.c.classic, env.Now, g.consumers.Handover(env))
	if s.writeMembers(g, append(g.consumers.Tombstones(), record.Group{Group: g.id, Generation: effects.Write.Generation})) == nil {
		g.consumers, g.members, effects.Write = nil, next, nil
		s.carryOut(g, effects)
	}
}

// dissolve makes a group of the consumer protocol that has no members a classic one, which holds only its offsets.
func (s *shard) dissolve(g *group) error {
	switch {
	case g.consumers == nil:
		return nil
	case !g.consumers.Vacant():
		return kerr.NonEmptyGroup
	}
	if err := s.writeMembers(g, g.consumers.Tombstones()); err != nil {
		return err
	}
	g.consumers, g.members = nil, classic.New(&s.c.classic, time.Now())
	s.charge(g)
	s.setTimer(g)
	return nil
}
