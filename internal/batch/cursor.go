package batch

import (
	"errors"
	"io"
)

var (
	errCutShort   = errors.New("the batch ends before the record does")
	errLongVarint = errors.New("a varint is too long")
)

// cursor reads a batch's records, which come as one chunk or, from an inflater, as many. After its first failure
// it reads zeros, so callers check err once per record.
type cursor struct {
	chunk  []byte
	at     int   // in chunk
	before int64 // bytes in earlier chunks
	source *inflater
	err    error

	maxRecordBytes int // 0 for no bound
}

func (c *cursor) position() int64 { return c.before + int64(c.at) }

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.chunk, c.at = nil, 0
}

// more reports whether a byte is left to read, and moves to the next chunk if need be.
func (c *cursor) more() bool {
	for c.at == len(c.chunk) {
		if c.source == nil || c.err != nil {
			return false
		}
		next, err := c.source.next()
		if errors.Is(err, io.EOF) {
			return false
		}
		c.before += int64(len(c.chunk))
		c.chunk, c.at = next, 0
		if err != nil {
			c.fail(err)
		}
	}
	return true
}

func (c *cursor) need() bool {
	if !c.more() {
		c.fail(errCutShort)
	}
	return c.err == nil
}

const (
	maxVarintBytes  = 5
	maxVarlongBytes = 10
)

// Like Kafka, both drop the bits of the last byte that do not fit.
func (c *cursor) varint() int32 {
	v := uint32(c.unsigned(maxVarintBytes))
	return int32(v>>1) ^ -int32(v&1)
}

func (c *cursor) varlong() int64 {
	v := c.unsigned(maxVarlongBytes)
	return int64(v>>1) ^ -int64(v&1)
}

func (c *cursor) unsigned(maxBytes int) (v uint64) {
	for i := range maxBytes {
		if c.at == len(c.chunk) && !c.need() {
			return 0
		}
		b := c.chunk[c.at]
		c.at++
		v |= uint64(b&0x7f) << (7 * i)
		if b < 0x80 {
			return v
		}
	}
	c.fail(errLongVarint)
	return 0
}

// skip passes over n bytes. A negative n is the length of null.
func (c *cursor) skip(n int) {
	for n > len(c.chunk)-c.at {
		n -= len(c.chunk) - c.at
		c.at = len(c.chunk)
		if !c.need() {
			return
		}
	}
	c.at += max(n, 0)
}

// copyTo is skip that writes the bytes to w.
func (c *cursor) copyTo(w io.Writer, n int) error {
	for n > 0 && c.need() {
		part := min(n, len(c.chunk)-c.at)
		if _, err := w.Write(c.chunk[c.at:][:part]); err != nil {
			return err
		}
		c.at += part
		n -= part
	}
	return c.err
}

// gather returns the next n bytes in one piece, which is valid until the next read.
func (c *cursor) gather(n int, spill *[]byte) []byte {
	if n <= len(c.chunk)-c.at {
		c.at += n
		return c.chunk[c.at-n : c.at]
	}
	*spill = (*spill)[:0]
	for len(*spill) < n && c.need() {
		part := min(n-len(*spill), len(c.chunk)-c.at)
		*spill = append(*spill, c.chunk[c.at:c.at+part]...)
		c.at += part
	}
	return *spill
}
