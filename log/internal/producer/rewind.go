package producer

import (
	"iter"
	"slices"

	"github.com/klamm/klamm/internal/batch"
)

// Rewind takes a table back to an earlier end of its log. The producers that lose batches get older ones in their
// place, which the caller reads from the log.
type Rewind struct {
	table   *Table
	end     int64
	losers  map[int64]*history
	wanting int
}

// history is a producer's batches below the new end, as far as they are known, oldest first.
type history struct {
	batches  []epochBatch
	complete bool
}

type epochBatch struct {
	epoch int16
	Stored
}

// Rewind starts to forget the batches that have an offset at or above end.
func (t *Table) Rewind(end int64) *Rewind {
	r := &Rewind{table: t, end: end, losers: map[int64]*history{}}
	for id, state := range t.byID {
		if _, last := state.Last(); last.LastOffset < end {
			continue
		}
		h := new(history)
		for _, stored := range state.batches[:state.count] {
			if stored.LastOffset < end {
				h.batches = append(h.batches, epochBatch{state.epoch, stored})
			}
		}
		r.losers[id] = h
	}
	r.wanting = len(r.losers)
	return r
}

// WantsOlder reports whether older batches could still change the result.
func (r *Rewind) WantsOlder() bool { return r.wanting > 0 }

// Read takes the headers of a stretch of the log that comes just before those read so far.
func (r *Rewind) Read(headers iter.Seq2[batch.Batch, error]) error {
	older := map[int64]*history{}
	for header, err := range headers {
		if err != nil {
			return err
		}
		id := header.ProducerID()
		known := r.losers[id]
		if known == nil || known.complete {
			continue
		}
		if older[id] == nil {
			older[id] = new(history)
		}
		h := older[id]
		h.complete = h.complete || header.ProducerEpoch() == 0 && header.BaseSequence() == 0 // its very first
		if last := header.LastOffset(); last < r.end && (len(known.batches) == 0 || last < known.batches[0].LastOffset) {
			h.batches = append(h.batches[max(len(h.batches)-remembered+1, 0):], epochBatch{header.ProducerEpoch(), storedOf(header)})
		}
	}
	for id, h := range older {
		known := r.losers[id]
		known.batches = slices.Concat(h.batches, known.batches)
		if known.complete = h.complete || len(known.batches) >= remembered; known.complete {
			r.wanting--
		}
	}
	return nil
}

// Finish changes the table.
func (r *Rewind) Finish() {
	for id, h := range r.losers {
		state := r.table.byID[id]
		state.count = 0
		for _, b := range h.batches {
			state.add(b.epoch, b.Stored)
		}
		if state.count == 0 {
			delete(r.table.byID, id)
		}
	}
}
