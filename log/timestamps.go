package log

import (
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
)

// Found is the record that a search by time found. All its fields are -1 if there is none.
type Found struct {
	Offset, Timestamp int64
	LeaderEpoch       int32
}

var notFound = Found{Offset: -1, Timestamp: -1, LeaderEpoch: -1}

// OffsetForTime returns the first record from the log's start on whose timestamp is at least the given one, which is
// not negative.
func (l *Log) OffsetForTime(timestamp int64) (Found, error) {
	cuts, found := l.cuts.Load(), notFound
	segments, start, err := l.holdSince(timestamp)
	defer release(segments)
	for i := 0; i < len(segments) && found == notFound && err == nil; i++ {
		err = l.walkTimes(segments[i].BatchesSince(timestamp, l.EpochAt), start, cuts, func(record Found) bool {
			if record.Timestamp >= timestamp {
				found = record
			}
			return found == notFound
		})
	}
	return found, err
}

// walkTimes shows visit the records from start on, until it returns false.
func (l *Log) walkTimes(batches iter.Seq2[batch.Batch, error], start, cuts int64, visit func(Found) bool) error {
	more := true
	for b, err := range batches {
		if err != nil {
			return l.readFailedSince(cuts, err)
		}
		if b.LastOffset() < start {
			continue
		}
		err = b.WalkTimes(func(offset, timestamp int64) bool {
			more = offset < start || visit(Found{Offset: offset, Timestamp: timestamp, LeaderEpoch: b.LeaderEpoch()})
			return more
		})
		if err != nil {
			return errcode.New(kerr.CorruptMessage, "the batch at offset %d of %s: %v", b.BaseOffset(), l.name, err)
		}
		if !more {
			break
		}
	}
	return nil
}

// MaxTimestamp returns the first of the records from the log's start on that have the largest timestamp.
func (l *Log) MaxTimestamp() (Found, error) {
	cuts := l.cuts.Load()
	segments, start, err := l.holdSince(0)
	defer release(segments)
	if len(segments) == 0 {
		return notFound, err
	}
	var largest int64
	for _, seg := range segments {
		largest = max(largest, seg.Summary().MaxTimestamp)
	}
	if found, err := l.OffsetForTime(largest); found != notFound || err != nil {
		return found, err
	}
	// The record that had it is deleted. Going backwards, few segments have to be read.
	largest = notFound.Timestamp
	for _, seg := range slices.Backward(segments) {
		if seg.Summary().MaxTimestamp <= largest {
			continue
		}
		err := l.walkTimes(seg.BatchesSince(largest+1, l.EpochAt), start, cuts, func(record Found) bool {
			largest = max(largest, record.Timestamp)
			return true
		})
		if err != nil {
			return notFound, err
		}
	}
	return l.OffsetForTime(max(largest, 0))
}
