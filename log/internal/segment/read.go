package segment

import (
	"iter"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/log/internal/index"
)

// Span is where a batch lies in the file.
type Span struct{ Start, End int64 }

// Len returns the number of bytes.
func (s Span) Len() int { return int(s.End - s.Start) }

// Find returns the batch that holds offset, or else the first after it. If there is none, the span is empty and lies
// at the segment's end.
func (s *Segment) Find(offset int64) (Span, error) {
	s.mu.Lock()
	span, known := Span{s.summary.Size, s.summary.Size}, true
	if offset < s.summary.End {
		span, known = s.recent.find(offset-s.base, s.summary.Size)
	}
	s.mu.Unlock()
	if known {
		return span, nil
	}
	scan, err := s.scanNear(offset, shortWindow)
	if err != nil {
		return Span{}, err
	}
	defer scan.close()
	for scan.next() {
		if scan.header().LastOffset() >= offset {
			break
		}
	}
	return scan.span, scan.err
}

// EndBefore returns the offset after the last batch that lies wholly before a position. There must be one.
func (s *Segment) EndBefore(position int64) (int64, error) {
	entry, err := s.lookUp(func(x indexes) (index.Entry, error) { return x.offsets.FloorOfValue(position) })
	if err != nil {
		return 0, err
	}
	scan := s.scan(s.Summary(), entry, shortWindow)
	defer scan.close()
	for scan.next() {
		if scan.span.End > position {
			break
		}
	}
	return scan.from, scan.err
}

// scanNear starts a scan at or shortly before the batch that holds offset.
func (s *Segment) scanNear(offset int64, window int) (*scanner, error) {
	entry, err := s.floor(index.Offsets, offset-s.base)
	if err != nil {
		return nil, err
	}
	return s.scan(s.Summary(), entry, window), nil
}

// EpochAt says which leader epoch wrote an offset. It is negative where it does not know.
type EpochAt func(offset int64) int32

// Batches yields the batches that end at or after offset, checked as by Verify. Each is valid until the next.
func (s *Segment) Batches(offset int64, epochAt EpochAt) iter.Seq2[batch.Batch, error] {
	return s.batches(offset, epochAt, func(header batch.Batch) bool { return header.LastOffset() >= offset })
}

// Verify checks the batches from the one that holds offset up to a position: their headers, their CRCs, and their
// leader epochs, which no CRC covers.
func (s *Segment) Verify(offset, position int64, epochAt EpochAt) error {
	scan, err := s.scanNear(offset, longWindow)
	if err != nil {
		return err
	}
	defer scan.close()
	for more := true; more && scan.span.End < position; {
		more = scan.next() && scan.verify() && scan.verifyEpoch(epochAt)
	}
	return scan.err
}

// Headers yields the header of every batch, and all of a control batch, with its CRC checked. Each is valid until the
// next.
func (s *Segment) Headers() iter.Seq2[batch.Batch, error] {
	return func(yield func(batch.Batch, error) bool) {
		scan := s.scan(s.Summary(), index.None, longWindow)
		defer scan.close()
		for scan.next() && scan.verify() {
			header := scan.brief()
			if header == nil {
				break
			}
			if !yield(header, nil) {
				return
			}
		}
		if scan.err != nil {
			yield(nil, scan.err)
		}
	}
}

// BatchesSince is Batches for those that have a record at or after timestamp.
func (s *Segment) BatchesSince(timestamp int64, epochAt EpochAt) iter.Seq2[batch.Batch, error] {
	entry, err := s.floor(index.Times, timestamp)
	if err != nil {
		return func(yield func(batch.Batch, error) bool) { yield(nil, err) }
	}
	wanted := func(header batch.Batch) bool { return header.MaxTimestamp() >= timestamp }
	return s.batches(s.base+int64(entry.Value), epochAt, wanted)
}

func (s *Segment) batches(near int64, epochAt EpochAt, wanted func(header batch.Batch) bool) iter.Seq2[batch.Batch, error] {
	return func(yield func(batch.Batch, error) bool) {
		scan, err := s.scanNear(near, longWindow)
		if err != nil {
			yield(nil, err)
			return
		}
		defer scan.close()
		for scan.next() && scan.verify() && scan.verifyEpoch(epochAt) {
			if !wanted(scan.header()) {
				continue
			}
			b := scan.load()
			if b == nil {
				break
			}
			if !yield(b, nil) {
				return
			}
		}
		if scan.err != nil {
			yield(nil, scan.err)
		}
	}
}
