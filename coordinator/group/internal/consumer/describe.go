package consumer

import (
	"time"

	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// State returns the group's phase, spelled as Kafka's tools show it.
func (g *Group) State() string {
	switch {
	case g.Vacant():
		return "Empty"
	case g.epoch.Epoch > g.target.Epoch:
		return "Assigning"
	}
	for _, m := range g.members {
		if m.holding.Progress != record.Settled || m.holding.Epoch != g.target.Epoch {
			return "Reconciling"
		}
	}
	return "Stable"
}

// Description is a group as tools see it. Nothing in it may be changed.
type Description struct {
	State, Assignor    string
	Epoch, TargetEpoch int32
	Members            []MemberDescription
}

// MemberDescription is a member as tools see it. Its partitions are sorted, and Assigned includes those that it is revoking.
type MemberDescription struct {
	*record.Profile
	ID               string
	Epoch            int32
	Assigned, Target []record.Partition
}

// Describe lists the members by id.
func (g *Group) Describe() Description {
	d := Description{State: g.State(), Assignor: g.assignorName(), Epoch: g.epoch.Epoch, TargetEpoch: g.target.Epoch}
	for _, m := range g.sorted() {
		d.Members = append(d.Members, MemberDescription{
			Profile: m.profile, ID: m.id, Epoch: m.holding.Epoch, Assigned: m.owned().Sorted(), Target: m.target,
		})
	}
	return d
}

// Heard returns when a member's session was last renewed.
func (g *Group) Heard(memberID string) time.Time { return g.members[memberID].heard }
