package batch

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/bits"
)

// Producer identifies an idempotent producer, and the sequence number of its batch's first record.
type Producer struct {
	ID       int64
	Epoch    int16
	Sequence int32
}

// Builder collects records into a batch. The zero value builds an uncompressed one with no producer.
type Builder struct {
	Codec    Codec
	Producer *Producer

	records       []byte
	count         int32
	baseTimestamp int64
	maxTimestamp  int64
}

// Add copies in a record. A nil key or value is null.
func (b *Builder) Add(timestampMs int64, key, value []byte, headers ...Header) {
	if b.count == 0 {
		b.baseTimestamp, b.maxTimestamp = timestampMs, timestampMs
	}
	b.maxTimestamp = max(b.maxTimestamp, timestampMs)

	const attributes = 0 // one byte
	timestampDelta, offsetDelta := timestampMs-b.baseTimestamp, int64(b.count)
	length := 1 + varintSize(timestampDelta) + varintSize(offsetDelta) + fieldSize(key) + fieldSize(value) + varintSize(int64(len(headers)))
	for _, h := range headers {
		length += fieldSize(h.Key) + fieldSize(h.Value)
	}

	r := binary.AppendVarint(b.records, int64(length))
	r = append(r, attributes)
	r = binary.AppendVarint(r, timestampDelta)
	r = binary.AppendVarint(r, offsetDelta)
	r = appendField(r, key)
	r = appendField(r, value)
	r = binary.AppendVarint(r, int64(len(headers)))
	for _, h := range headers {
		r = appendField(appendField(r, h.Key), h.Value)
	}
	b.records = r
	b.count++
}

// Len is the size of the batch so far, with its header and before compression.
func (b *Builder) Len() int { return HeaderSize + len(b.records) }

// Build returns the records as a new batch at offset 0, and empties the builder for the next.
func (b *Builder) Build() Batch {
	producer := Producer{ID: -1, Epoch: -1, Sequence: -1}
	if b.Producer != nil {
		producer = *b.Producer
	}
	return b.build(producer, 0)
}

// BuildTransactional is Build for what a coordinator writes within a producer's transaction. Its sequence is always 0.
func (b *Builder) BuildTransactional(producerID int64, epoch int16) Batch {
	return b.build(Producer{ID: producerID, Epoch: epoch}, flagTransactional)
}

func (b *Builder) build(producer Producer, flags byte) Batch {
	out := bytes.NewBuffer(make([]byte, HeaderSize, b.Len()))
	check(b.Codec.atDefaultLevel().compress(out, func(w io.Writer) error {
		_, err := w.Write(b.records)
		return err
	}))
	built := Batch(out.Bytes())
	built.SetLeaderEpoch(-1)
	built[atMagic] = currentMagic
	built[atFlags] = byte(b.Codec) | flags
	built.putInt32(atLastOffsetDelta, b.count-1)
	built.putInt64(atBaseTimestamp, b.baseTimestamp)
	built.putInt64(atMaxTimestamp, b.maxTimestamp)
	built.putInt64(atProducerID, producer.ID)
	binary.BigEndian.PutUint16(built[atProducerEpoch:], uint16(producer.Epoch))
	built.putInt32(atBaseSequence, producer.Sequence)
	built.finish(b.count)

	b.records, b.count = b.records[:0], 0
	return built
}

func appendField(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

// Null's length, -1, takes one byte just as 0 does.
func fieldSize(field []byte) int { return varintSize(int64(len(field))) + len(field) }

func varintSize(v int64) int {
	zigzag := uint64(v<<1) ^ uint64(v>>63)
	return (bits.Len64(zigzag|1) + 6) / 7
}
