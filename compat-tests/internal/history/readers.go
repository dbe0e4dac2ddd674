package history

import "slices"

// checkPollOrder has each reader go through a partition record by record, for as long as it holds it.
func (c *checker) checkPollOrder() {
	stored := map[partition][]int64{}
	for _, r := range c.inOrder {
		if r.stored && r.at != nil && !c.Compacted[r.topic] {
			stored[r.at.partition] = append(stored[r.at.partition], r.at.offset)
		}
	}
	for _, offsets := range stored {
		slices.Sort(offsets)
	}
	type cursor struct {
		client string
		partition
	}
	last := map[cursor]int64{}
	for _, e := range c.events {
		at := e.place()
		switch reader := (cursor{e.Client, at.partition}); e.Kind {
		case Release:
			delete(last, reader)
		case Poll, Audit:
			before, holds := last[reader]
			offsets := stored[at.partition]
			next, _ := slices.BinarySearch(offsets, before+1)
			if holds && at.offset <= before {
				c.report(Reread, "%s went from offset %d to %v", e.Client, before, at)
			} else if holds && next < len(offsets) && offsets[next] < at.offset {
				c.report(Skipped, "%s went from offset %d to %v, past %d", e.Client, before, at, offsets[next])
			}
			last[reader] = at.offset
		}
	}
}

// checkGroups has some member of each group poll each record.
func (c *checker) checkGroups() {
	type delivery struct {
		group string
		name
	}
	polled := map[delivery]bool{}
	groups := map[string][]string{}
	for _, e := range c.events {
		switch e.Kind {
		case Subscribe:
			groups[e.Topic] = append(groups[e.Topic], e.Group)
		case Poll:
			polled[delivery{e.Group, name{e.Topic, e.ID}}] = true
		}
	}
	for _, r := range c.inOrder {
		for _, group := range groups[r.topic] {
			if r.stored && !polled[delivery{group, r.name}] {
				c.report(Unread, "group %s never got %s, last seen at %v", group, r.id, r.at)
			}
		}
	}
}
