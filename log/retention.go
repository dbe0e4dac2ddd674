package log

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

// DeleteBefore durably moves the log's start up to offset, which may lie within a segment or a batch, and removes the
// segments below it. An offset beyond the log's end is OFFSET_OUT_OF_RANGE.
func (l *Log) DeleteBefore(offset int64) error {
	if offset <= l.Bounds().Start {
		return l.ReadErr()
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	bounds, below, err := l.bounds(), l.segmentAt(offset), l.syncErr
	l.mu.Unlock()
	switch {
	case err != nil || offset <= bounds.Start:
		return err
	case offset > bounds.End:
		return errcode.New(kerr.OffsetOutOfRange, "offset %d is beyond the end of %s, which is %d", offset, l.name, bounds.End)
	default:
		return l.dropSegments(below, offset)
	}
}

// dropSegments removes the first n segments. The caller holds l.syncMu.
func (l *Log) dropSegments(n int, start int64) error {
	if err := l.replace(0, n, staged{}, start); err != nil {
		return err
	}
	l.dir.cleaner.segmentsDeleted.Add(int64(n))
	return nil
}

// applyRetention removes the segments that are too old, or that make the log too large.
func (l *Log) applyRetention(now time.Time) error {
	l.mu.Lock()
	due, cuts := l.expired(now.UnixMilli(), math.MaxInt64) > 0, l.cuts.Load()
	l.mu.Unlock()
	if !due {
		return nil
	}
	_, stable := l.stableHorizon()

	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	n := l.expired(now.UnixMilli(), stable)
	if n == 0 || l.cuts.Load() != cuts { // or the horizon may be that of records which are gone
		l.mu.Unlock()
		return nil
	}
	if n == len(l.segments) { // an empty segment keeps the log's end
		if err := l.roll(l.end, now.UnixMilli()); err != nil {
			defer l.mu.Unlock()
			return l.writeFailed(err)
		}
	}
	start := l.segments[n].Base()
	l.mu.Unlock()
	return l.dropSegments(n, start)
}

// expired counts the segments at the front that retention may remove, by Kafka's rules: first by size, as long as the
// rest is no smaller than retention.bytes, and then by time. Those below the log's start go under any policy. The
// caller holds l.mu.
func (l *Log) expired(nowMs, stable int64) (n int) {
	if l.syncErr != nil || len(l.segments) == 0 {
		return 0
	}
	belowStart := l.segmentAt(l.start)
	if !l.config.Delete {
		return belowStart
	}
	segments := l.segments
	if l.appendErr != nil || l.active().Summary().Size == 0 {
		segments = segments[:len(segments)-1]
	}
	excess := int64(-1)
	if l.config.RetentionBytes >= 0 {
		excess = sizeOf(l.segments) - l.config.RetentionBytes
	}
	for _, seg := range segments {
		summary := seg.Summary()
		excess -= summary.Size
		tooOld := l.config.Retention >= 0 && nowMs-summary.NewestMs() > l.config.Retention.Milliseconds()
		if summary.End > stable || excess < 0 && !tooOld {
			break
		}
		n++
	}
	return max(n, belowStart)
}
