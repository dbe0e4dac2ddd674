// Package batch reads, checks and builds Kafka's record batches (message format 2). The same bytes travel in
// Produce and Fetch and lie in the log. Integers are big-endian:
//
//	 0  int64   base offset             27  int64  base timestamp
//	 8  int32   length of what follows  35  int64  max timestamp
//	12  int32   leader epoch            43  int64  producer id, or -1
//	16  int8    magic                   51  int16  producer epoch
//	17  uint32  CRC-32C of all below    53  int32  base sequence
//	21  int16   attributes              57  int32  record count
//	23  int32   last offset delta       61         the records, compressed as one stream
//
// The CRC leaves out the offset and epoch that a broker assigns, so setting them costs nothing. A record is
//
//	length, int8 attributes, timestamp delta, offset delta, key, value, header count, (header key, header value)...
//
// where numbers are zigzag varints, and byte strings follow their length, which is -1 for null.
//
// The CRC, every record and the compression are checked once, by Admit. Compressed records are inflated in bounded
// memory for that (see lane), and stored as they came unless the topic demands a codec. That, and compaction,
// stream the records into a new batch (see rewrite).
//
// A Batch is a view and owns nothing. Every function may be called concurrently on different batches.
package batch

import (
	"encoding/binary"
	"hash/crc32"
	"iter"
	"math"
)

// HeaderSize is the length of a batch without its records.
const HeaderSize = 61

const (
	atLength          = 8
	atLeaderEpoch     = 12
	atMagic           = 16
	atCRC             = 17
	atAttributes      = 21
	atLastOffsetDelta = 23
	atBaseTimestamp   = 27
	atMaxTimestamp    = 35
	atProducerID      = 43
	atProducerEpoch   = 51
	atBaseSequence    = 53
	atRecordCount     = 57

	atFlags = atAttributes + 1 // the attributes' low byte, which holds all that are defined
)

const (
	codecMask         = 0x07
	flagLogAppendTime = 0x08
	flagTransactional = 0x10
	flagControl       = 0x20
	flagDeleteHorizon = 0x40 // the base timestamp is one
)

const (
	currentMagic = 2
	noTimestamp  = -1
)

// Batch is a view of one batch. Its accessors need only the first HeaderSize bytes.
type Batch []byte

// BaseOffset is the offset that the first record had when the batch was appended.
func (b Batch) BaseOffset() int64 { return b.int64(0) }

// LastOffset is the offset that the last record had when the batch was appended.
func (b Batch) LastOffset() int64 { return b.BaseOffset() + int64(b.LastOffsetDelta()) }

// LastOffsetDelta is the distance from BaseOffset to LastOffset.
func (b Batch) LastOffsetDelta() int32 { return b.int32(atLastOffsetDelta) }

// Size is the length of the whole batch according to its header. In damaged bytes it may be anything.
func (b Batch) Size() int { return atLeaderEpoch + int(b.int32(atLength)) }

// LeaderEpoch is the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() int32 { return b.int32(atLeaderEpoch) }

// Magic is the message format. The other accessors hold only for format 2.
func (b Batch) Magic() int8 { return int8(b[atMagic]) }

// Codec is the compression of the records.
func (b Batch) Codec() Codec { return Codec(b[atFlags] & codecMask) }

// LogAppendTime reports whether MaxTimestamp is the broker's time, which then stands for every record's.
func (b Batch) LogAppendTime() bool { return b[atFlags]&flagLogAppendTime != 0 }

// Transactional reports whether the batch is part of a transaction.
func (b Batch) Transactional() bool { return b[atFlags]&flagTransactional != 0 }

// Control reports whether the batch holds a transaction marker instead of a client's records.
func (b Batch) Control() bool { return b[atFlags]&flagControl != 0 }

// BaseTimestamp is the time from which the records' timestamp deltas count.
func (b Batch) BaseTimestamp() int64 { return b.int64(atBaseTimestamp) }

// MaxTimestamp is the largest timestamp of any record.
func (b Batch) MaxTimestamp() int64 { return b.int64(atMaxTimestamp) }

// DeleteHorizon is the time after which compaction may drop the batch's tombstones (KIP-534), or -1 if it has none.
func (b Batch) DeleteHorizon() (ms int64, ok bool) {
	if b[atFlags]&flagDeleteHorizon == 0 {
		return noHorizon, false
	}
	return b.BaseTimestamp(), true
}

// ProducerID is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64(atProducerID) }

// ProducerEpoch tells a producer from earlier holders of its id.
func (b Batch) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(b[atProducerEpoch:])) }

// BaseSequence is the producer's number for the first record, or -1.
func (b Batch) BaseSequence() int32 { return b.int32(atBaseSequence) }

// LastSequence is the producer's number for the last record, or -1. After the largest int32 comes 0.
func (b Batch) LastSequence() int32 {
	if b.BaseSequence() < 0 {
		return -1
	}
	return (b.BaseSequence() + b.LastOffsetDelta()) & math.MaxInt32
}

// RecordCount is the number of records. After compaction it is less than the offsets span.
func (b Batch) RecordCount() int32 { return b.int32(atRecordCount) }

// SetBaseOffset renumbers the records. The CRC stays valid.
func (b Batch) SetBaseOffset(offset int64) { b.putInt64(0, offset) }

// SetLeaderEpoch stamps the batch with its leader's epoch. The CRC stays valid.
func (b Batch) SetLeaderEpoch(epoch int32) { b.putInt32(atLeaderEpoch, epoch) }

// ValidCRC reports whether b begins with a whole batch that matches its checksum.
func (b Batch) ValidCRC() bool {
	return b.whole() && binary.BigEndian.Uint32(b[atCRC:]) == b.checksum()
}

// All yields the whole batches at the front of data, and ends at one that is cut short or has an impossible size.
func All(data []byte) iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		for rest := Batch(data); rest.whole(); {
			size := rest.Size()
			if !yield(rest[:size:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

func (b Batch) whole() bool {
	return len(b) >= HeaderSize && b.Size() >= HeaderSize && b.Size() <= len(b)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (b Batch) checksum() uint32 { return crc32.Checksum(b[atAttributes:b.Size()], castagnoli) }

// finish completes the header of a new batch that is all of b.
func (b Batch) finish(recordCount int32) {
	b.putInt32(atLength, int32(len(b)-atLeaderEpoch))
	b.putInt32(atRecordCount, recordCount)
	b.seal()
}

func (b Batch) seal() { binary.BigEndian.PutUint32(b[atCRC:], b.checksum()) }

func (b Batch) int32(at int) int32       { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64(at int) int64       { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) putInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) putInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }
