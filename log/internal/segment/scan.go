package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/buffer"
	"github.com/klamm/klamm/log/internal/index"
)

// How much a scan reads at a time.
const (
	shortWindow = 8 << 10 // from an index entry to a batch nearby
	longWindow  = 256 << 10
)

// A batch's CRC lies here, and covers all that follows it.
const crcStart, crcEnd = 17, 21

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Damage says where a log's files stop making sense.
type Damage struct {
	File     string
	Position int64 // in the file
	Offset   int64 // the first that cannot be vouched for
	Cause    string
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d, offset %d: %s", d.File, d.Position, d.Offset, d.Cause)
}

func (s *Segment) damage(position, offset int64, format string, args ...any) error {
	return &Damage{File: s.file.Path(), Position: position, Offset: offset, Cause: fmt.Sprintf(format, args...)}
}

// readError tells bytes that are gone from a read that may work next time.
func (s *Segment) readError(position, offset int64, err error) error {
	switch {
	case errors.Is(err, io.EOF):
		return s.damage(position, offset, "the file is shorter than it was")
	case errors.Is(err, fs.ErrNotExist):
		return s.damage(position, offset, "the file is missing")
	default:
		return err
	}
}

// scanner walks a segment's batches, checking each header. Its memory does not depend on what a header claims.
// Once a method returns false or nil, err says why: it is nil only at the end.
type scanner struct {
	segment    *Segment
	size, end  int64 // the position and the offset where the batches end
	gapsBelow  int64 // a gap in the offsets before a batch that reaches this one is damage
	recovering bool  // end is only a limit
	err        error

	span     Span // of the current batch
	previous Span
	raw      [batch.HeaderSize]byte
	from     int64 // no batch from the current one on starts below this offset
	indexed  int64 // the last offset that the index gives for the first batch, or -1

	buf      *buffer.Buffer
	window   []byte
	windowAt int64
}

// scan starts at an entry of the offset index.
func (s *Segment) scan(summary Summary, start index.Entry, window int) *scanner {
	position := int64(start.Value)
	sc := &scanner{
		segment: s, size: summary.Size, end: summary.End, gapsBelow: summary.End,
		span: Span{position, position}, from: s.base, indexed: -1,
	}
	if start != index.None {
		sc.indexed = s.base + start.Key
	}
	sc.buf = buffer.Get(int(min(int64(window), max(summary.Size-position, 0))))
	return sc
}

func (sc *scanner) close() { sc.buf.Release() }

func (sc *scanner) header() batch.Batch { return sc.raw[:] }

func (sc *scanner) fail(format string, args ...any) bool {
	sc.err = sc.segment.damage(sc.span.Start, sc.from, format, args...)
	return false
}

// next moves to the next batch.
func (sc *scanner) next() bool {
	if sc.span.Len() > 0 {
		sc.from, sc.indexed = sc.header().LastOffset()+1, -1
	}
	sc.previous, sc.span = sc.span, Span{sc.span.End, sc.span.End}
	if sc.span.Start >= sc.size {
		if !sc.recovering && sc.from < sc.end {
			sc.verifySpan(sc.previous) // or its header may hide the offsets that seem to be missing
		}
		return false
	}
	if sc.size-sc.span.Start < batch.HeaderSize {
		return sc.fail("the file ends inside a batch's header")
	}
	if copy(sc.raw[:], sc.bytes(sc.span.Start, batch.HeaderSize)) == 0 {
		return false
	}
	h := sc.header()
	switch {
	case h.Magic() != 2:
		return sc.fail("a batch has magic %d", h.Magic())
	case h.Size() < batch.HeaderSize || int64(h.Size()) > sc.size-sc.span.Start:
		return sc.fail("a batch claims %d bytes, and %d are left", h.Size(), sc.size-sc.span.Start)
	case h.BaseOffset() < sc.from, h.LastOffset() < h.BaseOffset(), h.LastOffset() >= sc.end,
		h.LastOffset() >= sc.gapsBelow && h.BaseOffset() != sc.from, sc.indexed >= 0 && h.LastOffset() != sc.indexed:
		return sc.fail("a batch claims offsets %d to %d", h.BaseOffset(), h.LastOffset())
	}
	sc.span.End += int64(h.Size())
	if sc.indexed >= 0 {
		sc.from = h.BaseOffset()
	}
	return h.BaseOffset() == sc.from || sc.confirmGap()
}

// confirmGap tells a true gap before the current batch from a changed header. The CRC vouches for where the previous
// batch ends, and a batch whose base offset was raised runs into the next one.
func (sc *scanner) confirmGap() bool {
	if !sc.verifySpan(sc.previous) {
		return false
	}
	if sc.size-sc.span.End < batch.HeaderSize {
		return true
	}
	following := batch.Batch(sc.bytes(sc.span.End, batch.HeaderSize))
	if following != nil && following.BaseOffset() <= sc.header().LastOffset() {
		return sc.fail("a batch claims offsets %d to %d, and the next starts at %d",
			sc.header().BaseOffset(), sc.header().LastOffset(), following.BaseOffset())
	}
	return following != nil
}

// verifyEpoch checks the current batch's leader epoch, which its CRC leaves out.
func (sc *scanner) verifyEpoch(epochAt EpochAt) bool {
	h := sc.header()
	if epoch := epochAt(h.LastOffset()); epoch >= 0 && epoch != h.LeaderEpoch() {
		return sc.fail("a batch of leader epoch %d claims epoch %d", epoch, h.LeaderEpoch())
	}
	return true
}

// verify checks the current batch's CRC.
func (sc *scanner) verify() bool { return sc.verifySpan(sc.span) }

func (sc *scanner) verifySpan(span Span) bool {
	if span.Len() == 0 {
		return true
	}
	front := sc.bytes(span.Start, crcEnd)
	if front == nil {
		return false
	}
	want, got := binary.BigEndian.Uint32(front[crcStart:]), uint32(0)
	for at := span.Start + crcEnd; at < span.End; {
		if sc.bytes(at, 1) == nil {
			return false
		}
		chunk := sc.window[at-sc.windowAt : min(span.End-sc.windowAt, int64(len(sc.window)))]
		got = crc32.Update(got, castagnoli, chunk)
		at += int64(len(chunk))
	}
	if got != want {
		sc.span = span
		return sc.fail("a batch fails its CRC")
	}
	return true
}

// load returns the current batch, which verify has passed. It is valid until the next call.
func (sc *scanner) load() batch.Batch {
	if sc.span.Len() > len(sc.buf.Bytes) {
		sc.buf.Release()
		sc.buf, sc.window = buffer.Get(sc.span.Len()), nil
	}
	return sc.bytes(sc.span.Start, sc.span.Len())
}

// brief returns the current batch if it is a control batch, and otherwise its header.
func (sc *scanner) brief() batch.Batch {
	if sc.header().Control() {
		return sc.load()
	}
	return sc.header()
}

// bytes returns n bytes of the file, moving the window there if it lacks them.
func (sc *scanner) bytes(position int64, n int) []byte {
	if position < sc.windowAt || position+int64(n) > sc.windowAt+int64(len(sc.window)) {
		sc.window, sc.windowAt = sc.buf.Bytes[:min(int64(len(sc.buf.Bytes)), sc.size-position)], position
		if err := sc.segment.file.ReadAt(sc.window, position); err != nil {
			sc.err = sc.segment.readError(position, sc.from, err)
			return nil
		}
	}
	return sc.window[position-sc.windowAt:][:n:n]
}
