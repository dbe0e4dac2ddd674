package log

import (
	"github.com/klamm/klamm/internal/batch"
)

// Guard lets a batch open a transaction, provided that no marker of its producer has come since the guard was taken.
// The zero value is no guard.
type Guard struct {
	log       *Log
	cuts, end int64
}

// Guard reports whether a producer has a transaction open in the given epoch, so that its batches need no
// verification. If not, the caller asks the coordinator and then passes the guard to Append.
func (l *Log) Guard(producerID int64, epoch int16) (g Guard, open bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Guard{log: l, cuts: l.cuts.Load(), end: l.end}, l.producers.Open(producerID, epoch)
}

// AppendMarker ends a producer's transaction. A marker that finds none open is stored too, and raises the epochs.
func (l *Log) AppendMarker(m batch.Marker, o AppendOptions) (Appended, error) {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.checkLeader(o.LeaderEpoch); err != nil {
		return Appended{}, err
	}
	if err := l.producers.CheckMarker(m, o.EpochPerTransaction); err != nil {
		return Appended{}, err
	}
	return l.appendChecked(m.Build(o.Now.UnixMilli()), o)
}

// Stable returns the last stable offset: the high watermark, or the start of the oldest transaction that has no marker
// below it, but no less than the log's start. The log then forgets the transactions that ended below the watermark.
func (l *Log) Stable(highWatermark int64) int64 {
	if !l.unsettled.Load() {
		return highWatermark
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stable(highWatermark)
}

// stable is Stable for a caller who holds l.mu.
func (l *Log) stable(highWatermark int64) int64 {
	stable := l.producers.Stable(highWatermark)
	l.unsettled.Store(!l.producers.Settled())
	return min(max(stable, l.start), highWatermark)
}

// stableHorizon returns the horizon and its last stable offset. A truncation meanwhile makes both mean nothing, and
// then they are zero.
func (l *Log) stableHorizon() (Horizon, int64) {
	cuts := l.cuts.Load()
	horizon := l.horizon()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cuts.Load() != cuts {
		return Horizon{}, 0
	}
	return horizon, l.stable(horizon.Committed)
}

// forgetEnded frees the memory of ended transactions in a log that nobody asks for its stable offset.
func (l *Log) forgetEnded() {
	if l.unsettled.Load() {
		l.stableHorizon()
	}
}
