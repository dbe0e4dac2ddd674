package batch

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

// DefaultMaxInflatedBytes applies where Rules.MaxInflatedBytes is 0.
const DefaultMaxInflatedBytes = 128 * mib

// Rules is what the topic, the broker and the request's version demand of a batch.
type Rules struct {
	MaxBytes         int   // of the batch as sent: max.message.bytes
	MaxInflatedBytes int64 // of its records, if they are compressed
	MaxRecordBytes   int   // of each record, if they are compressed: max.decompressed.message.bytes; 0 for no bound
	RequireKeys      bool  // the topic is compacted
	LogAppendTime    bool  // the broker's time replaces the producer's
	AllowZstd        bool  // Produce v7 or later

	// How many milliseconds a record's timestamp may lie before or after now; math.MaxInt64 for no bound.
	TimestampBeforeMax, TimestampAfterMax int64

	Recompress *Compression // compression.type; nil keeps the producer's
}

// Admit checks the records field of a Produce request, and returns the one batch in it, ready for the log: its max
// timestamp, timestamp type and CRC are corrected in place. Refused data is left untouched.
//
// Checks run in Kafka's order and fail with Kafka's codes. A compressed batch may have to wait for an inflater.
func Admit(data []byte, rules Rules, nowMs int64) (Batch, error) {
	b, err := onlyBatch(data, rules.AllowZstd)
	if err != nil {
		return nil, err
	}
	if err := b.checkIntact(rules.MaxBytes); err != nil {
		return nil, err
	}
	if err := b.checkHeader(); err != nil {
		return nil, err
	}
	maxTimestamp, err := b.checkRecords(rules, nowMs)
	if err != nil {
		return nil, err
	}

	flags := b[atFlags] &^ flagLogAppendTime
	if rules.LogAppendTime {
		flags, maxTimestamp = flags|flagLogAppendTime, nowMs
	}
	if flags != b[atFlags] || maxTimestamp != b.MaxTimestamp() {
		b[atFlags] = flags
		b.putInt64(atMaxTimestamp, maxTimestamp)
		b.seal()
	}
	return b, nil
}

// onlyBatch finds the batch in data. Like Kafka it drops a fragment of a second one without complaint.
func onlyBatch(data []byte, allowZstd bool) (Batch, error) {
	b, err := firstBatch(data)
	switch {
	case err != nil:
		return nil, err
	case b == nil:
		return nil, invalid("Produce requests must have at least one record batch per partition")
	case b.Magic() != currentMagic:
		return nil, invalid("Produce requests are only allowed to contain record batches with magic version 2")
	case b.Codec() == Zstd && !allowZstd:
		return nil, errcode.New(kerr.UnsupportedCompressionType,
			"Produce requests below version 7 are not allowed to use ZStandard compression")
	}
	second, err := firstBatch(data[len(b):])
	if second != nil {
		return nil, invalid("Produce requests are only allowed to contain exactly one record batch per partition")
	}
	return b, err
}

// firstBatch returns the front of data if that is whole in any message format, and so perhaps shorter than HeaderSize.
func firstBatch(data Batch) (Batch, error) {
	const minLength = 14 // an empty message of format 0
	if len(data) < atLeaderEpoch {
		return nil, nil
	}
	length := int(data.int32(atLength))
	switch {
	case length < minLength:
		return nil, corrupt("Record size %d is less than the minimum record overhead (%d)", length, minLength)
	case len(data) > atMagic && (data.Magic() < 0 || data.Magic() > currentMagic):
		return nil, corrupt("Invalid magic found in record: %d", data.Magic())
	case length > len(data)-atLeaderEpoch:
		return nil, nil
	}
	return data[:data.Size():data.Size()], nil
}

func (b Batch) checkIntact(maxBytes int) error {
	switch {
	case b.BaseOffset() != 0:
		return invalid("The baseOffset of the record batch should be 0, but it is %d", b.BaseOffset())
	case len(b) > maxBytes:
		return errcode.New(kerr.MessageTooLarge,
			"The record batch size is %d bytes which exceeds the maximum configured value of %d (max.message.bytes)", len(b), maxBytes)
	case len(b) < HeaderSize:
		return corrupt("Record batch is corrupt (the size %d is smaller than the minimum allowed overhead %d)", len(b), HeaderSize)
	case !b.ValidCRC():
		return corrupt("Record is corrupt (stored crc = %d, computed crc = %d)", binary.BigEndian.Uint32(b[atCRC:]), b.checksum())
	}
	return b.Codec().known()
}

func (b Batch) checkHeader() error {
	switch count, last := b.RecordCount(), b.LastOffset(); {
	case last < 0:
		return invalid("Batch has an invalid offset range: [0, %d]", last)
	case count <= 0:
		return invalid("Invalid reported count for record batch: %d", count)
	case int64(count) != last+1:
		return invalid("Inconsistent batch offset range [0, %d] and count of records %d", last, count)
	case b.Control():
		return invalid("Clients are not allowed to write control records")
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return invalid("Invalid sequence number %d in record batch with producerId %d", b.BaseSequence(), b.ProducerID())
	}
	return nil
}

func invalid(format string, args ...any) error {
	return errcode.New(kerr.InvalidRecord, format, args...)
}
func corrupt(format string, args ...any) error {
	return errcode.New(kerr.CorruptMessage, format, args...)
}
