package batchtest

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
)

// The topic settings that every case assumes.
const (
	MaxBytes           = 10_000
	TimestampBeforeMax = 24 * hour
	TimestampAfterMax  = hour

	hour = int64(time.Hour / time.Millisecond)
)

// Case is the records field of a Produce request, and the answer to it.
type Case struct {
	Name string
	Data []byte

	Compacted     bool
	LogAppendTime bool
	BeforeZstd    bool // sent in Produce v6

	Want         *kerr.Error // nil if it is stored
	BadRecords   []int32     // the indexes in the response's record errors
	KafkaAccepts bool        // we refuse it on purpose, since consumers would fail on it or be misled
}

var (
	invalid      = kerr.InvalidRecord
	corrupt      = kerr.CorruptMessage
	badTimestamp = kerr.InvalidTimestamp
	unexpected   = kerr.UnknownServerError

	key, value = []byte("key"), bytes.Repeat([]byte("value "), 20)
)

// Cases returns every case, with timestamps around now.
func Cases(now int64) []Case {
	cases := slices.Concat(framingCases(now), headerCases(now), codecCases(now))
	for _, f := range []Format{Plain, Gzip, Xerial, LZ4, ZstdStream} {
		for _, c := range slices.Concat(structureCases(now, f), ruleCases(now, f)) {
			c.Name += " in " + f.Name
			cases = append(cases, c)
		}
	}
	return cases
}

func record(i int32) []byte { return Record(i, 0, key, value) }

func three(now int64) Draft { return New(now, record(0), record(1), record(2)) }

// flip returns a copy of b with the lowest bit of one byte changed. A negative index counts from the end.
func flip(b []byte, at int) []byte {
	b = slices.Clone(b)
	b[(at+len(b))%len(b)] ^= 1
	return b
}

func framingCases(now int64) []Case {
	good := three(now).Bytes()
	withLength := func(length int32) []byte {
		b := slices.Clone(good)
		binary.BigEndian.PutUint32(b[8:], uint32(length))
		return b
	}
	withMagic := func(magic int8) []byte { return three(now).With(func(d *Draft) { d.Magic = magic }).Bytes() }
	large := New(now, Record(0, 0, key, make([]byte, MaxBytes))).Bytes()
	zstd := three(now).In(ZstdStream).Bytes()
	return []Case{
		{Name: "no batch", Data: []byte{}, Want: invalid},
		{Name: "eleven bytes", Data: good[:11], Want: invalid},
		{Name: "half a header", Data: good[:30], Want: invalid},
		{Name: "last byte missing", Data: good[:len(good)-1], Want: invalid},
		{Name: "negative length", Data: withLength(-1), Want: corrupt},
		{Name: "length below any format's", Data: withLength(13), Want: corrupt},
		{Name: "largest length", Data: withLength(math.MaxInt32 - 12), Want: invalid},
		{Name: "whole but shorter than a header", Data: Seal(slices.Clone(good[:60])), Want: corrupt},
		{Name: "two batches", Data: slices.Concat(good, good), Want: invalid},
		{Name: "three trailing bytes", Data: slices.Concat(good, []byte{1, 2, 3})},
		{Name: "most of a second batch", Data: slices.Concat(good, good[:len(good)-1])},
		{Name: "trailing zeros", Data: slices.Concat(good, make([]byte, 12)), Want: corrupt},
		{Name: "trailing fragment of magic 3", Data: slices.Concat(good, withMagic(3)[:20]), Want: corrupt},
		{Name: "magic 0", Data: withMagic(0), Want: invalid},
		{Name: "magic 1", Data: withMagic(1), Want: invalid},
		{Name: "magic 3", Data: withMagic(3), Want: corrupt},
		{Name: "negative magic", Data: withMagic(-1), Want: corrupt},
		{Name: "wrong CRC", Data: flip(good, 17), Want: corrupt},
		{Name: "damaged record", Data: flip(good, -5), Want: corrupt},
		{Name: "too large", Data: large, Want: kerr.MessageTooLarge},
		{Name: "too large and damaged", Data: flip(large, -5), Want: kerr.MessageTooLarge},
		{Name: "too large at offset 1", Data: flip(large, 7), Want: invalid},
		{Name: "zstd too early", Data: zstd, BeforeZstd: true, Want: kerr.UnsupportedCompressionType},
		{Name: "two zstd batches too early", Data: slices.Concat(zstd, zstd), BeforeZstd: true, Want: kerr.UnsupportedCompressionType},
		{Name: "gzip before zstd's time", Data: three(now).In(Gzip).Bytes(), BeforeZstd: true},
	}
}

func headerCases(now int64) []Case {
	with := func(edit func(*Draft)) []byte { return three(now).With(edit).Bytes() }
	control := with(func(d *Draft) { d.Attributes = 0x20 })
	unknownCodec := with(func(d *Draft) { d.Attributes = 5 })
	return []Case{
		{Name: "base offset 5", Data: with(func(d *Draft) { d.FirstOffset = 5 }), Want: invalid},
		{Name: "negative base offset", Data: with(func(d *Draft) { d.FirstOffset = -1 }), Want: invalid},
		{Name: "any leader epoch", Data: with(func(d *Draft) { d.PartitionLeaderEpoch = 77 })},
		{Name: "no records", Data: New(now).Bytes(), Want: invalid},
		{Name: "count of 0", Data: with(func(d *Draft) { d.NumRecords = 0 }), Want: invalid},
		{Name: "negative count", Data: with(func(d *Draft) { d.NumRecords = -3 }), Want: invalid},
		{Name: "negative last offset delta", Data: with(func(d *Draft) { d.LastOffsetDelta = -2 }), Want: invalid},
		{Name: "count against last offset delta", Data: with(func(d *Draft) { d.LastOffsetDelta = 3 }), Want: invalid},
		{Name: "control batch", Data: control, Want: invalid},
		{Name: "damaged control batch", Data: flip(control, -5), Want: corrupt},
		{Name: "undefined attributes", Data: with(func(d *Draft) { d.Attributes = 0x7f80 })},
		{Name: "unknown codec", Data: unknownCodec, Want: unexpected},
		{Name: "damaged batch of an unknown codec", Data: flip(unknownCodec, -5), Want: corrupt},
		{Name: "control batch of an unknown codec", Data: with(func(d *Draft) { d.Attributes = 0x27 }), Want: unexpected},
		{Name: "producer id with no sequence", Data: with(func(d *Draft) { d.ProducerID, d.ProducerEpoch = 0, 0 }), Want: invalid},
		{Name: "sequence with no producer id", Data: with(func(d *Draft) { d.ProducerEpoch, d.FirstSequence = 0, 0 })},
		{Name: "producer id below -1", Data: with(func(d *Draft) { d.ProducerID = -2 })},
		{Name: "no max timestamp", Data: with(func(d *Draft) { d.MaxTimestamp = -1 })},
		{Name: "false max timestamp", Data: with(func(d *Draft) { d.MaxTimestamp = math.MaxInt64 })},
	}
}

// structureCases are malformed records. Their numbers are: attributes, timestamp delta, offset delta, key length,
// value length, header count, then key length and value length for each header.
func structureCases(now int64, f Format) []Case {
	one := func(record ...[]byte) []byte { return New(now, slices.Concat(record...)).In(f).Bytes() }
	counted := func(n int32) []byte {
		return three(now).With(func(d *Draft) { d.NumRecords, d.LastOffsetDelta = n, n-1 }).In(f).Bytes()
	}
	endless := bytes.Repeat([]byte{0x80}, 10)
	compressed, endlessLength, misnumbered := f.Codec != batch.None, unexpected, invalid
	if compressed {
		endlessLength, misnumbered = invalid, unexpected
	}
	return []Case{
		{Name: "headers", Data: one(Record(0, 0, key, value, kmsg.Header{Key: "a", Value: value}, kmsg.Header{}))},
		{Name: "null key and value", Data: one(Record(0, 0, nil, nil))},
		{Name: "lengths below -1", Data: one(Framed(Varints(0, 0, 0, -7, -8, 1, 0, -9)))},
		{Name: "record attributes", Data: one(Framed([]byte{0xff}, Varints(0, 0, -1, -1, 0)))},
		{Name: "padded varint", Data: one(Framed(Varints(0, 0), endless[:4], Varints(0, -1, -1, 0)))},
		{Name: "varint beyond 32 bits", Data: one(Framed(Varints(0, 0), endless[:4], []byte{0x70}, Varints(-1, -1, 0)))},
		{Name: "fewer records than counted", Data: counted(4), Want: invalid},
		{Name: "the largest count", Data: counted(math.MaxInt32), Want: invalid},
		{Name: "more records than counted", Data: counted(2), Want: invalid},
		{Name: "byte after the last record", Data: one(record(0), []byte{0}), Want: invalid},
		{Name: "record cut short", Data: one(record(0)[:20]), Want: invalid},
		{Name: "record without its header count", Data: one(Framed(Varints(0, 0, 0, -1, -1))), Want: invalid},
		{Name: "negative record length", Data: one(Varints(-6, 0, 0, 0, -1, -1, 0)), Want: invalid},
		{Name: "understated record length", Data: one(Varints(5, 0, 0, 0, -1, -1, 0)), Want: invalid, KafkaAccepts: compressed},
		{Name: "overstated record length", Data: one(Varints(7, 0, 0, 0, -1, -1, 0)), Want: invalid, KafkaAccepts: compressed},
		{Name: "endless record length", Data: one(endless[:5], Varints(0, 0, 0, 0, -1, -1, 0)), Want: endlessLength},
		{Name: "endless timestamp delta", Data: one(Framed(Varints(0), endless, Varints(0, 0, -1, -1, 0))), Want: invalid},
		{Name: "endless offset delta", Data: one(Framed(Varints(0, 0), endless[:5], Varints(0, -1, -1, 0))), Want: invalid},
		{Name: "key beyond the batch", Data: one(Framed(Varints(0, 0, 0, math.MaxInt32, -1, 0))), Want: invalid},
		{Name: "value beyond the batch", Data: one(Framed(Varints(0, 0, 0, -1, 50, 0))), Want: invalid},
		{Name: "negative header count", Data: one(Framed(Varints(0, 0, 0, -1, -1, -1))), Want: invalid},
		{Name: "inflated header count", Data: one(Framed(Varints(0, 0, 0, -1, -1, math.MaxInt32, 0, 0))), Want: invalid},
		{Name: "offset deltas out of order", Data: New(now, record(0), record(2), record(1)).In(f).Bytes(),
			Want: misnumbered, KafkaAccepts: !compressed},
		{Name: "null header key", Data: one(Framed(Varints(0, 0, 0, -1, -1, 1, -1, -1))), Want: invalid},
	}
}

// ruleCases are well-formed records that the topic may not want.
func ruleCases(now int64, f Format) []Case {
	of := func(records ...[]byte) []byte { return New(now, records...).In(f).Bytes() }
	claimingAppendTime := func(maxTimestamp int64) []byte {
		return New(now, record(0)).With(func(d *Draft) { d.Attributes, d.MaxTimestamp = 0x08, maxTimestamp }).In(f).Bytes()
	}
	keyless := func(i int32) []byte { return Record(i, 0, nil, value) }
	at := func(i int32, delta int64) []byte { return Record(i, delta, key, value) }
	return []Case{
		{Name: "null keys", Data: of(keyless(0), record(1), keyless(2)), Compacted: true, Want: invalid, BadRecords: []int32{0, 2}},
		{Name: "empty key", Data: of(Record(0, 0, []byte{}, nil)), Compacted: true},
		{Name: "null key, then a malformed record", Data: of(keyless(0), record(1)[:20]), Compacted: true, Want: invalid},
		{Name: "timestamps within bounds", Data: of(at(0, hour/2), at(1, -23*hour))},
		{Name: "timestamps out of bounds", Data: of(at(0, 2*hour), at(1, 0), at(2, -25*hour)), Want: badTimestamp, BadRecords: []int32{0, 2}},
		{Name: "no timestamp", Data: New(-1, record(0)).In(f).Bytes()},
		{Name: "negative timestamp", Data: New(-2, record(0)).In(f).Bytes(), Want: badTimestamp, BadRecords: []int32{0}},
		{Name: "future timestamp to be replaced", Data: of(at(0, 2*hour)), LogAppendTime: true},
		{Name: "future timestamp between null keys", Data: of(keyless(0), at(1, 2*hour), keyless(2)), Compacted: true,
			Want: badTimestamp, BadRecords: []int32{0, 1, 2}},
		{Name: "future timestamp with a null key", Data: of(Record(0, 2*hour, nil, nil)), Compacted: true, Want: invalid, BadRecords: []int32{0}},
		{Name: "claim to log append time", Data: claimingAppendTime(now)},
		{Name: "claim to a future log append time", Data: claimingAppendTime(now + 2*hour), Want: badTimestamp, BadRecords: []int32{0}},
		{Name: "claim to no log append time", Data: claimingAppendTime(-1), Want: badTimestamp, BadRecords: []int32{0}},
		{Name: "claim to log append time where it is used", Data: claimingAppendTime(now), LogAppendTime: true,
			Want: badTimestamp, BadRecords: []int32{0}},
	}
}

func codecCases(now int64) (cases []Case) {
	in := func(f Format, edit func([]byte) []byte) []byte {
		return three(now).In(f).With(func(d *Draft) { d.Records = edit(d.Records) }).Bytes()
	}
	flipped := func(f Format, at int) []byte { return in(f, func(b []byte) []byte { return flip(b, at) }) }
	followedBy := func(f Format, more string) []byte { return in(f, func(b []byte) []byte { return append(b, more...) }) }
	inTwo := func(f Format) []byte {
		return in(f, func([]byte) []byte {
			return slices.Concat(f.Compress(record(0)), f.Compress(slices.Concat(record(1), record(2))))
		})
	}
	for _, f := range Compressing {
		nothing := unexpected
		if f.Codec == batch.Zstd {
			nothing = invalid
		}
		cases = append(cases,
			Case{Name: f.Name, Data: three(now).In(f).Bytes()},
			Case{Name: "nothing as " + f.Name, Data: in(f, func([]byte) []byte { return nil }), Want: nothing},
			Case{Name: "plain records as " + f.Name, Data: in(f, func([]byte) []byte { return three(now).Records }), Want: unexpected},
			Case{Name: "half of " + f.Name, Data: in(f, func(b []byte) []byte { return b[:len(b)/2] }), Want: unexpected},
			Case{Name: "last byte missing of " + f.Name, Data: in(f, func(b []byte) []byte { return b[:len(b)-1] }), Want: unexpected},
		)
	}
	checked := LZ4With("", lz4.BlockChecksumOption(true), lz4.ChecksumOption(false), lz4.SizeOption(uint64(len(three(now).Records))))
	// One record of 8 + 12 bytes. Its second copy has offset 0, which in S2 repeats the last offset.
	s2 := slices.Concat([]byte{19, 6 << 2}, Varints(18, 0, 0, 0, -1, 12), []byte{0, 4<<2 | 1, 1, 1, 0})
	return append(cases, []Case{
		{Name: "gzip with a wrong checksum", Data: flipped(Gzip, -5), Want: unexpected},
		{Name: "gzip in two members", Data: inTwo(Gzip)},
		{Name: "gzip followed by junk", Data: followedBy(Gzip, "junk, and more junk"), Want: unexpected, KafkaAccepts: true},
		{Name: "snappy followed by junk", Data: followedBy(Snappy, "junk"), Want: unexpected},
		{Name: "snappy that declares 100 MiB", Data: in(Snappy, func([]byte) []byte { return binary.AppendUvarint(nil, 100<<20) }), Want: unexpected},
		{Name: "S2 as snappy", Data: New(now, nil).With(func(d *Draft) { d.Attributes, d.Records = int16(batch.Snappy), s2 }).Bytes(), Want: unexpected},
		{Name: "xerial of version 0", Data: in(Xerial, func(b []byte) []byte { clear(b[8:12]); return b })},
		{Name: "xerial in two streams", Data: inTwo(Xerial), Want: unexpected, KafkaAccepts: true},
		{Name: "xerial followed by junk", Data: followedBy(Xerial, "ju"), Want: unexpected, KafkaAccepts: true},
		{Name: "lz4 with a size and block checksums", Data: three(now).In(checked).Bytes()},
		{Name: "lz4 with a wrong block checksum", Data: flipped(checked, -5), Want: unexpected},
		{Name: "lz4 with a wrong header checksum", Data: flipped(LZ4, 6), Want: unexpected},
		{Name: "lz4 with a wrong content checksum", Data: flipped(LZ4Large, -1)},
		{Name: "lz4 with linked blocks", Data: in(LZ4, func(b []byte) []byte { b[4], b[6] = 0x40, 0xc0; return b }), Want: unexpected},
		{Name: "lz4 in the legacy format", Data: three(now).In(LZ4With("", lz4.LegacyOption(true))).Bytes(), Want: unexpected},
		{Name: "lz4 in two frames", Data: inTwo(LZ4), Want: invalid},
		{Name: "lz4 followed by junk", Data: followedBy(LZ4, "junk")},
		{Name: "zstd in two frames", Data: inTwo(ZstdStream)},
		{Name: "zstd with a wrong checksum", Data: flipped(ZstdSized, -1), Want: unexpected},
		{Name: "zstd followed by junk", Data: followedBy(ZstdStream, "junk"), Want: unexpected},
		{Name: "zstd with a 256 MiB window", Data: three(now).In(ZstdDeclaring("", 28)).Bytes(), Want: unexpected},
	}...)
}
