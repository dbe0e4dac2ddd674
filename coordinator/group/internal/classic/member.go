package classic

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// What a member, each of its protocols and a pending id take in memory, besides their text.
const (
	memberBytes   = 320
	protocolBytes = 64
	pendingBytes  = 64
)

// Identity is who a request says it is from. A static member has an InstanceID, which outlives its process.
type Identity struct {
	MemberID   string
	InstanceID *string
}

type member struct {
	Identity
	clientID, clientHost string
	arrival              uint64 // orders the members by seniority

	sessionTimeout, rebalanceTimeout time.Duration
	protocols                        []Protocol
	assignment                       []byte

	expires          time.Time // zero while the session is suspended
	joining, syncing Ticket    // the requests that wait, or zero
	newcomer         bool      // its first JoinGroup still waits
	owesSync         bool      // has sent no SyncGroup in this generation
	inherited        *int32    // its epoch in the consumer protocol, which is its generation until the next one
}

func (m *member) bytes() int64 {
	size := memberBytes + len(m.MemberID) + len(m.clientID) + len(m.clientHost) + len(m.assignment)
	if m.InstanceID != nil {
		size += len(*m.InstanceID)
	}
	return int64(size) + sizeOf(m.protocols)
}

// find returns the member that a request is from. An instance id that has moved on to a newer member id fences it.
func (g *Group) find(who Identity) (*member, error) {
	m := g.members[who.MemberID]
	if who.InstanceID != nil {
		m = g.static[*who.InstanceID]
	}
	switch {
	case m == nil:
		return nil, kerr.UnknownMemberID
	case m.MemberID != who.MemberID:
		return nil, kerr.FencedInstanceID
	}
	return m, nil
}

func (g *Group) findInGeneration(who Identity, generation int32) (*member, error) {
	m, err := g.find(who)
	if err == nil && generation != g.generationOf(m) {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

func (g *Group) bySeniority() []*member {
	return slices.SortedFunc(maps.Values(g.members), func(a, b *member) int { return cmp.Compare(a.arrival, b.arrival) })
}

func (g *Group) add(m *member) {
	g.arrivals++
	m.arrival = g.arrivals
	g.index(m)
}

// remove takes a member out and answers whatever it was waiting for.
func (g *Group) remove(m *member) {
	g.answerJoin(m, RefuseJoin("", kerr.UnknownMemberID))
	g.answerSync(m, SyncResult{Err: kerr.UnknownMemberID})
	g.unindex(m)
	if g.leader == m {
		g.leader = nil
	}
}

// index enters a member in the maps and counts. Its id and protocols may change only between unindex and index.
func (g *Group) index(m *member) {
	g.members[m.MemberID] = m
	if m.InstanceID != nil {
		g.static[*m.InstanceID] = m
	}
	for _, p := range m.protocols {
		g.speakers[p.Name]++
	}
	g.bytes += m.bytes()
}

func (g *Group) unindex(m *member) {
	delete(g.members, m.MemberID)
	if m.InstanceID != nil {
		delete(g.static, *m.InstanceID)
	}
	for _, p := range m.protocols {
		if g.speakers[p.Name]--; g.speakers[p.Name] == 0 {
			delete(g.speakers, p.Name)
		}
	}
	g.bytes -= m.bytes()
}

func (g *Group) assign(m *member, assignment []byte) {
	g.bytes += int64(len(assignment) - len(m.assignment))
	m.assignment = assignment
}

func (g *Group) addPending(id string, until time.Time) {
	g.pending[id] = until
	g.bytes += int64(pendingBytes + len(id))
	g.wakeBy(until)
}

// removePending reports whether the id was pending.
func (g *Group) removePending(id string) bool {
	_, ok := g.pending[id]
	if ok {
		delete(g.pending, id)
		g.bytes -= int64(pendingBytes + len(id))
	}
	return ok
}
