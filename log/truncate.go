package log

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/log/internal/epoch"
	"github.com/klamm/klamm/log/internal/producer"
	"github.com/klamm/klamm/log/internal/segment"
	"github.com/klamm/klamm/log/internal/sieve"
)

// remains is what a truncation leaves of a log, before the empty segment that it adds.
type remains struct {
	bounds     Bounds
	segments   []*segment.Segment
	front      *segment.Front // of the last of them, if it is cut
	producers  producer.Table
	compaction sieve.Progress
	noEpochs   bool
}

// Truncate durably removes the batches that have an offset at or above end, with all that the log knew from them. So
// the log ends lower if a batch spans end, and a transaction that loses its marker is open again. With nothing to
// cut it only forgets an epoch that has no batch.
//
// Appends go on in a new segment, so no position of a file ever holds other bytes. A Range of what was cut may fail.
func (l *Log) Truncate(end int64) error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	l.mu.Lock()
	nothing, err := end >= l.end, l.readErr
	if nothing {
		l.epochs.DropFrom(l.end)
	}
	l.mu.Unlock()
	if nothing {
		return err
	}

	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	segments, i, err := l.segments, l.segmentAt(end), l.appendErr
	r := remains{bounds: Bounds{l.start, end}, producers: producer.NewTable(l.producers.States(), l.producers.Past()), compaction: l.compaction}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	if i < 0 {
		return l.reset(end)
	}
	r.segments = segments[:i]
	if end > segments[i].Base() {
		aborts, err := l.searchRepairing(segments[i], nil, 0, math.MaxInt64)
		if err != nil {
			return l.readFailed(err)
		}
		front, err := segments[i].Front(end, aborts)
		if err != nil {
			return l.readFailed(err)
		}
		if end = front.Summary.End; end > segments[i].Base() {
			r.segments, r.front = segments[:i+1], &front
		}
	}
	r.bounds, r.compaction.End = Bounds{min(r.bounds.Start, end), end}, min(r.compaction.End, end)
	if err := rewindProducers(&r.producers, segments, end); err != nil {
		return l.readFailed(err)
	}
	return l.cutTo(r)
}

// rewindProducers reads segments from the newest back, until it has the last batches of each producer that loses some.
func rewindProducers(table *producer.Table, segments []*segment.Segment, end int64) error {
	rewind := table.Rewind(end, segments[len(segments)-1].Summary().End, time.Now().UnixMilli())
	for i := len(segments) - 1; i >= 0 && rewind.WantsOlder(); i-- {
		if err := rewind.Read(segments[i].Base(), segments[i].Headers); err != nil {
			return err
		}
	}
	rewind.Finish()
	return nil
}

// Reset durably empties the log, so that it starts and ends at start and knows no epoch and no producer.
func (l *Log) Reset(start int64) error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	return l.reset(start)
}

// reset is Reset for a caller who holds l.appendMu and l.syncMu.
func (l *Log) reset(start int64) error {
	if start < 0 {
		return errcode.New(kerr.OffsetOutOfRange, "%s cannot start at offset %d", l.name, start)
	}
	if err := l.allowGaps(); err != nil {
		return err
	}
	// This comes first, since a start can rebuild the epochs from the batches but cannot tell that they are stale.
	if err := l.home.Folder.Replace(epoch.FileName, new(epoch.History).Encode()); err != nil {
		return l.swapFailed(err)
	}
	return l.cutTo(remains{bounds: Bounds{start, start}, compaction: sieve.Untouched, noEpochs: true})
}

// cutTo takes the steps of a swap. The caller holds l.appendMu and l.syncMu.
func (l *Log) cutTo(r remains) error {
	end := r.bounds.End
	next, err := l.stage(end, r.producers.OpenSince(end))
	if err != nil {
		return l.swapFailed(err)
	}
	segments := append(slices.Clone(r.segments), next.Segment)
	s := newState(l.topicID, segments, &r.producers)
	s.manifest.Start, s.manifest.Staged, s.manifest.Compaction = r.bounds.Start, next.token, r.compaction
	if r.front != nil {
		s.manifest.Segments[len(r.segments)-1] = r.front.Summary
	}
	if err = next.finish(l.home.Folder, end); err == nil {
		err = l.dir.lowerRecoveryPoint(l.name, end)
	}
	if err == nil {
		err = l.save(s)
	}
	if err != nil {
		next.Close(func() {})
		return l.swapFailed(err)
	}

	l.mu.Lock()
	old := l.segments[len(r.segments):]
	l.cuts.Add(1)
	if r.front != nil {
		segments[len(r.segments)-1].Cut(*r.front)
	}
	if r.noEpochs {
		l.epochs = epoch.History{Unsaved: true}
	}
	l.epochs.DropFrom(end)
	l.segments, l.start, l.end, l.staged, l.rolled = segments, r.bounds.Start, end, next.token, nil
	l.producers, l.compaction, l.recoveryPoint, l.syncWanted = r.producers, r.compaction, end, 0
	l.countProducers()
	l.unsettled.Store(!l.producers.Settled())
	l.dir.setRecoveryPoint(l.name, end)
	l.mu.Unlock()

	if r.front != nil {
		cut := segments[len(r.segments)-1]
		if err = cut.Trim(); err == nil {
			err = cut.Seal()
		}
	}
	if err != nil {
		for _, seg := range old {
			l.closeSegment(seg, false)
		}
		return l.swapFailed(err)
	}
	return l.settle(old, next)
}
