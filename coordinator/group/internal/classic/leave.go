package classic

import "time"

// Departure is one member of a LeaveGroup. An operator removes a static member by its InstanceID alone.
type Departure struct {
	Identity
	Reason string
}

// Leave handles a LeaveGroup with one rebalance for all of its members, and returns the outcome for each.
func (g *Group) Leave(now time.Time, departures []Departure) ([]error, Effects) {
	errs := make([]error, len(departures))
	var cause *Cause
	for i, d := range departures {
		if d.MemberID == "" && d.InstanceID != nil && g.static[*d.InstanceID] != nil {
			d.MemberID = g.static[*d.InstanceID].MemberID
		}
		if errs[i] = g.dismiss(d.Identity); errs[i] == nil {
			cause = &Cause{Reason: "a member left", MemberID: d.MemberID, ClientReason: d.Reason}
		}
	}
	if cause != nil && g.state != Empty {
		g.rebalance(now, *cause)
	}
	return errs, g.takeEffects()
}

func (g *Group) dismiss(who Identity) error {
	if g.removePending(who.MemberID) {
		return nil
	}
	m, err := g.find(who)
	if err == nil {
		g.remove(m)
	}
	return err
}
