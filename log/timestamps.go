package log

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/log/internal/segment"
)

// Found is the record that a search by time found. All its fields are -1 if there is none.
type Found struct {
	Offset, Timestamp int64
	LeaderEpoch       int32
}

var notFound = Found{Offset: -1, Timestamp: -1, LeaderEpoch: -1}

// OffsetForTime returns the first record whose timestamp is at least the given one, which is not negative.
func (l *Log) OffsetForTime(timestamp int64) (Found, error) {
	for offset := l.Bounds().Start; ; {
		seg, _, err := l.holdSegment(offset)
		if seg == nil {
			return notFound, err
		}
		summary, found := seg.Summary(), notFound
		if summary.MaxTimestamp >= timestamp {
			found, err = l.searchSegment(seg, timestamp)
		}
		seg.Release()
		if found != notFound || err != nil {
			return found, err
		}
		offset = summary.End
	}
}

func (l *Log) searchSegment(seg *segment.Segment, timestamp int64) (Found, error) {
	found := notFound
	for b, err := range seg.BatchesSince(timestamp) {
		if err != nil {
			return notFound, l.readFailed(err)
		}
		err = b.WalkTimes(func(offset, recordTime int64) bool {
			if recordTime >= timestamp {
				found = Found{Offset: offset, Timestamp: recordTime, LeaderEpoch: b.LeaderEpoch()}
			}
			return found == notFound
		})
		if err != nil {
			return notFound, errcode.New(kerr.CorruptMessage, "the batch at offset %d of %s: %v", b.BaseOffset(), l.name, err)
		}
		if found != notFound {
			break
		}
	}
	return found, nil
}

// MaxTimestamp returns the first of the records that have the largest timestamp.
func (l *Log) MaxTimestamp() (Found, error) {
	l.mu.Lock()
	largest, err := notFound.Timestamp, l.readErr
	for _, seg := range l.segments {
		largest = max(largest, seg.Summary().MaxTimestamp)
	}
	l.mu.Unlock()
	if largest < 0 || err != nil {
		return notFound, err
	}
	return l.OffsetForTime(largest)
}
