package classic

import (
	"bytes"
	"time"

	"github.com/klamm/klamm/coordinator/group/internal/record"
)

func (g *Group) snapshot() *record.Generation {
	stored := &record.Generation{
		ProtocolType: g.protocolType, Generation: g.generation, CurrentStateTimestamp: g.changed.UnixMilli(),
	}
	if g.state != Empty {
		stored.Protocol, stored.Leader = new(g.protocol), new(g.leaderID())
	}
	for _, m := range g.bySeniority() {
		stored.Members = append(stored.Members, record.Member{
			MemberID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.clientID, ClientHost: m.clientHost,
			RebalanceTimeoutMillis: int32(m.rebalanceTimeout.Milliseconds()),
			SessionTimeoutMillis:   int32(m.sessionTimeout.Milliseconds()),
			Subscription:           m.metadata(g.protocol), Assignment: m.assignment,
		})
	}
	return stored
}

// Restore returns the group that a record describes: Stable if it has members, else Empty. It keeps no part of the
// record's bytes. Resume must be its first event.
func Restore(config *Config, stored *record.Generation) *Group {
	g := New(config, time.Time{})
	g.protocolType, g.generation = stored.ProtocolType, stored.Generation
	if stored.CurrentStateTimestamp >= 0 {
		g.changed = time.UnixMilli(stored.CurrentStateTimestamp)
	}
	for _, m := range stored.Members {
		if m.RebalanceTimeoutMillis == -1 {
			m.RebalanceTimeoutMillis = m.SessionTimeoutMillis
		}
		g.state, g.protocol = Stable, *stored.Protocol
		g.add(&member{
			Identity: Identity{MemberID: m.MemberID, InstanceID: m.InstanceID},
			clientID: m.ClientID, clientHost: m.ClientHost,
			sessionTimeout:   time.Duration(m.SessionTimeoutMillis) * time.Millisecond,
			rebalanceTimeout: time.Duration(m.RebalanceTimeoutMillis) * time.Millisecond,
			protocols:        []Protocol{{Name: g.protocol, Metadata: bytes.Clone(m.Subscription)}},
			assignment:       bytes.Clone(m.Assignment),
		})
	}
	if stored.Leader != nil {
		g.leader = g.members[*stored.Leader]
	}
	return g
}

// Resume gives every member of a restored group a whole session in which to find its new coordinator.
func (g *Group) Resume(now time.Time) Effects {
	for _, m := range g.members {
		g.renew(now, m)
	}
	if len(g.members) > g.config.MaxMembers {
		g.rebalance(now, Cause{Reason: "the group is larger than group.max.size"})
	} else if g.state == Stable && g.leader == nil {
		g.rebalance(now, Cause{Reason: adopted})
	}
	return g.takeEffects()
}
