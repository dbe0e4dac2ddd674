//go:build compat

package parity

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Batches are built and read with franz-go, so that Klamm's own code is not its judge.

// Positions in a batch.
const (
	atLength      = 8
	atLeaderEpoch = 12
	atCRC         = 17
	atAttributes  = 21
	atProducerID  = 43
	atRecords     = 61
)

// A batch's attributes.
const (
	codecMask         = 7
	logAppendTimeFlag = 1 << 3
	transactionalFlag = 1 << 4
	controlFlag       = 1 << 5
)

// codecs are in the order of their numbers.
var codecs = []kgo.CompressionCodec{
	kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
}

// anHourAgo is the time of records: safe from retention, and not to be taken for a broker's clock.
var anHourAgo = runStart.Add(-time.Hour).UnixMilli()

// batch is a record batch that a scenario may bend before it is encoded.
type batch struct {
	kmsg.RecordBatch
	records []kmsg.Record
}

// records makes a batch with a record for each "value" or "key=value", 10 ms apart.
func records(values ...string) batch {
	b := batch{RecordBatch: kmsg.RecordBatch{
		Magic: 2, PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(len(values)), LastOffsetDelta: int32(len(values) - 1),
	}}
	for i, value := range values {
		r := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(10 * i), Value: []byte(value)}
		if key, value, ok := strings.Cut(value, "="); ok {
			r.Key, r.Value = []byte(key), []byte(value)
		}
		b.records = append(b.records, r)
	}
	return b.at(anHourAgo)
}

func (b batch) at(timestamp int64) batch {
	b.FirstTimestamp, b.MaxTimestamp = timestamp, timestamp+int64(10*b.LastOffsetDelta)
	return b
}

func (b batch) from(producer int64, epoch int16, sequence int32) batch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = producer, epoch, sequence
	return b
}

// with sets attributes: a codec's number, or flags.
func (b batch) with(attributes int) batch {
	b.Attributes |= int16(attributes)
	return b
}

func (b batch) bytes() []byte {
	for _, r := range b.records {
		r.Length = int32(len(r.AppendTo(nil)) - 1) // a length of 0 takes one byte
		b.Records = r.AppendTo(b.Records)
	}
	if codec := int(b.Attributes & codecMask); codec > 0 && codec < len(codecs) {
		compressor, _ := kgo.DefaultCompressor(codecs[codec])
		b.Records, _ = compressor.Compress(new(bytes.Buffer), b.Records)
	}
	return sealed(b.AppendTo(nil))
}

// sealed corrects a batch's length and CRC.
func sealed(data []byte) []byte {
	binary.BigEndian.PutUint32(data[atLength:], uint32(len(data)-atLeaderEpoch))
	binary.BigEndian.PutUint32(data[atCRC:], checksum(data))
	return data
}

func intact(data []byte) bool {
	return int(binary.BigEndian.Uint32(data[atLength:])) == len(data)-atLeaderEpoch && binary.BigEndian.Uint32(data[atCRC:]) == checksum(data)
}

func checksum(data []byte) uint32 {
	return crc32.Checksum(data[atAttributes:], crc32.MakeTable(crc32.Castagnoli))
}

// decodeBatch returns a batch's header, and its records inflated.
func decodeBatch(data []byte) (header kmsg.RecordBatch, records []byte, err error) {
	if err = header.ReadFrom(data); err == nil {
		records, err = kgo.DefaultDecompressor().Decompress(header.Records, kgo.CompressionCodecType(header.Attributes&codecMask))
	}
	header.Records = nil
	return header, records, err
}
