package consumer

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/coordinator/group/internal/offsets"
	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// Commit is a request to commit offsets.
type Commit struct {
	classic.Identity
	Epoch         int32
	Partitions    iter.Seq[record.Partition]
	Transactional bool
	// KnowsEpochs says that the client would understand STALE_MEMBER_EPOCH.
	KnowsEpochs bool
}

// AllowCommit decides whether offsets may be committed. Outsiders may commit only to an empty group, or in a
// transaction. A commit may cross a heartbeat, so an older epoch will do for partitions that the member has had ever
// since (KIP-1251).
func (g *Group) AllowCommit(c Commit) error {
	if c.Epoch < 0 && g.Vacant() || c.Transactional && c.Epoch == -1 && c.Identity == (classic.Identity{}) {
		return nil
	}
	m := g.members[c.MemberID]
	switch {
	case m == nil:
		return kerr.UnknownMemberID
	case m.profile.Classic == nil && !c.Transactional && !c.KnowsEpochs:
		return kerr.UnsupportedVersion
	case m.profile.Classic != nil || c.Epoch >= m.holding.Epoch:
		return m.checkEpoch(c.Epoch)
	}
	for p := range c.Partitions {
		since, owns := m.holding.Assigned[p]
		if !owns {
			since, owns = m.holding.Revoking[p]
		}
		if !owns || c.Epoch < since {
			return kerr.StaleMemberEpoch
		}
	}
	return nil
}

// AllowFetch decides whether a client that names a member may read offsets.
func (g *Group) AllowFetch(memberID string, epoch int32) error {
	m := g.members[memberID]
	if m == nil {
		return kerr.UnknownMemberID
	}
	return m.checkEpoch(epoch)
}

func (m *member) checkEpoch(epoch int32) error {
	switch {
	case epoch == m.holding.Epoch:
		return nil
	case m.profile.Classic != nil:
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}

// Expiry lets the offsets of topics that nobody subscribes to expire, each counted from its commit.
func (g *Group) Expiry() offsets.Expiry {
	return offsets.Expiry{Allowed: true, Subscribed: g.subscribed()}
}

// Reads returns a test of whether the members subscribe to a topic. It never fails.
func (g *Group) Reads() (func(topic string) bool, error) {
	subscribed := g.subscribed()
	return func(topic string) bool { return subscribed[topic] }, nil
}

func (g *Group) subscribed() map[string]bool {
	names := map[string]bool{}
	for name := range g.named {
		names[name] = true
	}
	for name := range g.topics {
		names[name] = true
	}
	return names
}
