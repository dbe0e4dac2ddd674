package producer

import (
	"cmp"
	"iter"
	"slices"

	"github.com/klamm/klamm/internal/batch"
)

// Rewind takes a table back to an earlier end of its log. The producers that lose batches get older ones in their
// place, which the caller reads from the log. One that loses a marker has its transaction open again.
type Rewind struct {
	table  *Table
	end    int64
	nowMs  int64
	readTo int64 // the log was read from its end down to here
	losers map[int64]*history
}

// history is what is known so far of a producer below the new end.
type history struct {
	events      []event // oldest first
	since       int64   // nothing below it is needed
	wantsMarker bool    // its transaction starts after the last marker that is left
}

// Rewind starts to forget the batches that have an offset at or above end, in a log that ends at logEnd.
func (t *Table) Rewind(end, logEnd, nowMs int64) *Rewind {
	r := &Rewind{table: t, end: end, nowMs: nowMs, readTo: logEnd, losers: map[int64]*history{}}
	for id, state := range t.byID {
		if state.lastOffset() < end {
			continue
		}
		h := &history{since: state.Since, wantsMarker: state.Marker.Offset >= end}
		for _, stored := range state.batches[:state.count] {
			if stored.LastOffset < end {
				h.events = append(h.events, event{Stored: stored, epoch: state.epoch})
			}
		}
		if m := state.Marker; m.Offset != None && m.Offset < end {
			h.add(event{
				Stored: Stored{LastOffset: m.Offset, Timestamp: m.Timestamp},
				epoch:  m.Epoch, marker: true, coordinatorEpoch: state.CoordinatorEpoch,
			})
		}
		r.losers[id] = h
	}
	return r
}

// WantsOlder reports whether older batches could still change the result.
func (r *Rewind) WantsOlder() bool {
	if r.readTo > r.end && r.table.transactions().past.MarkersEnd > r.end { // a marker's producer may have been forgotten
		return true
	}
	for _, h := range r.losers {
		if r.readTo > h.since && !h.complete(r.readTo) {
			return true
		}
	}
	return false
}

func (h *history) complete(readTo int64) bool {
	batches, marker := 0, !h.wantsMarker
	for _, e := range h.events {
		if !e.marker {
			batches++
		} else if e.coordinatorEpoch != None && e.LastOffset >= readTo {
			marker = true
		}
	}
	return marker && batches >= remembered
}

// Read takes the stretch of the log from base up to what was read so far, on the terms of Record.
func (r *Rewind) Read(base int64, batches func() iter.Seq2[batch.Batch, error]) error {
	var older map[int64]*history
	for again := true; again; {
		older, again = map[int64]*history{}, false
		for b, err := range batches() {
			if err != nil {
				return err
			}
			e, ok := eventOf(b)
			switch h := r.losers[b.ProducerID()]; {
			case !ok:
			case e.LastOffset < r.end && h != nil:
				if older[b.ProducerID()] == nil {
					older[b.ProducerID()] = new(history)
				}
				older[b.ProducerID()].add(e)
			case e.LastOffset < r.end || !e.marker:
			case h == nil: // forgotten, and so its batches in this stretch were passed over
				r.losers[b.ProducerID()], again = &history{wantsMarker: true}, base < r.end
			case e.LastOffset < h.since:
				h.since, h.wantsMarker = 0, true
			}
		}
	}
	for id, h := range older {
		for _, e := range r.losers[id].events {
			h.add(e)
		}
		r.losers[id].events = h.events
	}
	r.readTo = base
	return nil
}

// add takes an event in, and lets go of those that later ones make meaningless. Those read from the log must come in
// order. One from a producer's state does not say whether it is transactional.
func (h *history) add(e event) {
	i, known := slices.BinarySearchFunc(h.events, e, func(a, b event) int { return cmp.Compare(a.LastOffset, b.LastOffset) })
	if known {
		h.events[i].coordinatorEpoch = max(h.events[i].coordinatorEpoch, e.coordinatorEpoch)
		return
	}
	h.events = slices.Insert(h.events, i, e)

	lastMarker, lastCoordinator, opening := None, None, None
	for i, e := range h.events {
		switch {
		case e.marker && e.coordinatorEpoch != None:
			lastMarker, lastCoordinator, opening = i, i, None
		case e.marker:
			lastMarker, opening = i, None
		case e.transactional && opening == None:
			opening = i
		}
	}
	batches := 0
	for i, e := range slices.Backward(h.events) {
		if !e.marker {
			batches++
		}
		if (e.marker || batches > remembered) && i != lastMarker && i != lastCoordinator && i != opening {
			h.events = slices.Delete(h.events, i, i+1)
		}
	}
}

// Finish changes the table.
func (r *Rewind) Finish() {
	t := r.table
	for id, h := range r.losers {
		old := t.byID[id]
		if len(h.events) == 0 {
			delete(t.byID, id)
			continue
		}
		state := newState(id, min(h.since, h.events[0].firstOffset()))
		for _, e := range h.events {
			state.apply(e)
		}
		state.LastWrite = r.nowMs
		if old != nil {
			state.LastWrite = old.LastWrite
			state.takeOvertaken(old)
		}
		if !h.wantsMarker { // its transaction's start is known, even if that batch was deleted
			if state.TransactionStart = old.TransactionStart; state.TransactionStart >= r.end {
				state.TransactionStart = None
			}
		}
		if t.byID == nil {
			t.byID = map[int64]*State{}
		}
		t.byID[id] = state
	}
	t.findOpen()
	t.cutPast(r.end)
}
