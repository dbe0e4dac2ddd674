package consumer

import (
	"time"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// maxRemovalBytes keeps the tombstones of one Tick well within a batch. After a load, all sessions end at once.
const maxRemovalBytes = 256 << 10

// Deadline returns when Tick is next due, or the zero time. Heartbeats do not move it, so a Tick may find nothing to do.
func (g *Group) Deadline() time.Time { return g.wake }

// Tick removes the members whose time is up. If they are too many for one batch, it is due again at once.
func (g *Group) Tick(env Env) {
	const tombstones, tombstoneBytes = 3, 20 // for each member; besides the ids
	g.wake = time.Time{}
	room := maxRemovalBytes
	for _, m := range g.sorted() {
		if env.Now.Before(m.deadline()) || room <= 0 {
			g.wakeBy(m.deadline())
			continue
		}
		reason := "a member's session timed out"
		if env.Now.Before(m.expires) {
			reason = "a member did not rebalance in time"
		}
		g.remove(m, classic.Cause{Reason: reason})
		room -= tombstones * (tombstoneBytes + len(g.id) + len(m.id))
	}
	g.refresh(env)
}

// remove must be followed by refresh.
func (g *Group) remove(m *member, cause classic.Cause) {
	cause.MemberID = m.id
	g.put(m.id, nil)
	if g.bump(cause); g.Vacant() { // there is nothing to assign, and the next member need not wait
		g.target = record.TargetEpoch{Epoch: g.epoch.Epoch}
	}
}

func (m *member) deadline() time.Time {
	if !m.due.IsZero() && m.due.Before(m.expires) {
		return m.due
	}
	return m.expires
}

func (g *Group) renew(env Env, m *member) {
	timeout := env.SessionTimeout
	if m.profile.Classic != nil {
		timeout = millis(m.profile.Classic.SessionTimeoutMs)
	}
	m.heard, m.expires = env.Now, env.Now.Add(timeout)
	g.wakeBy(m.expires)
}

// demand gives a member its rebalance timeout for its next step, unless that is running already.
func (g *Group) demand(env Env, m *member) {
	if m.due.IsZero() {
		m.due = env.Now.Add(millis(m.profile.RebalanceTimeoutMs))
		g.wakeBy(m.due)
	}
}

func (g *Group) wakeBy(deadline time.Time) {
	if g.wake.IsZero() || deadline.Before(g.wake) {
		g.wake = deadline
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
