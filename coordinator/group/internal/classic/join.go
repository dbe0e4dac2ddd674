package classic

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

// newcomerTimeout removes a member whose first JoinGroup is still waiting: its client has given up by then.
const newcomerTimeout = 5 * time.Minute

// JoinRequest is a JoinGroup. A client that is not yet a member sends an empty MemberID.
type JoinRequest struct {
	Identity
	ClientID, ClientHost             string
	SessionTimeout, RebalanceTimeout time.Duration
	ProtocolType                     string
	Protocols                        []Protocol // in order of preference
	Reason                           string

	// RequireMemberID has a new dynamic member fetch its id first and join again with it, so that the retries of a
	// client that timed out do not each leave a member behind (KIP-394).
	RequireMemberID bool
	// CanSkipAssignment says that the client can be told to lead without assigning (KIP-814).
	CanSkipAssignment bool
}

// JoinResult answers a JoinRequest.
type JoinResult struct {
	Err                    error
	MemberID, LeaderID     string
	Generation             int32
	ProtocolType, Protocol string
	Members                []Subscription // for the leader alone
	SkipAssignment         bool
}

// Subscription is a member's metadata for the chosen protocol, from which the leader computes the assignment.
type Subscription struct {
	Identity
	Metadata []byte
}

// RefuseJoin returns the answer to a join that failed.
func RefuseJoin(memberID string, err error) JoinResult {
	return JoinResult{Err: err, MemberID: memberID, Generation: -1}
}

// JoinGrowth estimates by how much Join would change Bytes.
func (g *Group) JoinGrowth(req JoinRequest) int64 {
	known := g.members[req.MemberID]
	if req.InstanceID != nil {
		known = g.static[*req.InstanceID]
	}
	if known != nil {
		return sizeOf(req.Protocols) - sizeOf(known.protocols)
	}
	return newMember(req).bytes() + sizeOf(req.Protocols)
}

// Join handles a JoinGroup.
func (g *Group) Join(now time.Time, ticket Ticket, req JoinRequest) Effects {
	req.Protocols = OwnProtocols(req.Protocols)
	switch {
	case !g.hasRoomFor(req.MemberID):
		g.turnAway(now, ticket, req.MemberID)
	case !g.compatible(req.ProtocolType, req.Protocols):
		g.replyJoin(ticket, RefuseJoin(req.MemberID, kerr.InconsistentGroupProtocol))
	case req.MemberID == "":
		g.joinUnnamed(now, ticket, req)
	default:
		g.joinNamed(now, ticket, req)
	}
	return g.takeEffects()
}

// hasRoomFor counts, during a rebalance, only those who have rejoined. That is how a group shrinks to a lowered limit.
func (g *Group) hasRoomFor(memberID string) bool {
	m := g.members[memberID]
	if g.state == PreparingRebalance {
		return m != nil && m.joining != 0 || g.joined < g.config.MaxMembers
	}
	return m != nil || len(g.members) < g.config.MaxMembers
}

func (g *Group) turnAway(now time.Time, ticket Ticket, memberID string) {
	err := errcode.New(kerr.GroupMaxSizeReached, "the group has its limit of %d members", g.config.MaxMembers)
	g.replyJoin(ticket, RefuseJoin("", err))
	g.removePending(memberID)
	if m := g.members[memberID]; m != nil {
		g.remove(m)
	}
	g.completeJoinIfAllJoined(now)
}

func (g *Group) joinUnnamed(now time.Time, ticket Ticket, req JoinRequest) {
	prefix := req.ClientID
	if req.InstanceID != nil {
		prefix = *req.InstanceID
	}
	req.MemberID = prefix + "-" + g.config.NewID()
	switch {
	case req.InstanceID != nil && g.static[*req.InstanceID] != nil:
		g.replaceStatic(now, ticket, g.static[*req.InstanceID], req)
	case req.InstanceID != nil || !req.RequireMemberID:
		g.admit(now, ticket, req)
	case len(g.pending) >= g.config.MaxPending:
		err := errcode.New(kerr.GroupMaxSizeReached, "the group has its limit of %d member ids that nobody has joined with", g.config.MaxPending)
		g.replyJoin(ticket, RefuseJoin("", err))
	default:
		g.addPending(req.MemberID, now.Add(req.SessionTimeout))
		g.replyJoin(ticket, RefuseJoin(req.MemberID, kerr.MemberIDRequired))
	}
}

func (g *Group) joinNamed(now time.Time, ticket Ticket, req JoinRequest) {
	if _, pending := g.pending[req.MemberID]; pending {
		if req.InstanceID != nil { // the id was handed to a dynamic member; Kafka has no better code for this
			g.replyJoin(ticket, RefuseJoin("", kerr.UnknownServerError))
			return
		}
		g.removePending(req.MemberID)
		g.admit(now, ticket, req)
		return
	}
	m, err := g.find(req.Identity)
	if err != nil {
		g.replyJoin(ticket, RefuseJoin(req.MemberID, err))
		return
	}
	cause := Cause{MemberID: m.MemberID, ClientReason: req.Reason}
	switch {
	case g.state == PreparingRebalance:
	case !sameProtocols(m.protocols, req.Protocols):
		cause.Reason = "a member changed its metadata"
	case g.state == Stable && m == g.leader: // it may have seen a change that only it watches for, such as new partitions
		cause.Reason = "the leader rejoined"
	default: // the member missed our answer
		g.replyJoin(ticket, g.joinResult(m))
		return
	}
	g.awaitJoin(m, ticket, req)
	g.rebalance(now, cause)
}

func newMember(req JoinRequest) *member {
	return &member{Identity: req.Identity, clientID: req.ClientID, clientHost: req.ClientHost, newcomer: true}
}

func (g *Group) admit(now time.Time, ticket Ticket, req JoinRequest) {
	m := newMember(req)
	g.protocolType = req.ProtocolType
	g.add(m)
	g.awaitJoin(m, ticket, req)
	g.expireAt(m, now.Add(newcomerTimeout))
	if g.delay != nil {
		g.delay.extend = true
	}
	g.rebalance(now, Cause{Reason: "a member joined", MemberID: m.MemberID, ClientReason: req.Reason})
}

// replaceStatic hands a static member's place to its restarted process, and fences the one before (KIP-345).
func (g *Group) replaceStatic(now time.Time, ticket Ticket, m *member, req JoinRequest) {
	oldID, oldLeaderID := m.MemberID, g.leaderID()
	g.answerJoin(m, RefuseJoin(oldID, kerr.FencedInstanceID))
	g.answerSync(m, SyncResult{Err: kerr.FencedInstanceID})
	g.unindex(m)
	m.MemberID, m.newcomer = req.MemberID, false
	g.index(m)
	g.awaitJoin(m, ticket, req)
	g.renew(now, m)

	// While the leader is assigning, it assigns to the old id, so only a Stable group can do without a rebalance.
	if g.state != Stable || g.electProtocol() != g.protocol {
		g.rebalance(now, Cause{Reason: "a static member restarted", MemberID: m.MemberID, ClientReason: req.Reason})
		return
	}
	g.effects.Write = &Write{Generation: g.snapshot(), then: func(_ time.Time, err error) {
		if g.state != Stable || m.joining != ticket {
			return // a rebalance or a later process has taken over this request
		}
		result := g.joinResult(m)
		switch {
		case err != nil:
			result = RefuseJoin("", err)
		case req.CanSkipAssignment:
			result.SkipAssignment = m == g.leader
		default: // an older client would assign if it knew that it leads, and a Stable group would ignore that
			result.LeaderID, result.Members = oldLeaderID, nil
		}
		g.answerJoin(m, result)
	}}
}

// awaitJoin takes over what a member sent and holds its request.
func (g *Group) awaitJoin(m *member, ticket Ticket, req JoinRequest) {
	g.answerJoin(m, RefuseJoin(m.MemberID, kerr.RebalanceInProgress)) // an earlier try, which the client gave up on
	g.unindex(m)
	m.protocols, m.sessionTimeout, m.rebalanceTimeout = req.Protocols, req.SessionTimeout, req.RebalanceTimeout
	g.index(m)
	m.joining = ticket
	g.joined++
}

func (g *Group) joinResult(m *member) JoinResult {
	result := JoinResult{
		MemberID: m.MemberID, LeaderID: g.leaderID(), Generation: g.generation,
		ProtocolType: g.protocolType, Protocol: g.protocol,
	}
	if m == g.leader {
		for _, each := range g.bySeniority() {
			result.Members = append(result.Members, Subscription{Identity: each.Identity, Metadata: each.metadata(g.protocol)})
		}
	}
	return result
}

func (g *Group) leaderID() string {
	if g.leader == nil {
		return ""
	}
	return g.leader.MemberID
}

// answerJoin answers a member's JoinGroup, if one waits.
func (g *Group) answerJoin(m *member, result JoinResult) {
	if m.joining != 0 {
		g.replyJoin(m.joining, result)
		m.joining = 0
		g.joined--
	}
}

func (g *Group) replyJoin(ticket Ticket, result JoinResult) {
	g.effects.Joins = append(g.effects.Joins, Reply[JoinResult]{Ticket: ticket, Result: result})
}
