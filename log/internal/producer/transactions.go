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

// Past returns a copy.
func (t *Table) Past() Past { return t.past.clone() }

func (t *Table) findOpen() {
	t.open = nil
	for _, state := range t.byID {
		if state.TransactionStart != None {
			t.open = append(t.open, state.TransactionStart)
		}
	}
	slices.Sort(t.open)
}

// end notes a marker, for the transaction that began at start or for None.
func (t *Table) end(start, marker int64) {
	t.past.MarkersEnd = marker + 1
	i, open := slices.BinarySearch(t.open, start)
	if !open {
		return
	}
	t.open = slices.Delete(t.open, i, i+1)
	if i > 0 { // an older one outlasts it, and holds the stable offset lower
		return
	}
	holds := t.past.Holds
	if len(holds) >= maxHolds {
		const pairs = maxHolds / 4
		for j := range pairs {
			holds[j] = Hold{First: holds[2*j].First, Marker: holds[2*j+1].Marker}
		}
		holds = slices.Delete(holds, pairs, 2*pairs)
	}
	t.past.Holds = append(holds, Hold{First: start, Marker: marker})
}

// Open reports whether a producer has a transaction open in the given epoch.
func (t *Table) Open(id int64, epoch int16) bool { return t.byID[id].openIn(epoch) }

// OpenSince returns where the oldest open transaction starts, or end without one.
func (t *Table) OpenSince(end int64) int64 {
	if len(t.open) == 0 {
		return end
	}
	return min(t.open[0], end)
}

// Settled reports whether Stable would return any high watermark as it is.
func (t *Table) Settled() bool { return len(t.open) == 0 && len(t.past.Holds) == 0 }

// Stable returns the last stable offset. It forgets the transactions that ended below the high watermark.
func (t *Table) Stable(highWatermark int64) int64 {
	holds := t.past.Holds
	holds = holds[sort.Search(len(holds), func(i int) bool { return holds[i].Marker >= highWatermark }):]
	if len(holds) == 0 {
		t.past.Holds = nil
		return t.OpenSince(highWatermark)
	}
	t.past.Holds = holds
	return min(holds[0].First, highWatermark)
}

// cutPast follows a truncation, once the transactions that lost their markers are open again.
func (t *Table) cutPast(end int64) {
	holds := t.past.Holds
	n := sort.Search(len(holds), func(i int) bool { return holds[i].Marker >= end })
	if n < len(holds) && holds[n].First < t.OpenSince(end) { // a merged one, which has markers left
		holds[n].Marker = end - 1
		n++
	}
	t.past = Past{MarkersEnd: min(t.past.MarkersEnd, end), Holds: holds[:n]}
}
