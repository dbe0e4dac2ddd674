package classic

import "time"

// Deadline returns when Tick is next due, or the zero time. Heartbeats do not move it, which keeps them cheap in a
// large group, so a Tick may find nothing to do.
func (g *Group) Deadline() time.Time { return g.wake }

// Tick carries out the timeouts that are due.
func (g *Group) Tick(now time.Time) Effects {
	g.expireSessions(now)
	if due(g.phaseEnd, now) {
		g.phaseEnd = time.Time{}
		if g.state == PreparingRebalance {
			g.joinTimedOut(now)
		} else {
			g.syncTimedOut(now)
		}
	}

	g.wake = g.phaseEnd
	for _, m := range g.members {
		g.wakeBy(m.expires)
	}
	for _, until := range g.pending {
		g.wakeBy(until)
	}
	return g.takeEffects()
}

func (g *Group) expireSessions(now time.Time) {
	for id, until := range g.pending {
		if due(until, now) {
			g.removePending(id)
		}
	}
	var expired *member
	for _, m := range g.members {
		switch {
		case !due(m.expires, now):
		case !m.newcomer && (m.joining != 0 || m.syncing != 0):
			m.expires = time.Time{} // it cannot send heartbeats while we hold its request
		default:
			g.remove(m)
			if expired == nil || m.arrival < expired.arrival {
				expired = m
			}
		}
	}
	if expired != nil {
		g.rebalance(now, Cause{Reason: "a member's session timed out", MemberID: expired.MemberID})
	}
	g.completeJoinIfAllJoined(now)
}

func due(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

func (g *Group) renew(now time.Time, m *member) { g.expireAt(m, now.Add(m.sessionTimeout)) }

func (g *Group) expireAt(m *member, deadline time.Time) {
	m.expires = deadline
	g.wakeBy(deadline)
}

func (g *Group) endPhaseAt(deadline time.Time) {
	g.phaseEnd = deadline
	g.wakeBy(deadline)
}

func (g *Group) wakeBy(deadline time.Time) {
	if !deadline.IsZero() && (g.wake.IsZero() || deadline.Before(g.wake)) {
		g.wake = deadline
	}
}
