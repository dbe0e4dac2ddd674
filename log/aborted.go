package log

import (
	"errors"
	"slices"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/log/internal/index"
	"github.com/klamm/klamm/log/internal/producer"
	"github.com/klamm/klamm/log/internal/segment"
)

// Aborted is an aborted transaction. A reader skips the producer's records from FirstOffset up to its next marker.
type Aborted struct{ ProducerID, FirstOffset int64 }

// errReplaced says that a segment left the log while it was being read.
var errReplaced = errors.New("the segment was replaced")

// abortedIn lists the aborted transactions for a read of seg that began at the offset from. It ends at the offset to,
// or before that at the position stop, if that is not zero.
func (l *Log) abortedIn(seg *segment.Segment, from, to, stop int64) ([]Aborted, error) {
	held := l.holdAborting(from, to)
	defer release(held)
	var err error
	if len(held) > 0 && stop > 0 {
		if to, err = seg.EndBefore(stop); err != nil {
			return nil, err
		}
	}
	aborts, err := l.searchAborts(held, from, to)

	// An entry lasts only as long as the log has the transaction's records.
	l.mu.Lock()
	i := l.segmentAt(seg.Base())
	replaced := i < 0 || l.segments[i] != seg
	l.mu.Unlock()
	if replaced {
		return nil, errReplaced
	}
	aborted := slices.Grow([]Aborted(nil), len(aborts))
	for _, a := range aborts {
		aborted = append(aborted, Aborted{ProducerID: a.ProducerID, FirstOffset: a.First})
	}
	return aborted, err
}

// holdAborting returns the segments that may have the marker of an aborted transaction which overlaps the offsets in
// [from, to), for the caller to release.
func (l *Log) holdAborting(from, to int64) (held []*segment.Segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments[max(l.segmentAt(from), 0):] {
		t := seg.Transactions()
		if t.OpenSince >= to {
			break
		}
		if t.Aborts.Entries > 0 {
			seg.Hold()
			held = append(held, seg)
		}
	}
	return held
}

// searchAborts returns the aborts that overlap the offsets in [from, to), by marker. The caller holds no lock.
func (l *Log) searchAborts(segments []*segment.Segment, from, to int64) (found []index.Abort, _ error) {
	for _, seg := range segments {
		if seg.Transactions().OpenSince >= to {
			break
		}
		more, err := seg.Aborts(found, from, to)
		if errors.Is(err, index.ErrWrong) {
			l.appendMu.Lock()
			more, err = l.searchRepairing(seg, found, from, to)
			l.appendMu.Unlock()
		}
		if err != nil {
			return nil, err
		}
		found = more
	}
	return found, nil
}

// searchRepairing is seg.Aborts, and rebuilds an index that is wrong. The caller holds l.appendMu.
func (l *Log) searchRepairing(seg *segment.Segment, found []index.Abort, from, to int64) ([]index.Abort, error) {
	more, cause := seg.Aborts(found, from, to)
	if !errors.Is(cause, index.ErrWrong) {
		return more, cause
	}
	l.mu.Lock()
	held := slices.Clone(l.segments[:slices.Index(l.segments, seg)+1])
	for _, seg := range held {
		seg.Hold()
	}
	l.mu.Unlock()
	defer release(held)
	if len(held) == 0 {
		return nil, errReplaced
	}
	if err := rebuildAborts(held, cause); err != nil {
		return nil, err
	}
	if err := seg.FlushAborts(true); err != nil { // a full disk must not stop readers
		l.dir.logger.Warn("an index could not be written, and stays in memory", "error", err)
	}
	return seg.Aborts(found, from, to)
}

// prepareAborts readies the last segment for markers. It writes nothing. The caller holds l.mu, and excludes appends.
func (l *Log) prepareAborts() error {
	err := l.active().LoadAborts()
	if errors.Is(err, index.ErrWrong) {
		return rebuildAborts(l.segments, err)
	}
	return err
}

// rebuildAborts gives the last of a log's first segments a new index, from the batches of its transactions.
func rebuildAborts(segments []*segment.Segment, cause error) error {
	last := segments[len(segments)-1]
	rebuilt, since := last.BlankAborts(), last.Transactions().OpenSince
	var producers producer.Table
	for _, seg := range segments {
		if seg.Summary().End <= since {
			continue
		}
		for b, err := range seg.Headers() {
			if err != nil {
				return err
			}
			if r := producers.Record(b, 0, 0); r.Aborted && seg == last {
				rebuilt.AddAbort(abortOf(b, r, &producers))
			}
		}
	}
	last.SetAborts(rebuilt, cause)
	return nil
}

func abortOf(marker batch.Batch, r producer.Recorded, producers *producer.Table) index.Abort {
	offset := marker.LastOffset()
	return index.Abort{ProducerID: marker.ProducerID(), First: r.FirstOffset, Marker: offset, Stable: producers.OpenSince(offset + 1)}
}
