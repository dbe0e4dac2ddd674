package consumer

import (
	"maps"
	"slices"
	"time"

	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// Owned is the partitions that a member says it has. Nil means that it did not say, so it may have all it was granted.
type Owned []record.Partition

func (o Owned) anyOf(grants record.Grants) bool {
	if o == nil {
		return len(grants) > 0
	}
	return slices.ContainsFunc(o, func(p record.Partition) bool { return has(grants, p) })
}

func (o Owned) within(grants record.Grants) bool {
	return o != nil && !slices.ContainsFunc(o, func(p record.Partition) bool { return !has(grants, p) })
}

func has(grants record.Grants, p record.Partition) bool {
	_, ok := grants[p]
	return ok
}

func (m *member) owned() record.Grants {
	owned := record.Grants{}
	maps.Copy(owned, m.holding.Assigned)
	maps.Copy(owned, m.holding.Revoking)
	return owned
}

// reconcile takes a member as far towards its target as it can go. knownEpoch is the last that it is sure to have heard.
func (g *Group) reconcile(env Env, id string, owned Owned, knownEpoch int32, resubscribed bool) *member {
	m := g.members[id]
	var next *record.Holding
	switch h := m.holding; {
	case h.Progress == record.Revoking && owned.anyOf(h.Revoking):
		if !resubscribed {
			return m
		}
		next = m.withoutUnsubscribed(env)
	case h.Progress == record.Settled && h.Epoch == g.target.Epoch && !resubscribed:
		return m
	default:
		next = g.step(env, m, owned)
	}
	if next.Epoch != m.holding.Epoch {
		next.PreviousEpoch = knownEpoch
	} else if sameHolding(next, m.holding) {
		return m
	}
	changed := *m
	if changed.holding = next; next.Progress != record.Revoking || !owned.anyOf(m.holding.Revoking) {
		changed.due = time.Time{}
	}
	g.put(id, &changed)
	return &changed
}

// step is for a member that owns nothing of what it was told to revoke.
func (g *Group) step(env Env, m *member, owned Owned) *record.Holding {
	h := m.holding
	next := &record.Holding{Epoch: h.Epoch, PreviousEpoch: h.PreviousEpoch, Assigned: record.Grants{}}
	lost := maps.Clone(h.Assigned)
	var wanted []record.Partition
	for _, run := range record.ByTopic(m.target) {
		if !m.reads(env, run[0]) { // the target may be older than the subscription
			continue
		}
		for _, p := range run {
			if since, ok := h.Assigned[p]; ok {
				next.Assigned[p] = since
				delete(lost, p)
			} else {
				wanted = append(wanted, p)
			}
		}
	}
	if owned.anyOf(lost) {
		next.Progress, next.Revoking = record.Revoking, lost
		return next
	}
	next.Epoch = g.target.Epoch
	for _, p := range wanted {
		if g.freeFor(m, p) {
			next.Assigned[p] = next.Epoch
		} else {
			next.Progress = record.Awaiting
		}
	}
	return next
}

func (g *Group) freeFor(m *member, p record.Partition) bool {
	return g.owners[p] == 0 || g.owners[p] == 1 && has(m.holding.Revoking, p)
}

func (m *member) reads(env Env, p record.Partition) bool {
	t := env.Topics.TopicByID(p.Topic)
	return t != nil && m.subscribes(t.Name)
}

// withoutUnsubscribed adds to what a member is revoking already.
func (m *member) withoutUnsubscribed(env Env) *record.Holding {
	next := *m.holding
	next.Assigned, next.Revoking = maps.Clone(next.Assigned), maps.Clone(next.Revoking)
	for p, since := range next.Assigned {
		if !m.reads(env, p) {
			next.Revoking[p] = since
			delete(next.Assigned, p)
		}
	}
	return &next
}

func sameHolding(a, b *record.Holding) bool {
	return a.Epoch == b.Epoch && a.Progress == b.Progress && maps.Equal(a.Assigned, b.Assigned) && maps.Equal(a.Revoking, b.Revoking)
}
