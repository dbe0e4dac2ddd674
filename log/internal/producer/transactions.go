package producer

import (
	"slices"
	"sort"
)

// maxHolds bounds Past.Holds. Beyond it the older ones are merged, which only makes the stable offset rise later.
const maxHolds = 1024

// Hold keeps the stable offset at First until the high watermark has passed Marker.
type Hold struct{ First, Marker int64 }

// Past is what a table knows of the transactions that have ended.
type Past struct {
	MarkersEnd int64  // every marker lies below
	Holds      []Hold // ascending in both fields
}

func (p Past) clone() Past {
	p.Holds = slices.Clone(p.Holds)
	return p
}

// transactions is the part of a Table that an idle log does without.
type transactions struct {
	open []int64 // where each open transaction starts, ascending
	past Past

	forgottenMarkersEnd int64 // the markers of the producers that the table has forgotten lie below
}

func (t *Table) transactions() *transactions {
	if t.lazy == nil {
		t.lazy = new(transactions)
	}
	return t.lazy
}

// Past returns a copy.
func (t *Table) Past() Past { return t.transactions().past.clone() }

func (t *Table) findOpen() {
	x := t.transactions()
	x.open = nil
	for _, state := range t.byID {
		if state.TransactionStart != None {
			x.open = append(x.open, state.TransactionStart)
		}
	}
	slices.Sort(x.open)
}

// end notes a marker, for the transaction that began at start or for None.
func (x *transactions) end(start, marker int64) {
	x.past.MarkersEnd = marker + 1
	i, open := slices.BinarySearch(x.open, start)
	if !open {
		return
	}
	x.open = slices.Delete(x.open, i, i+1)
	if i > 0 { // an older one outlasts it, and holds the stable offset lower
		return
	}
	holds := x.past.Holds
	if len(holds) >= maxHolds {
		const pairs = maxHolds / 4
		for j := range pairs {
			holds[j] = Hold{First: holds[2*j].First, Marker: holds[2*j+1].Marker}
		}
		holds = slices.Delete(holds, pairs, 2*pairs)
	}
	holds = append(holds, Hold{First: start, Marker: marker})
	x.past.Holds = holds
}

// Open reports whether a producer has a transaction open in the given epoch.
func (t *Table) Open(id int64, epoch int16) bool { return t.byID[id].openIn(epoch) }

// OpenSince returns where the oldest open transaction starts, or end without one.
func (t *Table) OpenSince(end int64) int64 {
	x := t.transactions()
	if len(x.open) == 0 {
		return end
	}
	return min(x.open[0], end)
}

// Settled reports whether Stable would return any high watermark as it is.
func (t *Table) Settled() bool {
	x := t.transactions()
	return len(x.open) == 0 && len(x.past.Holds) == 0
}

// Stable returns the last stable offset. It forgets the transactions that ended below the high watermark.
func (t *Table) Stable(highWatermark int64) int64 {
	x := t.transactions()
	holds := x.past.Holds
	holds = holds[sort.Search(len(holds), func(i int) bool { return holds[i].Marker >= highWatermark }):]
	if len(holds) == 0 {
		x.past.Holds = nil
		return t.OpenSince(highWatermark)
	}
	x.past.Holds = holds
	return min(holds[0].First, highWatermark)
}

// cutPast follows a truncation, once the transactions that lost their markers are open again.
func (t *Table) cutPast(end int64) {
	x := t.transactions()
	holds := x.past.Holds
	n := sort.Search(len(holds), func(i int) bool { return holds[i].Marker >= end })
	if n < len(holds) && holds[n].First < t.OpenSince(end) { // a merged one, which has markers left
		holds[n].Marker = end - 1
		n++
	}
	x.past = Past{MarkersEnd: min(x.past.MarkersEnd, end), Holds: holds[:n]}
}
