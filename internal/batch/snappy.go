package batch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/snappy"
)

// Java's xerial framing is this magic, two int32 versions, then blocks that each follow an int32 length.
// librdkafka and franz-go send one bare block.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = len(xerialMagic) + 8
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

// take cuts n bytes off the front of data.
func take(data *[]byte, n uint32) ([]byte, error) {
	if int64(n) > int64(len(*data)) {
		return nil, io.ErrUnexpectedEOF
	}
	front := (*data)[:n]
	*data = (*data)[n:]
	return front, nil
}
