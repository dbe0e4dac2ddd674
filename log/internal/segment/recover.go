package segment

import (
	"math"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/buffer"
	"github.com/klamm/klamm/log/internal/index"
)

// Unindexed returns a segment whose .log file exists, as empty until Recover has read it. Its index files are replaced.
func Unindexed(home *Home, base, openSince int64) *Segment {
	s := openEmpty(home, base, openSince, "")
	s.indexes = s.newIndexes(index.Blank)
	return s
}

// Recover takes in the batches that the file, of the given size, holds beyond the segment's end. Only one that lies
// below gapsBelow may follow a gap in the offsets, and accept must pass what Headers would yield. It stops with a
// *Damage at the first that is not right. It writes nothing.
func (s *Segment) Recover(size, gapsBelow, nowMs int64, accept func(header batch.Batch) error) error {
	s.indexMu.Lock()
	defer s.indexMu.Unlock()
	if err := s.loadIndexes(); err != nil {
		return err
	}
	limits := Summary{Size: min(size, math.MaxInt32), End: s.base + math.MaxInt32 + 1}
	scan := s.scan(limits, index.Entry{Value: int32(s.summary.Size)}, longWindow)
	defer scan.close()
	scan.recovering, scan.gapsBelow, scan.from, scan.indexed = true, gapsBelow, s.summary.End, -1
	for scan.next() && scan.verify() {
		header := scan.brief()
		if header == nil {
			break
		}
		if err := accept(header); err != nil {
			scan.fail("%v", err)
			break
		}
		s.extend(scan.header(), nowMs)
	}
	return scan.err
}

// FlushIndexes moves what Recover gathered from memory to the index files.
func (s *Segment) FlushIndexes() error {
	if err := s.FlushAborts(true); err != nil {
		return err
	}
	s.indexMu.Lock()
	defer s.indexMu.Unlock()
	if s.indexes == (indexes{}) {
		return nil
	}
	return s.indexes.flush(false)
}

// Trim durably cuts off what the file holds beyond the segment's end.
func (s *Segment) Trim() error {
	if err := s.file.Truncate(s.Summary().Size); err != nil {
		return err
	}
	return s.file.Sync()
}

// Rewrite writes the bytes from position on over themselves, so that the next Sync has to carry them to the disk.
func (s *Segment) Rewrite(position int64) error {
	buf := buffer.Get(longWindow)
	defer buf.Release()
	for size := s.Summary().Size; position < size; position += longWindow {
		chunk := buf.Bytes[:min(size-position, longWindow)]
		if err := s.file.ReadAt(chunk, position); err != nil {
			return err
		}
		if err := s.file.WriteAt(chunk, position); err != nil {
			return err
		}
	}
	return nil
}
