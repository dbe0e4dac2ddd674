package consumer

import (
	"maps"
	"slices"
	"time"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// retryPause keeps a timeout that cannot be stored from spinning.
const retryPause = time.Second

// Change is what has happened since the last Keep or Undo.
type Change struct {
	Records []record.Record
	// Asked says that a member joined or changed its profile. A limit on memory should refuse nothing else.
	Asked bool
	// Rebalance is why the group epoch rose, if it did.
	Rebalance *classic.Cause
}

// pending holds the state as of the last Keep, where it differs.
type pending struct {
	epoch   record.Epoch
	target  record.TargetEpoch
	members map[string]*member // nil for one that is new

	asked bool
	cause *classic.Cause
}

// put replaces or, with nil, removes a member.
func (g *Group) put(id string, next *member) {
	if _, saved := g.pending.members[id]; !saved {
		if g.pending.members == nil {
			g.pending.members = map[string]*member{}
		}
		g.pending.members[id] = g.members[id]
	}
	g.swap(id, next)
}

// bump raises the group epoch, once in an event.
func (g *Group) bump(cause classic.Cause) {
	if g.pending.cause == nil {
		cause.Generation = g.epoch.Epoch
		g.pending.cause = &cause
		g.epoch.Epoch++
	}
}

// Change lists the records in an order that Kafka can replay too: who goes before who comes, and a profile around the
// rest of its member.
func (g *Group) Change() Change {
	c := Change{Asked: g.pending.asked, Rebalance: g.pending.cause}
	ids := slices.Sorted(maps.Keys(g.pending.members))
	for _, id := range ids {
		if g.members[id] == nil && g.pending.members[id] != nil {
			c.Records = append(c.Records, g.memberTombstones(id)...)
		}
	}
	if g.epoch != g.pending.epoch {
		c.Records = append(c.Records, g.Barrier())
	}
	for _, id := range ids {
		m, old := g.members[id], g.pending.members[id]
		if m == nil {
			continue
		}
		if old == nil || old.profile != m.profile {
			c.Records = append(c.Records, g.record(record.ProfileKind, id, m.profile))
		}
		if old == nil || !slices.Equal(old.target, m.target) {
			c.Records = append(c.Records, g.record(record.TargetKind, id, m.target))
		}
		if old == nil || old.holding != m.holding {
			c.Records = append(c.Records, g.record(record.HoldingKind, id, m.holding))
		}
	}
	if g.target != g.pending.target {
		c.Records = append(c.Records, g.record(record.TargetEpochKind, "", g.target))
	}
	return c
}

// Keep accepts the Change.
func (g *Group) Keep() { g.pending = pending{epoch: g.epoch, target: g.target} }

// Undo takes the Change back.
func (g *Group) Undo(env Env) {
	for id := range g.pending.members {
		g.swap(id, nil)
	}
	for id, old := range g.pending.members {
		if old != nil {
			g.swap(id, old)
			g.wakeBy(later(old.deadline(), env.Now.Add(retryPause)))
		}
	}
	g.epoch, g.target = g.pending.epoch, g.pending.target
	g.Keep()
	g.resolve(env.Topics)
}

// Barrier returns a record that changes nothing. Once it is safe, so are all before it.
func (g *Group) Barrier() record.Record { return g.record(record.EpochKind, "", g.epoch) }

// Tombstones returns the records that delete the group.
func (g *Group) Tombstones() []record.Record {
	var tombstones []record.Record
	for _, m := range g.sorted() {
		tombstones = append(tombstones, g.memberTombstones(m.id)...)
	}
	return append(tombstones, g.record(record.TargetEpochKind, "", nil), g.record(record.EpochKind, "", nil))
}

func (g *Group) memberTombstones(id string) []record.Record {
	return []record.Record{g.record(record.HoldingKind, id, nil), g.record(record.TargetKind, id, nil), g.record(record.ProfileKind, id, nil)}
}

func (g *Group) record(kind record.Kind, memberID string, value record.ConsumerValue) record.Record {
	return record.Consumer{ConsumerKey: record.ConsumerKey{Kind: kind, Group: g.id, Member: memberID}, Value: value}
}

// Stored is the latest value of each of a group's keys. Compaction leaves exactly that, so it cannot change a load.
type Stored map[record.ConsumerKey]record.ConsumerValue

// Apply replays a record.
func (s Stored) Apply(r record.Consumer) {
	if s[r.ConsumerKey] = r.Value; r.Value == nil {
		delete(s, r.ConsumerKey)
	}
}

// Restore returns the group that was stored. Every member has a whole session in which to find its new coordinator.
func Restore(config *Config, id string, env Env, stored Stored) *Group {
	g := blank(config, id)
	value := func(kind record.Kind, memberID string) record.ConsumerValue {
		return stored[record.ConsumerKey{Kind: kind, Group: id, Member: memberID}]
	}
	g.epoch, _ = value(record.EpochKind, "").(record.Epoch)
	g.target, _ = value(record.TargetEpochKind, "").(record.TargetEpoch)
	for key, v := range stored {
		profile, ok := v.(*record.Profile)
		if !ok {
			continue
		}
		m := &member{id: key.Member, profile: profile, pattern: g.patterns[profile.Regex]}
		if m.pattern == nil {
			m.pattern, _ = Compile(profile.Regex) // one that only Kafka takes matches nothing
		}
		m.target, _ = value(record.TargetKind, m.id).(record.Target)
		if m.holding, ok = value(record.HoldingKind, m.id).(*record.Holding); !ok {
			m.holding = &record.Holding{PreviousEpoch: -1}
		}
		g.swap(m.id, m)
		g.renew(env, m)
		if m.holding.Progress == record.Revoking && profile.Classic == nil {
			g.demand(env, m)
		}
	}
	if config.Authorizing {
		g.restoreSights(env.Topics)
	}
	g.Keep()
	g.resolve(env.Topics)
	return g
}
