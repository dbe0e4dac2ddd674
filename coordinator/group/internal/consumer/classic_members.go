package consumer

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/errcode"
)

// A classic member sees a group in which it never leads and never waits. Its generation is its member epoch.

// Join handles a JoinGroup, which says what the member owns and so lets it take a step.
func (g *Group) Join(env Env, req classic.JoinRequest) classic.JoinResult {
	req.Protocols = classic.OwnProtocols(req.Protocols)
	m, err := g.join(env, req)
	switch {
	case errors.Is(err, kerr.MemberIDRequired): // it is not remembered: any id will do
		return classic.RefuseJoin(g.config.NewID(), err)
	case err != nil:
		return classic.RefuseJoin("", err)
	}
	return classic.JoinResult{MemberID: m.id, Generation: m.holding.Epoch, ProtocolType: ProtocolType, Protocol: req.Protocols[0].Name}
}

func (g *Group) join(env Env, req classic.JoinRequest) (*member, error) {
	if req.ProtocolType != ProtocolType || !slices.ContainsFunc(req.Protocols, func(p classic.Protocol) bool { return g.speakers[p.Name] == g.classics }) {
		return nil, kerr.InconsistentGroupProtocol
	}
	switch {
	case req.MemberID == "" && req.InstanceID == nil && req.RequireMemberID:
		return nil, kerr.MemberIDRequired
	case req.MemberID != "" && req.InstanceID != nil:
		if _, err := g.find(req.Identity); err != nil {
			return nil, err
		}
	}
	s, err := readSubscription(req.Protocols[0].Metadata, env.Topics)
	if err != nil {
		return nil, errcode.New(kerr.InconsistentGroupProtocol, "a member cannot join: %w", err)
	}
	who := req.Identity
	if who.MemberID == "" {
		who.MemberID = g.config.NewID()
	}
	m, err := g.admit(who)
	if err != nil {
		return nil, err
	}
	resubscribed, err := g.update(m, classicProfile(classic.HandedMember{
		Identity: who, ClientID: req.ClientID, ClientHost: req.ClientHost,
		SessionTimeout: req.SessionTimeout, RebalanceTimeout: req.RebalanceTimeout, Protocols: req.Protocols,
	}, s), nil)
	if err != nil {
		return nil, err
	}
	g.refresh(env)
	g.assign(env, 0) // or it would be told to join again and again until the pause is over
	m = g.reconcile(env, m.id, s.owned, m.holding.Epoch, resubscribed)
	g.renew(env, m)
	m.due = time.Time{}
	g.demand(env, m)
	return m, nil
}

func classicProfile(m classic.HandedMember, s subscription) record.Profile {
	return record.Profile{
		InstanceID: m.InstanceID, RackID: s.rack, ClientID: m.ClientID, ClientHost: m.ClientHost,
		Topics: s.topics, RebalanceTimeoutMs: int32(m.RebalanceTimeout.Milliseconds()),
		Classic: &record.ClassicProfile{SessionTimeoutMs: int32(m.SessionTimeout.Milliseconds()), Protocols: m.Protocols},
	}
}

func (g *Group) findClassic(who classic.Identity, generation int32) (*member, error) {
	m, err := g.find(who)
	switch {
	case err != nil:
		return nil, err
	case m.profile.Classic == nil:
		return nil, kerr.UnknownMemberID
	}
	return m, m.checkEpoch(generation)
}

// Sync handles a SyncGroup.
func (g *Group) Sync(env Env, req classic.SyncRequest) classic.SyncResult {
	m, err := g.findClassic(req.Identity, req.Generation)
	if err != nil {
		return classic.SyncResult{Err: err}
	}
	protocol := m.profile.Classic.Protocols[0].Name
	switch {
	case req.ProtocolType != nil && *req.ProtocolType != ProtocolType, req.Protocol != nil && *req.Protocol != protocol:
		return classic.SyncResult{Err: kerr.InconsistentGroupProtocol}
	case m.holding.Epoch < g.target.Epoch && m.holding.Progress != record.Revoking:
		return classic.SyncResult{Err: kerr.RebalanceInProgress}
	}
	m.due = time.Time{}
	g.renew(env, m)
	return classic.SyncResult{ProtocolType: ProtocolType, Protocol: protocol, Assignment: writeAssignment(m, m.holding.Assigned, env.Topics)}
}

// ClassicHeartbeat renews a member's session, and reports whether it must join again because it can take a step.
func (g *Group) ClassicHeartbeat(env Env, who classic.Identity, generation int32) (rejoin bool, err error) {
	m, err := g.findClassic(who, generation)
	if err != nil {
		return false, err
	}
	g.renew(env, m)
	g.refresh(env)
	h := m.holding
	rejoin = h.Epoch < g.epoch.Epoch || h.Progress == record.Revoking ||
		h.Progress == record.Awaiting && !slices.ContainsFunc(m.target, func(p record.Partition) bool { return !has(h.Assigned, p) && !g.freeFor(m, p) })
	if rejoin {
		g.demand(env, m)
	}
	return rejoin, nil
}

// Leave handles a LeaveGroup, which is also how an operator removes a member of either protocol. It returns the
// outcome for each.
func (g *Group) Leave(env Env, departures []classic.Departure) []error {
	errs := make([]error, len(departures))
	for i, d := range departures {
		if holder := g.instance(d.InstanceID); holder != nil && d.MemberID == "" {
			d.MemberID = holder.id
		}
		var m *member
		if m, errs[i] = g.find(d.Identity); m != nil {
			g.remove(m, classic.Cause{Reason: "a member left", ClientReason: d.Reason})
		}
	}
	g.refresh(env)
	return errs
}
