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
	MaxBytes         int   // of the batch as sent, and as recompressed: max.message.bytes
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
// timestamp, timestamp type and CRC are corrected in place, or in a new batch if it is recompressed. Refused data is
// left untouched.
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
	if b.ProducerID() >= 0 && b.ProducerEpoch() < -1 {
		return nil, errcode.New(kerr.InvalidProducerEpoch, "the batch of producer %d has the epoch %d, and none is below -1", b.ProducerID(), b.ProducerEpoch())
	}
	if to := rules.Recompress; to != nil && to.Codec != b.Codec() {
		if b, err = b.recompress(*to, rules.MaxBytes); err != nil {
			return nil, err
		}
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

// CheckFraming is the first of Admit's checks, which needs no topic: data must be one batch of the current format.
func CheckFraming(data []byte, allowZstd bool) error {
	_, err := onlyBatch(data, allowZstd)
	return err
}

// onlyBatch finds the batch in data. Like Kafka it drops a fragment of a second one without complaint.
func onlyBatch(data []byte, allowZstd bool) (Batch, error) {
	b, err := firstBatch(data)
	switch {
	case err != nil:
		return nil, err
	case b == nil:
		return nil, invalid("the partition's data holds no whole batch")
	case b.Magic() != currentMagic:
		return nil, invalid("the batch is in message format %d, and only format 2 is accepted", b.Magic())
	case b.Codec() == Zstd && !allowZstd:
		return nil, errcode.New(kerr.UnsupportedCompressionType, "zstd needs version 7 of Produce or later")
	}
	second, err := firstBatch(data[len(b):])
	if second != nil {
		return nil, invalid("the partition's data holds a second batch, and a request may bring only one")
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
		return nil, corrupt("the batch declares a length of %d, and no message format has less than %d", length, minLength)
	case len(data) > atMagic && (data.Magic() < 0 || data.Magic() > currentMagic):
		return nil, corrupt("unknown message format %d", data.Magic())
	case length > len(data)-atLeaderEpoch:
		return nil, nil
	}
	return data[:data.Size():data.Size()], nil
}

func (b Batch) checkIntact(maxBytes int) error {
	switch {
	case b.BaseOffset() != 0:
		return invalid("the batch begins at offset %d, and a producer's must begin at 0", b.BaseOffset())
	case len(b) > maxBytes:
		return errcode.New(kerr.MessageTooLarge, "a batch of %d bytes is above max.message.bytes, %d", len(b), maxBytes)
	case len(b) < HeaderSize:
		return corrupt("a batch of %d bytes is shorter than its header of %d", len(b), HeaderSize)
	case !b.ValidCRC():
		return corrupt("the batch declares the CRC %08x, and its bytes have %08x", binary.BigEndian.Uint32(b[atCRC:]), b.checksum())
	}
	return b.Codec().known()
}

func (b Batch) checkHeader() error {
	switch count, last := b.RecordCount(), b.LastOffset(); {
	case last < 0:
		return invalid("the batch's last offset delta, %d, is negative", last)
	case count <= 0:
		return invalid("the batch declares %d records, and needs at least one", count)
	case int64(count) != last+1:
		return invalid("the batch declares %d records, and its offsets span %d", count, last+1)
	case b.Control():
		return invalid("only a broker may write a control batch")
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return invalid("the batch of producer %d has the negative sequence number %d", b.ProducerID(), b.BaseSequence())
	}
	return nil
}

func invalid(format string, args ...any) error {
	return errcode.New(kerr.InvalidRecord, format, args...)
}
func corrupt(format string, args ...any) error {
	return errcode.New(kerr.CorruptMessage, format, args...)
}
