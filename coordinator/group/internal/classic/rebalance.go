package classic

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// minLeaderWait keeps a group of absent static members with a rebalance timeout of zero from spinning.
const minLeaderWait = time.Second

// initialDelay holds back the first rebalance of an Empty group, so that members that start together need only one.
type initialDelay struct {
	extend bool      // a member has joined since the delay last began
	limit  time.Time // the first member's rebalance timeout
}

// Stir has the members join again, for no reason of their own.
func (g *Group) Stir(now time.Time, reason string) Effects {
	if g.state != Empty {
		g.rebalance(now, Cause{Reason: reason})
	}
	return g.takeEffects()
}

// rebalance starts collecting joins or, if that is under way, sees whether it has all of them.
func (g *Group) rebalance(now time.Time, cause Cause) {
	if g.state != PreparingRebalance {
		cause.Generation = g.generation
		g.effects.Rebalance = &cause
		g.prepareRebalance(now)
	}
	g.completeJoinIfAllJoined(now)
}

func (g *Group) prepareRebalance(now time.Time) {
	if g.state == CompletingRebalance {
		g.abandonSync(now, kerr.RebalanceInProgress)
	}
	first := g.state == Empty
	g.enter(now, PreparingRebalance)
	switch {
	case !first:
		g.endPhaseAt(now.Add(g.rebalanceTimeout()))
	case g.config.InitialRebalanceDelay > 0:
		g.delay = &initialDelay{limit: now.Add(g.rebalanceTimeout())}
		g.endPhaseAt(now.Add(g.config.InitialRebalanceDelay))
	default:
		g.completeJoin(now)
	}
}

func (g *Group) rebalanceTimeout() time.Duration {
	var longest time.Duration
	for _, m := range g.members {
		longest = max(longest, m.rebalanceTimeout)
	}
	return longest
}

func (g *Group) completeJoinIfAllJoined(now time.Time) {
	if g.state == PreparingRebalance && g.delay == nil && g.joined == len(g.members) && len(g.pending) == 0 {
		g.completeJoin(now)
	}
}

// joinTimedOut ends the wait for joins, unless members are still arriving for the first rebalance.
func (g *Group) joinTimedOut(now time.Time) {
	if g.delay != nil && g.delay.extend && now.Before(g.delay.limit) {
		g.delay.extend = false
		g.endPhaseAt(now.Add(min(g.config.InitialRebalanceDelay, g.delay.limit.Sub(now))))
		return
	}
	g.completeJoin(now)
}

// completeJoin begins the next generation with those who have joined. Static members keep their place without
// joining, for as long as their session lasts.
func (g *Group) completeJoin(now time.Time) {
	g.delay = nil
	for _, m := range g.members {
		if m.joining == 0 && m.InstanceID == nil {
			g.remove(m)
		}
	}
	switch {
	case len(g.members) == 0:
		g.generation++
		g.enter(now, Empty)
		g.protocol, g.phaseEnd = "", time.Time{}
		g.effects.Write = &Write{Generation: g.snapshot()}
	case g.joined == 0: // nobody is there to lead
		g.endPhaseAt(now.Add(max(g.rebalanceTimeout(), minLeaderWait)))
	default:
		g.beginGeneration(now)
	}
}

func (g *Group) beginGeneration(now time.Time) {
	members := g.bySeniority()
	if g.leader == nil || g.leader.joining == 0 {
		g.leader = members[slices.IndexFunc(members, func(m *member) bool { return m.joining != 0 })]
	}
	g.generation++
	g.protocol = g.electProtocol()
	g.enter(now, CompletingRebalance)
	for _, m := range members {
		g.answerJoin(m, g.joinResult(m))
		m.newcomer, m.owesSync, m.inherited = false, true, nil
		g.renew(now, m)
	}
	g.endPhaseAt(now.Add(g.rebalanceTimeout()))
}
