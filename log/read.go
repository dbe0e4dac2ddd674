package log

import (
	"errors"
	"iter"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/log/internal/segment"
)

// ReadOptions say what to read.
type ReadOptions struct {
	Offset     int64 // start with the batch that holds it, or else the first after it
	Limit      int64 // leave out every batch with an offset at or above it
	MaxBytes   int
	AtLeastOne bool // return the first batch even if it is larger than MaxBytes

	WithAborted bool // for read_committed, whose Limit is the last stable offset
	Verify      bool // read the batches too, so that damage in them takes the log offline
}

// Slice is what a read found.
type Slice struct {
	Records disk.Range // the caller releases it
	More    bool       // the log has more below Limit than Records holds
	Aborted []Aborted  // if asked for, those that overlap Records, in the order of their markers
}

// Read finds records without reading them. As in Kafka they come from one segment and are cut at MaxBytes, even
// within a batch, but the first batch is whole or absent. An Offset outside [Start, End] is OFFSET_OUT_OF_RANGE.
func (l *Log) Read(o ReadOptions) (Slice, error) {
	for offset := o.Offset; ; {
		cuts := l.cuts.Load()
		seg, logEnd, err := l.holdSegment(offset)
		if seg == nil {
			return Slice{}, err
		}
		limit, segmentEnd := min(o.Limit, logEnd), seg.Summary().End
		var first, stop segment.Span
		if offset < limit {
			if first, err = seg.Find(offset); err == nil {
				stop, err = seg.Find(limit)
			}
		}
		later := segmentEnd < limit
		slice := cut(seg, first, stop.Start, o)
		if o.Verify && err == nil && slice.Records.Len() > 0 {
			err = seg.Verify(offset, first.Start+int64(slice.Records.Len()), l.EpochAt)
		}
		if o.WithAborted && err == nil && slice.Records.Len() > 0 {
			var cutAt int64
			if slice.More {
				cutAt = first.Start + int64(slice.Records.Len())
			}
			slice.Aborted, err = l.abortedIn(seg, offset, min(limit, segmentEnd), cutAt)
		}
		seg.Release()
		switch {
		case l.cuts.Load() != cuts || errors.Is(err, errReplaced):
			slice.Records.Release()
			offset = o.Offset
		case err != nil:
			slice.Records.Release()
			return Slice{}, l.readFailed(err)
		case first.Len() == 0 && later && offset < segmentEnd: // a gap runs to the segment's end
			offset = segmentEnd
		default:
			slice.More = slice.More || later && offset < limit
			return slice, nil
		}
	}
}

// cut applies the byte limits to the batches from first up to the position stop.
func cut(seg *segment.Segment, first segment.Span, stop int64, o ReadOptions) Slice {
	available := int(stop - first.Start)
	length := min(available, o.MaxBytes)
	switch {
	case available <= 0:
		return Slice{}
	case length >= first.Len():
	case o.AtLeastOne:
		length = first.Len()
	default:
		return Slice{More: true}
	}
	return Slice{Records: seg.Range(first.Start, length), More: length < available}
}

// holdSegment returns the segment that covers offset, for the caller to release, and the log's end. At that end it
// returns no segment. Each segment ends where the next begins.
func (l *Log) holdSegment(offset int64) (*segment.Segment, int64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch bounds := l.bounds(); {
	case l.readErr != nil:
		return nil, 0, l.readErr
	case offset < bounds.Start || offset > bounds.End:
		return nil, 0, errcode.New(kerr.OffsetOutOfRange,
			"offset %d is outside %s, which runs from %d to %d", offset, l.name, bounds.Start, bounds.End)
	case offset == bounds.End:
		return nil, l.end, nil
	}
	seg := l.segments[l.segmentAt(offset)]
	seg.Hold()
	return seg, l.end, nil
}

// holdSince returns the segments that have a timestamp at or after the given one, for the caller to release.
func (l *Log) holdSince(timestamp int64) (held []*segment.Segment, start int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.readErr != nil {
		return nil, 0, l.readErr
	}
	for _, seg := range l.segments {
		if seg.Summary().MaxTimestamp >= timestamp {
			seg.Hold()
			held = append(held, seg)
		}
	}
	return held, l.start, nil
}

func release(segments []*segment.Segment) {
	for _, seg := range segments {
		seg.Release()
	}
}

// segmentAt returns the index of the last segment that starts at or below offset.
func (l *Log) segmentAt(offset int64) int {
	return sort.Search(len(l.segments), func(i int) bool { return l.segments[i].Base() > offset }) - 1
}

// Batches yields the batches from the one that holds an offset to the log's end, each checked for damage and
// valid until the next. An error is the last thing that it yields.
func (l *Log) Batches(from int64) iter.Seq2[batch.Batch, error] {
	return func(yield func(batch.Batch, error) bool) {
		cuts := l.cuts.Load()
		for offset, more := from, true; more; {
			seg, _, err := l.holdSegment(offset)
			if err != nil {
				yield(nil, err)
			}
			if seg == nil {
				return
			}
			offset, more = l.yieldSegment(seg, offset, cuts, yield)
		}
	}
}

// yieldSegment releases seg, and returns the offset to go on from.
func (l *Log) yieldSegment(seg *segment.Segment, offset, cuts int64, yield func(batch.Batch, error) bool) (next int64, more bool) {
	defer seg.Release()
	next = seg.Summary().End
	for b, err := range seg.Batches(offset, l.EpochAt) {
		if err != nil || l.cuts.Load() != cuts {
			yield(nil, l.readFailedSince(cuts, err))
			return 0, false
		}
		next = max(next, b.LastOffset()+1) // the segment may have grown
		if !yield(b, nil) {
			return 0, false
		}
	}
	return next, true
}

// Segment describes one file of a log, which holds offsets in [Base, End).
type Segment struct{ Base, End, Bytes int64 }

// Segments lists the log's files, the oldest first.
func (l *Log) Segments() []Segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := make([]Segment, len(l.segments))
	for i, seg := range l.segments {
		s := seg.Summary()
		all[i] = Segment{s.Base, s.End, s.Size}
	}
	return all
}
