package history

import "slices"

// checkMarks has no offset fall below one that was known before it was asked for.
func (c *checker) checkMarks() {
	type series struct {
		group string
		partition
	}
	rising, doubts := map[series][]Event{}, map[series][]int64{}
	excused := map[series]fall{} // until the series' next event
	for _, e := range c.events {
		switch s := (series{e.Group, e.place().partition}); e.Kind {
		case Doubt:
			doubts[s] = append(doubts[s], e.Offset)
			delete(excused, s)
		case Mark:
			if f, ok := excused[s]; ok && f.wasCurrent(e) {
				c.reportFall(f)
			}
			delete(excused, s)
			marks := rising[s]
			if len(marks) == 0 || marks[len(marks)-1].Offset <= e.Offset {
				rising[s] = append(marks, e)
			} else if !slices.Contains(doubts[s], e.Offset) {
				if f, stale := c.judgeFall(marks, e); stale {
					excused[s] = f
				} else {
					c.reportFall(f)
				}
			}
		}
	}
}

// fall is a mark below an earlier one.
type fall struct{ higher, lower Event }

// judgeFall returns a fall that no lease explains, or else the one from the highest mark.
func (c *checker) judgeFall(rising []Event, lower Event) (_ fall, stale bool) {
	for i := len(rising) - 1; i >= 0 && rising[i].Offset > lower.Offset; i-- {
		if !c.mayBeStale(lower, rising[i]) {
			return fall{rising[i], lower}, false
		}
	}
	return fall{rising[len(rising)-1], lower}, true
}

// mayBeStale allows for a broker that has been replaced and whose lease still runs.
func (c *checker) mayBeStale(lower, higher Event) bool {
	return lower.Broker != higher.Broker && lower.Epoch <= higher.Epoch && lower.Began < higher.At+c.Lease
}

// wasCurrent tells a new coordinator from one that was replaced, since a group's marks have no epoch: only the new
// one can go straight on to a higher offset.
func (f fall) wasCurrent(next Event) bool {
	return next.Broker == f.lower.Broker && next.Epoch == f.lower.Epoch && next.Offset > f.higher.Offset
}

func (c *checker) reportFall(f fall) {
	c.report(WentBack, "group %q: broker %d gave %v at %v, after broker %d gave %d at %v",
		f.lower.Group, f.lower.Broker, f.lower.place(), f.lower.At, f.higher.Broker, f.higher.Offset, f.higher.At)
}
