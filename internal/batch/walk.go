package batch

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

// Record is one record of a batch. Key and Value are nil for null, and valid only during the callback.
type Record struct {
	Offset, Timestamp int64
	Key, Value        []byte
}

// Walk shows each record of a stored batch to visit, until that returns false. A compressed batch occupies one of
// the process's few inflaters meanwhile, so visit must not wait, nor walk or admit another batch.
func (b Batch) Walk(visit func(Record) bool) error {
	var spill []byte
	return b.walk(func(c *cursor) (Record, error) {
		length, err := c.recordLength()
		if err != nil {
			return Record{}, err
		}
		body := cursor{chunk: c.gather(int(length), &spill)}
		if c.err != nil {
			return Record{}, c.failure()
		}
		var o outline
		if err := body.recordBody(length, &o); err != nil {
			return Record{}, err
		}
		return Record{b.offsetOf(&o), b.timestampOf(&o), o.key.of(body.chunk), o.value.of(body.chunk)}, nil
	}, visit)
}

// WalkTimes is Walk for offsets and timestamps alone. It never holds a whole record.
func (b Batch) WalkTimes(visit func(offset, timestamp int64) bool) error {
	return b.walk(func(c *cursor) (Record, error) {
		var o outline
		err := c.record(&o)
		return Record{Offset: b.offsetOf(&o), Timestamp: b.timestampOf(&o)}, err
	}, func(r Record) bool { return visit(r.Offset, r.Timestamp) })
}

func (b Batch) walk(read func(*cursor) (Record, error), visit func(Record) bool) error {
	if !b.whole() {
		return errcode.New(kerr.CorruptMessage, "%d bytes are not a whole record batch", len(b))
	}
	var visited int32 // survives a fresh start in another lane
	return b.scan(math.MaxInt64, func(c cursor) error {
		for i := range b.RecordCount() {
			record, err := read(&c)
			if err != nil {
				return err
			}
			if i < visited {
				continue
			}
			visited++
			if !visit(record) {
				break
			}
		}
		return nil
	})
}

func (b Batch) offsetOf(o *outline) int64 { return b.BaseOffset() + int64(o.offsetDelta) }

func (b Batch) timestampOf(o *outline) int64 {
	if b.LogAppendTime() {
		return b.MaxTimestamp()
	}
	return b.BaseTimestamp() + o.timestampDelta
}
