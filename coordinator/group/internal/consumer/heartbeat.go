package consumer

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/errcode"
)

// The member epochs that are requests.
const (
	JoinEpoch  = 0
	LeaveEpoch = -1
	// PauseEpoch is how a static member leaves when it means to come back. It keeps its partitions for one session.
	PauseEpoch = -2
)

// Heartbeat is a ConsumerGroupHeartbeat. What is nil, or -1, has not changed since the last one.
type Heartbeat struct {
	classic.Identity
	Epoch                int32
	ClientID, ClientHost string
	RackID               *string
	RebalanceTimeoutMs   int32
	Topics               []string
	Regex                *string
	Assignor             *string
	Owned                Owned
	// Sight is nil on a broker without an authorizer.
	Sight *Sight
}

// Answer answers a Heartbeat.
type Answer struct {
	MemberID string
	Epoch    int32
	Interval time.Duration
	// Assignment is sorted, and nil if the member knows it already.
	Assignment []record.Partition
}

// Heartbeat is all that a member ever sends: it joins, subscribes, confirms revocations and leaves. The pattern is
// its compiled Regex, and belongs to the group from then on.
func (g *Group) Heartbeat(env Env, req Heartbeat, pattern *Pattern) (Answer, error) {
	if req.Epoch < 0 {
		return Answer{MemberID: req.MemberID, Epoch: req.Epoch}, g.leave(env, req)
	}
	m, err := g.sender(req)
	if err != nil {
		return Answer{}, err
	}
	before := m.holding
	resubscribed, err := g.update(m, req.applyTo(*m.profile), pattern)
	if err != nil {
		return Answer{}, err
	}
	g.look(g.members[m.id], req.Sight)
	g.refresh(env)
	g.assign(env, env.AssignmentInterval)
	m = g.reconcile(env, m.id, req.Owned, req.Epoch, resubscribed)
	if g.renew(env, m); m.holding.Progress == record.Revoking {
		g.demand(env, m)
	}

	answer := Answer{MemberID: m.id, Epoch: m.holding.Epoch, Interval: env.HeartbeatInterval}
	if req.complete() || req.Epoch != before.Epoch || !maps.Equal(before.Assigned, m.holding.Assigned) {
		answer.Assignment = append([]record.Partition{}, m.holding.Assigned.Sorted()...)
	}
	return answer, nil
}

// complete reports whether every field is there, as when a member joins or has missed an answer.
func (req Heartbeat) complete() bool {
	return req.RebalanceTimeoutMs != -1 && (req.Topics != nil || req.Regex != nil) && req.Owned != nil
}

func (req Heartbeat) applyTo(p record.Profile) record.Profile {
	p.ClientID, p.ClientHost, p.Classic = req.ClientID, req.ClientHost, nil
	p.InstanceID, p.RackID, p.Assignor = cmp.Or(req.InstanceID, p.InstanceID), cmp.Or(req.RackID, p.RackID), cmp.Or(req.Assignor, p.Assignor)
	if req.RebalanceTimeoutMs != -1 {
		p.RebalanceTimeoutMs = req.RebalanceTimeoutMs
	}
	if req.Topics != nil {
		p.Topics = sortedSet(req.Topics)
	}
	if req.Regex != nil {
		p.Regex = *req.Regex
	}
	return p
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func (g *Group) sender(req Heartbeat) (*member, error) {
	if req.Epoch == JoinEpoch {
		if req.MemberID == "" {
			req.MemberID = g.config.NewID()
		}
		// A classic member cannot say that it means to come back, so its place is never held against its successor.
		if holder := g.instance(req.InstanceID); holder != nil && holder.id != req.MemberID && holder.holding.Epoch != PauseEpoch && holder.profile.Classic == nil {
			return nil, errcode.New(kerr.UnreleasedInstanceID, "member %s still has the instance id %s", holder.id, *req.InstanceID)
		}
		return g.admit(req.Identity)
	}
	m, err := g.find(req.Identity)
	if err != nil {
		return nil, err
	}
	// The previous epoch is that of a member that missed an answer, unless it claims what is no longer its own.
	if h := m.holding; req.Epoch > h.Epoch || req.Epoch < h.Epoch && (req.Epoch != h.PreviousEpoch || !req.Owned.within(h.Assigned)) {
		return nil, errcode.New(kerr.FencedMemberEpoch, "the member is at epoch %d, not %d: it must give up its partitions and join again", h.Epoch, req.Epoch)
	}
	return m, nil
}

func (g *Group) instance(id *string) *member {
	if id == nil {
		return nil
	}
	if memberID, ok := g.static[*id]; ok {
		return g.members[memberID]
	}
	return nil
}

// find returns the member that a request is from. An instance id that has moved on to a newer member id fences it.
func (g *Group) find(who classic.Identity) (*member, error) {
	m := g.members[who.MemberID]
	if who.InstanceID != nil {
		m = g.instance(who.InstanceID)
	}
	switch {
	case m == nil:
		return nil, errcode.New(kerr.UnknownMemberID, "the group has no such member")
	case m.id != who.MemberID:
		return nil, errcode.New(kerr.FencedInstanceID, "the instance id %s now belongs to member %s", *who.InstanceID, m.id)
	}
	return m, nil
}

// admit returns the member that joins: one that is there, the heir of a static member, or a new one.
func (g *Group) admit(who classic.Identity) (*member, error) {
	known, holder := g.members[who.MemberID], g.instance(who.InstanceID)
	var m member
	switch {
	case known != nil && holder != nil && known != holder:
		return nil, errcode.New(kerr.FencedInstanceID, "the instance id %s belongs to member %s", *who.InstanceID, holder.id)
	case known != nil && known.holding.Epoch != PauseEpoch:
		return known, nil
	case known != nil || holder != nil:
		m = *cmp.Or(known, holder)
		g.put(m.id, nil)
		m.holding, m.due = parked(m.holding, JoinEpoch), time.Time{}
	case len(g.members) >= g.config.MaxMembers:
		return nil, errcode.New(kerr.GroupMaxSizeReached, "the group has its limit of %d members", g.config.MaxMembers)
	default:
		m = member{profile: &record.Profile{RebalanceTimeoutMs: -1}, holding: &record.Holding{PreviousEpoch: -1}}
	}
	m.id = who.MemberID
	g.put(m.id, &m)
	return &m, nil
}

// parked is what a static member holds between two processes. The next one may commit it with any epoch.
func parked(h *record.Holding, epoch int32) *record.Holding {
	next := &record.Holding{Epoch: epoch, Assigned: record.Grants{}}
	for p := range h.Assigned {
		next.Assigned[p] = 0
	}
	return next
}

// update gives a member its new profile, and reports whether it subscribes to something else now.
func (g *Group) update(m *member, profile record.Profile, pattern *Pattern) (resubscribed bool, err error) {
	old := m.profile
	if reflect.DeepEqual(*old, profile) {
		return false, nil
	}
	next, assignorName := *m, g.assignorName()
	if next.profile = &profile; profile.Regex != old.Regex {
		next.pattern = cmp.Or(g.patterns[profile.Regex], pattern)
	}
	g.put(m.id, &next)
	if profile.Regex != old.Regex && len(g.patterns) > maxPatterns {
		return false, errcode.New(kerr.InvalidRegularExpression, "the group has its limit of %d different regular expressions", maxPatterns)
	}
	g.pending.asked = true
	resubscribed = profile.Regex != old.Regex || !slices.Equal(profile.Topics, old.Topics)
	switch {
	case resubscribed && m.holding.PreviousEpoch == -1:
		g.bump(classic.Cause{Reason: "a member joined", MemberID: m.id})
	case resubscribed:
		g.bump(classic.Cause{Reason: "a member changed its subscription", MemberID: m.id})
	case assignorName != g.assignorName():
		g.bump(classic.Cause{Reason: "the members prefer another assignor", MemberID: m.id})
	}
	return resubscribed, nil
}

func (g *Group) leave(env Env, req Heartbeat) error {
	m, err := g.find(req.Identity)
	switch {
	case err != nil:
		return err
	case req.Epoch == PauseEpoch:
		next := *m
		next.holding, next.due = parked(m.holding, PauseEpoch), time.Time{}
		g.put(m.id, &next)
	default:
		g.remove(m, classic.Cause{Reason: "a member left"})
		g.refresh(env)
	}
	return nil
}
