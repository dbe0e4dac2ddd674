package batch

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/zstd"
)

// zstdDecoder inflates a batch in one piece in the first lane, which needs no history and no copy.
//
// In the others it streams, which takes as much memory as the window that a frame declares. That says little about
// need: Java declares 2 MiB for the smallest batch, and 128 MiB at its highest level. So the library is shown a header
// that declares no more than the lane's window. Only a frame that really refers further back then fails.
type zstdDecoder struct {
	reader   *zstd.Decoder
	input    zstdInput
	narrowed bool
}

// A frame begins: magic, flags, window size unless it is a single segment, whose window is its content.
const (
	zstdAtFlags       = 4
	zstdAtWindow      = 5
	zstdSingleSegment = 0x20
	zstdMinWindowLog  = 10
	zstdMaxWindow     = 128 * mib // consumers refuse more
)

func (d *zstdDecoder) open(in *inflater, compressed []byte) error {
	window := uint64(1) << in.lane.windowLog
	if d.reader == nil {
		d.reader = must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(window), zstd.WithDecodeAllCapLimit(true)))
	}
	var frame zstd.Header
	if err := frame.Decode(compressed); err != nil && len(compressed) > 0 { // no frame at all is an empty stream
		return err
	}
	if err := in.expect(int64(min(frame.FrameContentSize, math.MaxInt64))); err != nil {
		return err
	}
	declared, afterWindow := frame.WindowSize, zstdAtWindow+1
	if frame.SingleSegment {
		declared, afterWindow = frame.FrameContentSize, zstdAtWindow
	}
	if declared > zstdMaxWindow {
		return fmt.Errorf("the frame declares a window of %d bytes, and consumers allow %d", declared, zstdMaxWindow)
	}

	if d.input = (zstdInput{rest: compressed}); in.lane.whole {
		return nil
	}
	if d.narrowed = declared > window; d.narrowed {
		d.input.front = append(d.input.space[:0], compressed[:zstdAtFlags]...)
		d.input.front = append(d.input.front,
			compressed[zstdAtFlags]&^zstdSingleSegment, byte(in.lane.windowLog-zstdMinWindowLog)<<3)
		d.input.rest = compressed[afterWindow:]
	}
	return d.reader.Reset(&d.input)
}

func (d *zstdDecoder) whole(in *inflater) ([]byte, error) {
	compressed := d.input.rest
	if d.input.rest = nil; len(compressed) == 0 {
		return nil, io.EOF
	}
	records, err := d.reader.DecodeAll(compressed, in.room(int(in.lane.maxBytes))[:0])
	if err != nil {
		return nil, errOutgrown // or it is corrupt, which the next lane tells apart
	}
	return records, nil
}

func (d *zstdDecoder) next(in *inflater) ([]byte, error) {
	if in.lane.whole {
		return d.whole(in)
	}
	chunk, err := in.readChunk(d.reader)
	if err == nil || errors.Is(err, io.EOF) {
		return chunk, err
	}
	// The window may be to blame: in a frame after the first, or once more than a window has been inflated.
	window := int64(1) << in.lane.windowLog
	tooWide := errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded)
	switch {
	case !tooWide && !d.narrowed:
		return nil, err
	case window >= in.lane.maxBytes:
		return nil, errOutgrown
	}
	return nil, fmt.Errorf("corrupt, or needs a window above the limit of %d bytes: %w", window, err)
}

// zstdInput reads a replacement for the front of a frame, then the rest.
type zstdInput struct {
	front, rest []byte
	space       [zstdAtWindow + 1]byte
}

func (z *zstdInput) Read(p []byte) (int, error) {
	from := &z.front
	if len(z.front) == 0 {
		from = &z.rest
	}
	if len(*from) == 0 {
		return 0, io.EOF
	}
	n := copy(p, *from)
	*from = (*from)[n:]
	return n, nil
}
