package batch

import (
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Record is one record of a batch. Key and Value are nil for null, and valid only during the callback.
type Record struct {
	Offset, Timestamp int64
	Key, Value        []byte

	headers []byte // as encoded, with their count
}

// Header is one of a record's. A nil value is null.
type Header struct{ Key, Value []byte }

// Headers yields the record's headers, in order.
func (r Record) Headers(yield func(Header) bool) {
	reader := kbin.Reader{Src: r.headers}
	for count := reader.Varint(); count > 0 && yield(Header{reader.VarintBytes(), reader.VarintBytes()}); {
		count--
	}
}

// Walk shows each record of a stored batch to visit, until that returns false. A compressed batch occupies one of
// the process's few inflaters meanwhile, so visit must not wait, nor walk or admit another batch.
func (b Batch) Walk(visit func(Record) bool) error {
	return b.walk(true, func(o outline, record []byte) bool {
		return visit(Record{b.offsetOf(&o), b.timestampOf(&o), o.key.of(record), o.value.of(record), record[o.value.at+max(o.value.size, 0):]})
	})
}

// WalkTimes is Walk for offsets and timestamps alone. It never holds a whole record.
func (b Batch) WalkTimes(visit func(offset, timestamp int64) bool) error {
	return b.walk(false, func(o outline, _ []byte) bool { return visit(b.offsetOf(&o), b.timestampOf(&o)) })
}

func (b Batch) walk(withBytes bool, visit func(o outline, record []byte) bool) error {
	if !b.whole() {
		return corrupt("%d bytes are not a whole record batch", len(b))
	}
	var visited int32 // survives a fresh start in another lane
	return b.scan(math.MaxInt64, func(c cursor) (err error) {
		var o outline
		var record, spill []byte
		for i := range b.RecordCount() {
			if withBytes {
				record, err = c.wholeRecord(&o, &spill)
			} else {
				err = c.record(&o)
			}
			if err != nil {
				return err
			}
			if i < visited {
				continue
			}
			visited++
			if !visit(o, record) {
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
