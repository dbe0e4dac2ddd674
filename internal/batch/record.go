package batch

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

// outline is what a record says apart from its bytes.
type outline struct {
	timestampDelta int64
	offsetDelta    int32
	key, value     span
}

// span places a byte string, which is null if size is negative.
type span struct{ at, size int32 }

func (s span) of(record []byte) []byte {
	if s.size < 0 {
		return nil
	}
	return record[s.at:][:s.size:s.size]
}

// record reads one record, of any size and across any number of chunks, into o.
func (c *cursor) record(o *outline) error {
	if size := o.skim(c.chunk[c.at:]); size > 0 && !c.tooLong(size) {
		c.at += size
		return nil
	}
	length, err := c.recordLength()
	if err != nil {
		return err
	}
	return c.recordBody(length, o)
}

// wholeRecord is record for a caller that wants the bytes too. It returns those in which o's positions count.
func (c *cursor) wholeRecord(o *outline, spill *[]byte) ([]byte, error) {
	rest := c.chunk[c.at:]
	if size := o.skim(rest); size > 0 {
		c.at += size
		return rest, nil
	}
	length, err := c.recordLength()
	if err != nil {
		return nil, err
	}
	body := c.gather(int(length), spill)
	if c.err != nil {
		return nil, c.failure()
	}
	return body, (&cursor{chunk: body}).recordBody(length, o)
}

func (c *cursor) tooLong(size int) bool { return c.maxRecordBytes > 0 && size > c.maxRecordBytes }

func (c *cursor) recordLength() (int32, error) {
	length := c.varint()
	switch {
	case errors.Is(c.err, errLongVarint) && c.source == nil:
		// Kafka expects this only of compressed records, and otherwise has no better code.
		return 0, errcode.New(kerr.UnknownServerError, "cannot read a record's length: %w", c.err)
	case c.err != nil:
		return 0, c.failure()
	case length < 0:
		return 0, invalid("a record declares the negative length %d", length)
	case c.tooLong(int(length)):
		return 0, invalid("a compressed record of %d bytes is above max.decompressed.message.bytes, %d", length, c.maxRecordBytes)
	case c.source != nil:
		return length, c.source.expect(c.position() + int64(length))
	}
	return length, nil
}

func (c *cursor) recordBody(length int32, o *outline) error {
	start := c.position()
	field := func() span {
		size := c.varint()
		at := int32(c.position() - start)
		c.skip(int(size))
		return span{at, size}
	}
	c.skip(1) // attributes, of which none is defined
	o.timestampDelta = c.varlong()
	o.offsetDelta = c.varint()
	o.key = field()
	o.value = field()
	headers := c.varint()
	if headers < 0 {
		return invalid("a record declares %d headers", headers)
	}
	for ; headers > 0 && c.err == nil; headers-- {
		if key := field(); key.size < 0 {
			return invalid("a record has a header whose key is null")
		}
		field()
	}
	if c.err != nil {
		return c.failure()
	}
	if read := c.position() - start; read != int64(length) {
		return invalid("a record declares %d bytes, and its fields take %d", length, read)
	}
	return nil
}

// end checks that nothing follows the last record. That also makes a codec verify its checksum.
func (c *cursor) end() error {
	if c.more() {
		return invalid("bytes follow the last record that the batch declares")
	}
	return c.err
}

func (c *cursor) failure() error {
	if errors.Is(c.err, errCutShort) || errors.Is(c.err, errLongVarint) {
		return invalid("malformed record: %w", c.err)
	}
	return c.err
}
