package log

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/log/internal/index"
	"github.com/klamm/klamm/log/internal/producer"
)

// abortWindow is for how many offsets a pass holds the aborted transactions in memory.
const abortWindow = 1 << 16

// lastOfProducer says from which offsets on a live producer's batches and markers stay, though they hold nothing. A
// replica learns its sequence and epochs from the last of each, which after a truncation may be the last committed.
type lastOfProducer struct{ batch, marker int64 }

func lastOfProducers(states []producer.State, committed int64) map[int64]lastOfProducer {
	lasts := make(map[int64]lastOfProducer, len(states))
	for _, state := range states {
		last := lastOfProducer{batch: state.LastBelow(committed), marker: producer.None}
		if state.Marker.Offset < committed {
			last.marker = state.Marker.Offset
		}
		lasts[state.ID] = last
	}
	return lasts
}

// noteLast takes in a committed batch, since a busy producer's state may remember only later ones.
func (p *pass) noteLast(b batch.Batch) {
	last, live := p.keepFrom[b.ProducerID()]
	if !live {
		return
	}
	if b.Control() {
		last.marker = max(last.marker, b.LastOffset())
	} else {
		last.batch = max(last.batch, b.LastOffset())
	}
	p.keepFrom[b.ProducerID()] = last
}

// pinned reports whether a batch stays even if it holds nothing.
func (p *pass) pinned(b batch.Batch) bool {
	last, live := p.keepFrom[b.ProducerID()]
	from := last.batch
	if b.Control() {
		from = last.marker
	}
	return b.LastOffset() == p.last || live && b.LastOffset() >= from
}

// sift returns what stays of a batch, which may be nothing. It must see the batches in order.
func (p *pass) sift(b batch.Batch) (kept batch.Batch, changed bool, err error) {
	if b.Control() {
		if _, ok := b.Marker(); !ok {
			return b, false, nil
		}
		hasBatches := p.unended[b.ProducerID()]
		delete(p.unended, b.ProducerID())
		if hasBatches { // even an empty one opens the transaction for whoever reads the log
			return b, false, nil
		}
		kept, changed, err = p.sieve.SiftMarker(b, p.pinned(b))
		return kept, changed, inBatch(b, err)
	}
	_, aborted, err := p.aborts.of(b)
	if err != nil {
		return nil, false, err
	}
	if kept, changed, err = p.sieve.Sift(b, aborted); err != nil {
		return nil, false, inBatch(b, err)
	}
	if kept.RecordCount() == 0 && !p.pinned(kept) {
		return nil, true, nil
	}
	if kept.Transactional() {
		p.unended[kept.ProducerID()] = true
	}
	return kept, changed, nil
}

func inBatch(b batch.Batch, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the batch at offset %d: %w", b.BaseOffset(), err)
}

// abortFinder tells which batches of a log were aborted, and is fast if they come in order.
type abortFinder struct {
	log      *Log
	from, to int64
	aborts   []index.Abort // those that overlap [from, to), by producer and marker
}

// of returns the aborted transaction that a batch or a marker belongs to.
func (f *abortFinder) of(b batch.Batch) (_ index.Abort, aborted bool, err error) {
	if !b.Transactional() {
		return index.Abort{}, false, nil
	}
	order := func(a, b index.Abort) int {
		return cmp.Or(cmp.Compare(a.ProducerID, b.ProducerID), cmp.Compare(a.Marker, b.Marker))
	}
	offset := b.BaseOffset()
	if offset < f.from || offset >= f.to {
		f.from, f.to = offset, offset+abortWindow
		held := f.log.holdAborting(f.from, f.to)
		f.aborts, err = f.log.searchAborts(held, f.from, f.to)
		release(held)
		if errors.Is(err, errReplaced) {
			err = errOvertaken
		}
		slices.SortFunc(f.aborts, order)
	}
	i, _ := slices.BinarySearchFunc(f.aborts, index.Abort{ProducerID: b.ProducerID(), Marker: offset}, order)
	if i == len(f.aborts) {
		return index.Abort{}, false, err
	}
	a := f.aborts[i]
	return a, a.ProducerID == b.ProducerID() && a.First <= offset, err
}
