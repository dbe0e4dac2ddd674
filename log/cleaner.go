package log

import (
	"cmp"
	"context"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/klamm/klamm/log/internal/keymap"
)

const (
	// compactionRetry is how long a log is left alone after its compaction failed, as it may for want of disk space.
	compactionRetry = 10 * time.Minute

	// largeKeyMap is the size from which a key map's memory is worth a garbage collection.
	largeKeyMap = 16 << 20
)

// CleanerStats counts what retention and compaction have done in a data folder since it was opened.
type CleanerStats struct {
	SegmentsDeleted         int64 // by retention and DeleteBefore
	Compactions             int64 // passes over a log
	BytesRead, BytesWritten int64 // by compaction
	Errors                  int64
}

type cleaner struct {
	segmentsDeleted, compactions, bytesRead, bytesWritten, errors atomic.Int64

	maxBytes int64               // of the key map
	turn     *semaphore.Weighted // for one compaction at a time
}

// CleanerStats returns the counts so far.
func (d *Dir) CleanerStats() CleanerStats {
	c := &d.cleaner
	return CleanerStats{
		SegmentsDeleted: c.segmentsDeleted.Load(), Compactions: c.compactions.Load(),
		BytesRead: c.bytesRead.Load(), BytesWritten: c.bytesWritten.Load(), Errors: c.errors.Load(),
	}
}

func (d *Dir) applyRetention(ctx context.Context, now time.Time) {
	var group errgroup.Group
	group.SetLimit(workers)
	for _, l := range d.openLogs() {
		group.Go(func() error {
			if ctx.Err() == nil && l.applyRetention(now) != nil {
				d.cleaner.errors.Add(1) // the log has said why
			}
			return nil
		})
	}
	_ = group.Wait()
}

// compactLogs compacts the logs that are due, one at a time and with one key map, which lives only as long as this.
func (d *Dir) compactLogs(ctx context.Context) {
	var keys *keymap.Map
	getKeys := func() *keymap.Map {
		if keys == nil {
			keys = keymap.New(d.cleaner.maxBytes)
		}
		return keys
	}
	for _, l := range d.openLogs() {
		now := time.Now()
		if now.Before(l.compactAfter) || d.cleaner.turn.Acquire(ctx, 1) != nil {
			continue
		}
		err := l.compact(ctx, getKeys, now)
		d.cleaner.turn.Release(1)
		if err != nil {
			d.cleaner.errors.Add(1)
			l.compactAfter = time.Now().Add(compactionRetry)
			d.logger.Error("a log could not be compacted", "log", l.name.String(), "retry_in", compactionRetry, "error", err)
		}
		if keys != nil && keys.Bytes() >= largeKeyMap {
			keys = nil
			debug.FreeOSMemory() // an idle broker would not collect it for minutes
		}
	}
}

// CompactNow compacts a log as if its max.compaction.lag.ms had passed, the last segment included.
func (l *Log) CompactNow(ctx context.Context) error {
	c := &l.dir.cleaner
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.turn.Release(1)
	l.urged.Store(true)
	defer l.urged.Store(false)
	return cmp.Or(l.compact(ctx, sync.OnceValue(func() *keymap.Map { return keymap.New(c.maxBytes) }), time.Now()), ctx.Err())
}
