package log

import (
	"math"
	"time"

	"github.com/klamm/klamm/log/internal/segment"
)

// Compacted returns the offset below which this replica has compacted the log.
func (l *Log) Compacted() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.compaction.End
}

// compactable reports whether the log is one for compaction to look at. The caller holds l.mu.
func (l *Log) compactable() bool {
	return l.config.Compact && l.appendErr == nil && len(l.segments) > 0
}

// overdue applies max.compaction.lag.ms. The caller holds l.mu.
func (l *Log) overdue(s segment.Summary, nowMs int64) bool {
	lag := l.config.MaxCompactionLag
	return s.Size > 0 && (l.urged.Load() || lag != math.MaxInt64 && nowMs-s.OldestMs() > lag.Milliseconds())
}

// rollIfOverdue lets compaction reach the last records of a quiet log.
func (l *Log) rollIfOverdue(now time.Time) error {
	due := func() bool { return l.compactable() && l.overdue(l.active().Summary(), now.UnixMilli()) }
	l.mu.Lock()
	wanted := due()
	l.mu.Unlock()
	if !wanted {
		return nil
	}
	l.syncMu.Lock() // not during a truncation
	defer l.syncMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !due() {
		return nil
	}
	if err := l.roll(l.end, now.UnixMilli()); err != nil {
		return l.writeFailed(err)
	}
	return nil
}

// plan says up to which offset the log should be compacted now, if at all. That is the end of a segment which is not
// the last, is stable, and is older than min.compaction.lag.ms.
func (l *Log) plan(nowMs, stable, compactedEverywhere int64) (to int64, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.compactable() {
		return 0, false
	}
	from := max(l.compaction.End, l.start)
	var clean, dirty int64
	for _, seg := range l.segments[:len(l.segments)-1] {
		s := seg.Summary()
		young := l.config.MinCompactionLag > 0 && nowMs-s.NewestMs() < l.config.MinCompactionLag.Milliseconds()
		if s.End > stable || young && s.End > from {
			break
		}
		if to = s.End; s.End <= from {
			clean += s.Size
		} else {
			dirty, due = dirty+s.Size, due || l.overdue(s, nowMs)
		}
	}
	tombstones := nowMs >= l.compaction.TombstoneTimeMs || compactedEverywhere > l.compaction.TombstoneOffset
	due = due || tombstones || float64(dirty) > l.config.MinCleanableRatio*float64(clean+dirty)
	return to, due && to > l.start && to >= from
}

// mergeable counts the segments at the front that may become one: at least the first.
func mergeable(segments []*segment.Segment, config Config) int {
	var sum segment.Summary
	for n, seg := range segments {
		s := seg.Summary()
		sum.Size += s.Size
		sum.Offsets.Entries += s.Offsets.Entries
		sum.Times.Entries += s.Times.Entries
		if n > 0 && (sum.Size > int64(config.SegmentBytes) || sum.IndexesFull(config.SegmentIndexBytes) ||
			s.End-1-segments[0].Base() > math.MaxInt32) {
			return n
		}
	}
	return len(segments)
}
