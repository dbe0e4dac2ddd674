package log

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
)

// Replicate appends the whole batches at the front of a leader's Fetch response as they are, with no check of their
// sequences. At the first that is not sound, or whose offset or epoch goes back, it stops with CORRUPT_MESSAGE; the
// result then describes those before it.
//
// Offsets may leave gaps. As in Kafka, a first batch may begin below the log's end only if the log is empty, which
// then starts over at that batch.
func (l *Log) Replicate(batches []byte, now time.Time) (Appended, error) {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	bounds, epoch := l.Bounds(), l.LastEpoch()
	from := bounds.End
	if first := batch.Batch(batches); bounds.Start == bounds.End && len(first) >= batch.HeaderSize &&
		0 <= first.BaseOffset() && first.BaseOffset() < bounds.End && bounds.End <= first.LastOffset() {
		from, epoch = first.BaseOffset(), 0
	}
	sound, gaps, refusal := l.checkReplicated(batches, from, max(epoch, 0))
	if len(sound) == 0 {
		return Appended{BaseOffset: bounds.End, End: bounds.End, Timestamp: -1}, cmp.Or(l.Err(), refusal)
	}

	if gaps || from < bounds.End {
		l.syncMu.Lock()
		defer l.syncMu.Unlock()
		prepare := l.allowGaps
		if from < bounds.End {
			prepare = func() error { return l.reset(from) }
		}
		if err := prepare(); err != nil {
			return Appended{}, err
		}
	}
	appended, err := l.writeReplicated(sound, now.UnixMilli())
	if gaps {
		// In what the manifest does not cover, recovery takes a gap for a changed offset.
		if err := l.checkpointNow(); err != nil {
			return Appended{}, l.swapFailed(err)
		}
	}
	return appended, cmp.Or(err, refusal)
}

// checkReplicated returns the batches at the front of data that may follow an offset and an epoch.
func (l *Log) checkReplicated(data []byte, offset int64, epoch int32) (sound []byte, gaps bool, err error) {
	for rest := data; len(rest) >= batch.HeaderSize; rest = data[len(sound):] {
		var fault string
		switch b := batch.Batch(rest); {
		case b.Magic() != 2:
			fault = "is not in format 2"
		case b.Size() > len(rest):
			return sound, gaps, nil
		case b.Size() < batch.HeaderSize || !b.ValidCRC():
			fault = "fails its CRC"
		case b.BaseOffset() < offset || b.LastOffset() < b.BaseOffset() || b.LastOffset()+1 < 0:
			fault = "has offsets that do not rise"
		case b.LeaderEpoch() < epoch:
			fault = "has an earlier leader epoch than the one before it"
		default:
			gaps = gaps || b.BaseOffset() > offset
			sound, offset, epoch = data[:len(sound)+b.Size()], b.LastOffset()+1, b.LeaderEpoch()
			continue
		}
		return sound, gaps, errcode.New(kerr.CorruptMessage, "the leader's batch for offset %d of %s %s", offset, l.name, fault)
	}
	return sound, gaps, nil
}

func (l *Log) writeReplicated(batches []byte, nowMs int64) (Appended, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.appendErr != nil {
		return Appended{}, l.appendErr
	}
	l.epochs.DropFrom(l.end)
	appended := Appended{BaseOffset: batch.Batch(batches).BaseOffset(), Timestamp: -1}
	for b := range batch.All(batches) {
		appended.Timestamp = max(appended.Timestamp, b.MaxTimestamp())
	}
	if err := l.write(batches, nowMs); err != nil {
		return Appended{}, l.writeFailed(err)
	}
	appended.End, appended.NeedsSync = l.end, l.needsSync(l.end)
	return appended, nil
}

// allowGaps gives the log a manifest and then a start file, if it lacks them. The caller holds l.syncMu.
func (l *Log) allowGaps() error {
	l.mu.Lock()
	err, fresh := l.appendErr, !l.saved.exists
	if err == nil && fresh {
		l.epochs.Unsaved = true
		if err = l.prepare(time.Now().UnixMilli()); err != nil {
			err = l.writeFailed(err)
		}
	}
	l.mu.Unlock()
	if err == nil && fresh {
		err = l.checkpointNow()
	}
	if err != nil {
		return err
	}
	if err := l.saveStart(); err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.writeFailed(err)
	}
	return nil
}
