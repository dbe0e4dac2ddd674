package group

import (
	"time"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/coordinator/group/internal/consumer"
	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// carryOut does what an event of the group protocol asked for.
func (s *shard) carryOut(g *group, effects classic.Effects) {
	s.joins.answer(effects.Joins)
	s.syncs.answer(effects.Syncs)
	if cause := effects.Rebalance; cause != nil {
		s.logRebalance(g, cause)
	}
	s.charge(g)
	s.setTimer(g)
	if effects.Write != nil {
		s.store(g, effects.Write)
	}
}

func (s *shard) store(g *group, w *classic.Write) {
	members := g.members
	stored := func(err error) {
		if !s.holds(g) || g.members != members {
			return
		}
		s.warnOfWrite("cannot store a group's members", g.id, err)
		s.carryOut(g, g.members.Stored(time.Now(), w, err))
	}
	if err := s.journal.Write([]record.Record{record.Group{Group: g.id, Generation: w.Generation}}, stored); err != nil {
		stored(err)
	}
}

// holds tells a timer or a receipt whether its group is still served.
func (s *shard) holds(g *group) bool { return !s.resigned && s.groups[g.id] == g }

// setTimer follows the group's deadline.
func (s *shard) setTimer(g *group) {
	deadline := g.membership().Deadline()
	if deadline.Equal(g.due) {
		return
	}
	g.due = deadline
	switch {
	case deadline.IsZero():
		g.timer.Stop()
	case g.timer == nil:
		g.timer = time.AfterFunc(time.Until(deadline), func() { s.tick(g) })
	default:
		g.timer.Reset(time.Until(deadline))
	}
}

func (s *shard) tick(g *group) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.holds(g) {
		return
	}
	if g.due = (time.Time{}); g.consumers == nil {
		s.carryOut(g, g.members.Tick(time.Now()))
		return
	}
	_, _ = s.advance(g, func(members *consumer.Group, env consumer.Env) error { // if it is undone, it is due again soon
		members.Tick(env)
		return nil
	})
}
