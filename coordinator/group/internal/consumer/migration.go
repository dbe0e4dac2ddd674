package consumer

import (
	"fmt"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// Adopt returns a classic group as one of this protocol, whose first Change stores it, or why that cannot be.
func Adopt(config *Config, id string, env Env, h classic.Handover) (*Group, error) {
	switch {
	case h.ProtocolType != ProtocolType:
		return nil, fmt.Errorf("its members are of type %q, and no consumers", h.ProtocolType)
	case len(h.Members) > config.MaxMembers:
		return nil, fmt.Errorf("it has more than the %d members of group.consumer.max.size", config.MaxMembers)
	}
	g := blank(config, id)
	g.epoch.Epoch = max(h.Generation, firstEpoch)
	g.target.Epoch = g.epoch.Epoch
	claims := map[string]Owned{}
	for _, handed := range h.Members {
		s, err := readSubscription(handed.Protocols[0].Metadata, env.Topics)
		var assigned []record.Partition
		if err == nil {
			assigned, err = readAssignment(handed.Assignment, env.Topics)
		}
		if err != nil {
			return nil, fmt.Errorf("member %s: %w", handed.MemberID, err)
		}
		holding := &record.Holding{Epoch: handed.Generation, PreviousEpoch: handed.Generation, Assigned: record.Grants{}}
		for _, p := range assigned {
			holding.Assigned[p] = handed.Generation
		}
		m := &member{id: handed.MemberID, profile: new(classicProfile(handed, s)), target: holding.Assigned.Sorted(), holding: holding}
		g.put(m.id, m)
		g.renew(env, m)
		claims[m.id] = s.owned
	}
	g.honour(claims)
	g.bump(classic.Cause{Reason: "a member with the consumer protocol joined"})
	return g, nil
}

// honour counts what members owned when they last joined, and nobody has been assigned since, as being revoked. In
// the middle of a cooperative rebalance they may still be reading it.
func (g *Group) honour(claims map[string]Owned) {
	for _, m := range g.sorted() {
		holding := *m.holding
		holding.Revoking = record.Grants{}
		for _, p := range claims[m.id] {
			if g.owners[p] == 0 {
				holding.Progress, holding.Revoking[p] = record.Revoking, holding.Epoch
			}
		}
		next := *m
		next.holding = &holding
		g.put(m.id, &next)
	}
}

// OnlyClassic returns how many members there are if all of them speak the classic protocol, and otherwise 0.
func (g *Group) OnlyClassic() int {
	if g.classics < len(g.members) {
		return 0
	}
	return g.classics
}

// Handover describes a group that is OnlyClassic, without changing it.
func (g *Group) Handover(env Env) classic.Handover {
	h := classic.Handover{ProtocolType: ProtocolType}
	for _, m := range g.sorted() {
		p := m.profile
		h.Generation = max(h.Generation, m.holding.Epoch)
		h.Members = append(h.Members, classic.HandedMember{
			Identity: classic.Identity{MemberID: m.id, InstanceID: p.InstanceID}, ClientID: p.ClientID, ClientHost: p.ClientHost,
			SessionTimeout: millis(p.Classic.SessionTimeoutMs), RebalanceTimeout: millis(p.RebalanceTimeoutMs),
			Generation: m.holding.Epoch, Protocols: p.Classic.Protocols, Assignment: writeAssignment(m, m.owned(), env.Topics),
		})
	}
	return h
}
