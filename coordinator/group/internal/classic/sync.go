package classic

import (
	"bytes"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// SyncRequest is a SyncGroup. Older versions do not name the protocol.
type SyncRequest struct {
	Identity
	Generation             int32
	ProtocolType, Protocol *string
	Assignments            map[string][]byte // by member id; only the leader's count
}

// SyncResult answers a SyncRequest.
type SyncResult struct {
	Err                    error
	ProtocolType, Protocol string
	Assignment             []byte
}

// Write is a record that the caller must store, in the order in which the group asked.
type Write struct {
	Generation *record.Generation
	then       func(now time.Time, err error)
}

// Stored reports the outcome of a Write. The members that waited for it get err as their answer.
func (g *Group) Stored(now time.Time, w *Write, err error) Effects {
	if w.then != nil {
		w.then(now, err)
	}
	return g.takeEffects()
}

// SyncGrowth returns by how much the assignments of req would change Bytes.
func (g *Group) SyncGrowth(req SyncRequest) int64 {
	if g.state != CompletingRebalance || req.MemberID != g.leaderID() {
		return 0
	}
	var growth int64
	for id, m := range g.members {
		growth += int64(len(req.Assignments[id]) - len(m.assignment))
	}
	return growth
}

// Sync handles a SyncGroup. Nobody gets an assignment before the leader has sent it and it has been stored: otherwise
// a new coordinator could bring back the generation before, and a partition would have two owners.
func (g *Group) Sync(ticket Ticket, req SyncRequest) Effects {
	m, err := g.findInGeneration(req.Identity, req.Generation)
	switch {
	case err != nil:
		g.replySync(ticket, SyncResult{Err: err})
	case contradicts(req.ProtocolType, g.protocolType) || g.delay == nil && contradicts(req.Protocol, g.protocol):
		g.replySync(ticket, SyncResult{Err: kerr.InconsistentGroupProtocol})
	case g.state == PreparingRebalance:
		g.replySync(ticket, SyncResult{Err: kerr.RebalanceInProgress})
	case g.state == Stable:
		m.owesSync = false
		g.replySync(ticket, g.syncResult(m))
	default:
		g.answerSync(m, SyncResult{Err: kerr.RebalanceInProgress}) // an earlier try, which the client gave up on
		m.syncing, m.owesSync = ticket, false
		if m == g.leader && g.storing == nil {
			g.storeAssignments(req.Assignments)
		}
	}
	return g.takeEffects()
}

func contradicts(claimed *string, actual string) bool { return claimed != nil && *claimed != actual }

// storeAssignments gives a member that the leader left out an empty assignment.
func (g *Group) storeAssignments(assignments map[string][]byte) {
	w := &Write{Generation: g.snapshot()}
	proposed := w.Generation.Members
	for i := range proposed {
		proposed[i].Assignment = bytes.Clone(assignments[proposed[i].MemberID])
	}
	w.then = func(now time.Time, err error) {
		switch {
		case g.storing != w: // another rebalance has begun
		case err != nil:
			g.abandonSync(now, err)
			g.rebalance(now, Cause{Reason: "the assignment could not be stored"})
		default:
			for _, p := range proposed { // any change of members would have begun another rebalance
				g.assign(g.members[p.MemberID], p.Assignment)
			}
			g.storing = nil
			g.enter(now, Stable)
			g.releaseSyncs(now, g.syncResult)
		}
	}
	g.storing, g.effects.Write = w, w
}

func (g *Group) abandonSync(now time.Time, err error) {
	g.storing = nil
	for _, m := range g.members {
		g.assign(m, nil)
	}
	g.releaseSyncs(now, func(*member) SyncResult { return SyncResult{Err: err} })
}

func (g *Group) releaseSyncs(now time.Time, result func(*member) SyncResult) {
	for _, m := range g.bySeniority() {
		if m.syncing != 0 {
			g.answerSync(m, result(m))
			g.renew(now, m)
		}
	}
}

// syncTimedOut removes the members that joined but never asked for their assignment, even if they send heartbeats.
func (g *Group) syncTimedOut(now time.Time) {
	var late *member
	for _, m := range g.bySeniority() {
		if m.owesSync {
			g.remove(m)
			late = m
		}
	}
	if late != nil {
		g.rebalance(now, Cause{Reason: "a member did not sync in time", MemberID: late.MemberID})
	}
}

func (g *Group) syncResult(m *member) SyncResult {
	return SyncResult{ProtocolType: g.protocolType, Protocol: g.protocol, Assignment: m.assignment}
}

// answerSync answers a member's SyncGroup, if one waits.
func (g *Group) answerSync(m *member, result SyncResult) {
	if m.syncing != 0 {
		g.replySync(m.syncing, result)
		m.syncing = 0
	}
}

func (g *Group) replySync(ticket Ticket, result SyncResult) {
	g.effects.Syncs = append(g.effects.Syncs, Reply[SyncResult]{Ticket: ticket, Result: result})
}
