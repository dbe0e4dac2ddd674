package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/pierrec/lz4/v4"
)

// lz4Decoder reads the part of the LZ4 frame format that Kafka's Java consumer can: one frame of independent blocks.
// The library's frame reader accepts more, and takes 8 MiB for a frame that merely declares the largest block size,
// as franz-go's all do.
//
//	magic, flags, block size, [int64 content size], header checksum
//	(length, block, [checksum])..., a length of 0, [content checksum]
type lz4Decoder struct {
	rest     []byte
	flags    byte
	maxBlock int
	ended    bool
}

const (
	lz4Magic = "\x04\x22\x4d\x18"

	lz4ContentChecksum = 0x04
	lz4ContentSize     = 0x08
	lz4BlockChecksums  = 0x10
	lz4Required        = 0x60 // version 1, independent blocks

	lz4Stored = 1 << 31 // in a block's length: it is not compressed
)

func (d *lz4Decoder) open(_ *inflater, compressed []byte) error {
	*d = lz4Decoder{rest: compressed}
	start, err := take(&d.rest, 6)
	if err != nil {
		return err
	}
	d.flags = start[4]
	switch blockSize := start[5]; {
	case string(start[:4]) != lz4Magic:
		return errors.New("not an LZ4 frame")
	case d.flags&^(lz4ContentChecksum|lz4ContentSize|lz4BlockChecksums) != lz4Required:
		return fmt.Errorf("frame flags %#02x: Kafka needs version 1, independent blocks and no dictionary", d.flags)
	case blockSize&^0x30 != 0x40:
		return fmt.Errorf("unknown block size %#02x", blockSize)
	default:
		d.maxBlock = 1 << (8 + 2*(blockSize>>4))
	}
	if d.flags&lz4ContentSize != 0 {
		if _, err := take(&d.rest, 8); err != nil {
			return err
		}
	}
	descriptor := compressed[len(lz4Magic) : len(compressed)-len(d.rest)]
	sum, err := take(&d.rest, 1)
	if err == nil && sum[0] != byte(xxh32(descriptor)>>8) {
		return errors.New("the frame's header fails its checksum")
	}
	return err
}

func (d *lz4Decoder) next(in *inflater) ([]byte, error) {
	if d.ended {
		return nil, io.EOF
	}
	length, err := d.uint32()
	if err != nil {
		return nil, err
	}
	size := length &^ lz4Stored
	if size == 0 {
		return nil, d.end()
	}
	if int(size) > d.maxBlock {
		return nil, fmt.Errorf("a block of %d bytes in a frame that allows %d", size, d.maxBlock)
	}
	block, err := take(&d.rest, size)
	if err != nil {
		return nil, err
	}
	if d.flags&lz4BlockChecksums != 0 {
		if sum, err := d.uint32(); err != nil || sum != xxh32(block) {
			return nil, errors.New("a block fails its checksum")
		}
	}
	if length&lz4Stored != 0 {
		return block, nil
	}
	chunk := in.room(int(min(int64(d.maxBlock), in.lane.maxBytes)))
	n, err := lz4.UncompressBlock(block, chunk)
	if err != nil && len(chunk) < d.maxBlock {
		return nil, errOutgrown // or it is corrupt: the library has one error for both
	}
	return chunk[:n], err
}

// Like Kafka, end neither verifies the content checksum nor looks beyond it.
func (d *lz4Decoder) end() error {
	d.ended = true
	if d.flags&lz4ContentChecksum != 0 {
		if _, err := d.uint32(); err != nil {
			return err
		}
	}
	return io.EOF
}

func (d *lz4Decoder) uint32() (uint32, error) {
	b, err := take(&d.rest, 4)
	if err != nil {
		return 0, err
	}
	return binary.LittleEndian.Uint32(b), nil
}

// xxh32 is the frame format's checksum, XXH32 with seed 0, which the library does not export.
func xxh32(b []byte) uint32 {
	var p1, p2, p3, p4, p5 uint32 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	rotate, word := bits.RotateLeft32, binary.LittleEndian.Uint32
	h, size := p5, uint32(len(b))
	if len(b) >= 16 {
		v := [4]uint32{p1 + p2, p2, 0, -p1}
		for ; len(b) >= 16; b = b[16:] {
			for i := range v {
				v[i] = rotate(v[i]+word(b[4*i:])*p2, 13) * p1
			}
		}
		h = rotate(v[0], 1) + rotate(v[1], 7) + rotate(v[2], 12) + rotate(v[3], 18)
	}
	h += size
	for ; len(b) >= 4; b = b[4:] {
		h = rotate(h+word(b)*p3, 17) * p4
	}
	for _, c := range b {
		h = rotate(h+uint32(c)*p5, 11) * p1
	}
	h = (h ^ h>>15) * p2
	h = (h ^ h>>13) * p3
	return h ^ h>>16
}
