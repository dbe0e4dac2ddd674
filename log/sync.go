package log

import (
	"math"
	"slices"
	"time"

	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/log/internal/segment"
)

// syncFailedFile warns the next start that a sync failed. Linux then marks the pages clean without having written
// them, so they would read back well and pass a later sync, and still be gone after a power cut.
const syncFailedFile = "klamm.sync-failed"

// Sync returns once every offset below end would survive a power cut. Concurrent callers share one fsync, and
// appends go on meanwhile.
func (l *Log) Sync(end int64) error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	recoveryPoint, logEnd, fresh, err := l.recoveryPoint, l.end, !l.saved.exists, l.syncErr
	l.mu.Unlock()
	switch {
	case end <= recoveryPoint:
		return nil
	case err != nil || logEnd == recoveryPoint:
		return err
	case fresh:
		return l.checkpointNow()
	default:
		return l.syncBelow(logEnd)
	}
}

// syncBelow syncs the segments that hold offsets below end, and moves the recovery point there. The caller holds l.syncMu.
func (l *Log) syncBelow(end int64) error {
	l.mu.Lock()
	if l.syncErr != nil {
		defer l.mu.Unlock()
		return l.syncErr
	}
	var due []*segment.Segment
	if end > l.recoveryPoint {
		due = slices.Clone(l.segments[max(l.segmentAt(l.recoveryPoint), 0) : l.segmentAt(end-1)+1])
	}
	names := l.namesUnsynced
	l.namesUnsynced = false
	l.mu.Unlock()

	var err error
	for i := 0; i < len(due) && err == nil; i++ {
		err = due[i].Sync()
	}
	if names && err == nil {
		err = l.home.Folder.Sync()
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.namesUnsynced = true
		return l.syncFailed(err)
	}
	if end > l.recoveryPoint {
		l.recoveryPoint = end
		l.dir.setRecoveryPoint(l.name, end)
	}
	return nil
}

// syncFailed closes the log to appends and syncs: an fsync that is tried again would succeed with the data gone.
// The caller holds l.mu.
func (l *Log) syncFailed(cause error) error {
	err := l.writeFailed(cause)
	if l.syncErr == nil && !disk.OutOfDescriptors(cause) {
		l.syncErr = err
		_ = l.home.Folder.WriteFile(syncFailedFile, nil) // a disk too broken for this needs a remount, which drops the pages
	}
	return err
}

// needsSync applies flush.messages to the batch that ends at end, which may be older than the last.
func (l *Log) needsSync(end int64) bool {
	if l.end-l.recoveryPoint >= l.config.FlushMessages {
		l.syncWanted = l.end
	}
	return l.recoveryPoint < end && end <= l.syncWanted
}

// startFlushTimer applies flush.ms. The caller holds l.mu.
func (l *Log) startFlushTimer() {
	if l.config.FlushInterval != math.MaxInt64 && l.flushTimer == nil && l.end > l.recoveryPoint && l.syncErr == nil {
		l.flushTimer = time.AfterFunc(l.config.FlushInterval, func() { l.dir.chores.add(l.flush) })
	}
}

func (l *Log) stopFlushTimer() {
	if l.flushTimer != nil {
		l.flushTimer.Stop()
		l.flushTimer = nil
	}
}

func (l *Log) flush() {
	l.mu.Lock()
	l.stopFlushTimer()
	end := l.end
	l.mu.Unlock()
	_ = l.Sync(end) // a failure is logged, and closes the log
}
