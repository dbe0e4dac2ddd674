package batch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
)

// Java's xerial framing is this magic, two int32 versions, then blocks that each follow an int32 length.
// librdkafka and franz-go send one bare block.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = len(xerialMagic) + len(xerialVersions)
	xerialVersions   = "\x00\x00\x00\x01\x00\x00\x00\x01" // its own, and the oldest that can read it
	xerialBlockSize  = 32 << 10
)

type snappyDecoder struct {
	rest   []byte
	framed bool
}

func (d *snappyDecoder) open(_ *inflater, compressed []byte) error {
	if len(compressed) == 0 {
		return io.ErrUnexpectedEOF
	}
	d.rest = compressed
	d.framed = len(compressed) >= xerialHeaderSize && bytes.HasPrefix(compressed, []byte(xerialMagic))
	if d.framed {
		d.rest = compressed[xerialHeaderSize:]
	}
	return nil
}

func (d *snappyDecoder) next(in *inflater) ([]byte, error) {
	block, err := d.nextBlock()
	if err != nil {
		return nil, err
	}
	size, err := snappy.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	// A block must be inflated whole, so its claim is tested first. At best, 3 bytes stand for 64.
	if int64(size)*3 > int64(len(block))*64 {
		return nil, fmt.Errorf("a block of %d bytes cannot hold the %d that it declares", len(block), size)
	}
	if err := in.expect(in.inflated + int64(size)); err != nil {
		return nil, err
	}
	// The faster Decode also takes S2's extensions, which no consumer but Go's could read.
	return snappy.DecodeStrict(in.room(size), block)
}

func (d *snappyDecoder) nextBlock() (block []byte, err error) {
	switch {
	case len(d.rest) == 0:
		return nil, io.EOF
	case !d.framed:
		block, d.rest = d.rest, nil
		return block, nil
	}
	length, err := take(&d.rest, 4)
	if err != nil {
		return nil, err
	}
	return take(&d.rest, binary.BigEndian.Uint32(length))
}

// snappyEncoder writes the xerial framing.
type snappyEncoder struct {
	out     io.Writer
	pending []byte // the header, until it leaves with the first block
	block   []byte
}

func (e *snappyEncoder) Reset(out io.Writer) {
	e.out, e.pending = out, append(e.pending[:0], xerialMagic+xerialVersions...)
}

func (e *snappyEncoder) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, xerialBlockSize) {
		e.block = s2.EncodeSnappy(e.block[:cap(e.block)], part)
		e.pending = append(binary.BigEndian.AppendUint32(e.pending, uint32(len(e.block))), e.block...)
		if err := e.flush(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (e *snappyEncoder) Close() error { return e.flush() }

func (e *snappyEncoder) flush() error {
	_, err := e.out.Write(e.pending)
	e.pending = e.pending[:0]
	return err
}

// take cuts n bytes off the front of data.
func take(data *[]byte, n uint32) ([]byte, error) {
	if int64(n) > int64(len(*data)) {
		return nil, io.ErrUnexpectedEOF
	}
	front := (*data)[:n]
	*data = (*data)[n:]
	return front, nil
}
