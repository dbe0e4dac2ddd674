// Package batchtest makes odd, broken and hostile record batches, and says what a broker must answer to each.
// It shares no encoding with package batch, so that each checks the other.
package batchtest

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
)

// Draft is a batch before it is encoded, so that any field can be wrong under a right CRC.
type Draft kmsg.RecordBatch

// New drafts a batch of the given encoded records, all at one time.
func New(timestamp int64, records ...[]byte) Draft {
	return Draft{
		PartitionLeaderEpoch: -1, Magic: 2,
		FirstTimestamp: timestamp, MaxTimestamp: timestamp,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)), Records: slices.Concat(records...),
	}
}

// In returns the draft with its records compressed.
func (d Draft) In(f Format) Draft {
	d.Attributes |= int16(f.Codec)
	d.Records = f.Compress(d.Records)
	return d
}

// With returns the draft after an edit.
func (d Draft) With(edit func(*Draft)) Draft {
	d.Records = slices.Clone(d.Records)
	edit(&d)
	return d
}

// Bytes encodes the draft with a true length and CRC.
func (d Draft) Bytes() []byte { return Seal((*kmsg.RecordBatch)(&d).AppendTo(nil)) }

// Seal sets the length and CRC of a batch to match its bytes.
func Seal(b []byte) []byte {
	binary.BigEndian.PutUint32(b[8:], uint32(len(b)-12))
	binary.BigEndian.PutUint32(b[17:], crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}

// Record encodes a record. A nil key or value is null.
func Record(offsetDelta int32, timestampDelta int64, key, value []byte, headers ...kmsg.Header) []byte {
	r := kmsg.Record{OffsetDelta: offsetDelta, TimestampDelta64: timestampDelta, Key: key, Value: value, Headers: headers}
	return Framed(r.AppendTo(nil)[1:]) // without its length of 0
}

// Framed joins the parts of a record and puts their length in front.
func Framed(parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(Varints(int64(len(body))), body...)
}

// Varints encodes numbers as a record does.
func Varints(numbers ...int64) (encoded []byte) {
	for _, n := range numbers {
		encoded = binary.AppendVarint(encoded, n)
	}
	return encoded
}

// Format is one way in which clients compress.
type Format struct {
	Name     string
	Codec    batch.Codec
	Compress func([]byte) []byte
}

// The formats that real clients send.
var (
	Plain       = Format{"none", batch.None, slices.Clone[[]byte]}
	Gzip        = Format{"gzip", batch.Gzip, streamed(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })}
	Snappy      = Format{"snappy", batch.Snappy, func(b []byte) []byte { return snappy.Encode(nil, b) }}
	Xerial      = Format{"xerial snappy", batch.Snappy, func(b []byte) []byte { return xerial.Encode(nil, b) }}
	LZ4         = LZ4With("lz4", lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
	LZ4Large    = LZ4With("lz4 in 4 MiB blocks", lz4.BlockSizeOption(lz4.Block4Mb), lz4.ChecksumOption(true))
	ZstdSized   = Format{"zstd of a stated size", batch.Zstd, zstdSegment}
	ZstdStream  = ZstdDeclaring("zstd streamed", 21)
	ZstdWidest  = ZstdDeclaring("zstd with a 128 MiB window", 27)
	Compressing = []Format{Gzip, Snappy, Xerial, LZ4, LZ4Large, ZstdSized, ZstdStream, ZstdWidest}
	Formats     = append([]Format{Plain}, Compressing...)
)

// LZ4With is the LZ4 frame format with the given options.
func LZ4With(name string, options ...lz4.Option) Format {
	return Format{name, batch.LZ4, streamed(func(w io.Writer) io.WriteCloser {
		frame := lz4.NewWriter(w)
		check(frame.Apply(options...))
		return frame
	})}
}

// ZstdDeclaring is a zstd frame as Java streams it: of no stated size, and with a window of 2^windowLog bytes
// however little of it is used.
func ZstdDeclaring(name string, windowLog byte) Format {
	return Format{name, batch.Zstd, func(b []byte) []byte {
		var out bytes.Buffer
		w := must(zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithWindowSize(128<<10), zstd.WithEncoderCRC(false)))
		must(w.Write(b))
		check(w.Flush()) // or a small input is written with its size
		check(w.Close())
		out.Bytes()[5] = (windowLog - 10) << 3
		return out.Bytes()
	}}
}

func zstdSegment(b []byte) []byte {
	return must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithLowerEncoderMem(true), zstd.WithSingleSegment(true))).EncodeAll(b, nil)
}

func streamed(open func(io.Writer) io.WriteCloser) func([]byte) []byte {
	return func(b []byte) []byte {
		var out bytes.Buffer
		w := open(&out)
		must(w.Write(b))
		check(w.Close())
		return out.Bytes()
	}
}

// Zeros drafts a batch of well-formed records that take exactly size bytes, nearly all of them zeros. The records
// are small, so that none gives a bomb away before it has been inflated.
func Zeros(timestamp int64, size int) Draft {
	const usual = 256 << 10
	d := New(timestamp)
	d.Records = make([]byte, 0, size)
	value := make([]byte, 2*usual)
	for left := size; left > 0; left = size - len(d.Records) {
		if left >= 2*usual {
			left = usual
		}
		overhead := len(Record(d.NumRecords, 0, nil, value[:left])) - left
		d.Records = append(d.Records, Record(d.NumRecords, 0, nil, value[:left-overhead])...)
		d.NumRecords++
		d.LastOffsetDelta++
	}
	return d
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
