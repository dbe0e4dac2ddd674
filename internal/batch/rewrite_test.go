package batch_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/batch/batchtest"
)

const (
	transactional = 0x10
	hasHorizon    = 0x40
	sameHorizon   = -1
)

var sampleTimes = []int64{now + 5, now - 300, now + 70_000, now + 9}

// sample drafts those of four records that have the given offset deltas, with their times counted from base. One is a
// tombstone, and one lies across chunks.
func sample(base int64, deltas ...int32) batchtest.Draft {
	values := [][]byte{[]byte("first"), nil, bytes.Repeat([]byte("long "), 20_000), {}}
	d := batchtest.Draft{
		Magic: 2, PartitionLeaderEpoch: 3, Attributes: transactional, LastOffsetDelta: 3, FirstTimestamp: base, MaxTimestamp: -1,
		ProducerID: 7, ProducerEpoch: 8, FirstSequence: 9, NumRecords: int32(len(deltas)),
	}
	for _, i := range deltas {
		header := kmsg.Header{Key: "h", Value: []byte{byte(i)}}
		d.Records = append(d.Records, batchtest.Record(i, sampleTimes[i]-base, fmt.Append(nil, "key ", i), values[i], header)...)
		d.MaxTimestamp = max(d.MaxTimestamp, sampleTimes[i])
	}
	return d
}

func wholeSample() batchtest.Draft { return sample(sampleTimes[0], 0, 1, 2, 3) }

// expectBatch checks that a client inflates got, which is in the given codec, to exactly want.
func expectBatch(t *testing.T, got batch.Batch, codec batch.Codec, want batchtest.Draft) {
	t.Helper()
	if !got.ValidCRC() || len(got) != got.Size() || got.Codec() != codec {
		t.Fatalf("%d bytes in %v are not one valid batch in %v", len(got), got.Codec(), codec)
	}
	var decoded kmsg.RecordBatch
	err := decoded.ReadFrom(got)
	if err == nil {
		decoded.Records, err = kgo.DefaultDecompressor().Decompress(decoded.Records, kgo.CompressionCodecType(codec))
	}
	if err != nil {
		t.Fatal(err)
	}
	decoded.Attributes &^= int16(codec)
	if got, want := batchtest.Draft(decoded).Bytes(), want.Bytes(); !bytes.Equal(got, want) {
		t.Errorf("in %v:\n got %.120x\nwant %.120x", codec, got, want)
	}
}

func filter(t *testing.T, b batch.Batch, horizon int64, deltas ...int32) batch.Batch {
	t.Helper()
	filtered, err := b.Filter(func(r batch.Record) bool { return slices.Contains(deltas, int32(r.Offset-b.BaseOffset())) }, horizon)
	if err != nil {
		t.Fatal(err)
	}
	return filtered
}

func TestFilterKeepsOffsetsTimesHeadersProducerAndCodec(t *testing.T) {
	for _, f := range batchtest.Formats {
		b := batch.Batch(wholeSample().In(f).Bytes())
		b.SetBaseOffset(1 << 40)
		before := slices.Clone(b)
		for _, kept := range [][]int32{{0}, {3}, {1, 2}, {0, 1, 3}} {
			want := sample(sampleTimes[kept[0]], kept...)
			want.FirstOffset = 1 << 40
			expectBatch(t, filter(t, b, sameHorizon, kept...), f.Codec, want)
		}
		if !bytes.Equal(b, before) {
			t.Errorf("%s: the original was changed", f.Name)
		}
	}
}

func TestFilterReturnsAnUnchangedBatchItself(t *testing.T) {
	const horizon = now + 1000
	whole := batch.Batch(wholeSample().In(batchtest.Gzip).Bytes())
	marked, empty := filter(t, whole, horizon, 0, 1, 2, 3), filter(t, whole, sameHorizon)
	for i, c := range []struct {
		b       batch.Batch
		horizon int64
	}{{whole, sameHorizon}, {marked, sameHorizon}, {marked, horizon}, {empty, horizon}} {
		if got := filter(t, c.b, c.horizon, 0, 1, 2, 3); &got[0] != &c.b[0] {
			t.Errorf("batch %d was rewritten", i)
		}
	}
}

func TestDeleteHorizonReplacesTheBaseTimestampAndOutlivesLaterFilters(t *testing.T) {
	marked := func(horizon int64, deltas ...int32) batchtest.Draft {
		return sample(horizon, deltas...).With(func(d *batchtest.Draft) { d.Attributes |= hasHorizon })
	}
	for _, f := range []batchtest.Format{batchtest.Plain, batchtest.LZ4} {
		for _, horizon := range []int64{0, now + 86_400_000, math.MaxInt64} {
			b := filter(t, wholeSample().In(f).Bytes(), horizon, 0, 1, 2, 3)
			expectBatch(t, b, f.Codec, marked(horizon, 0, 1, 2, 3))
			if got, ok := b.DeleteHorizon(); !ok || got != horizon {
				t.Errorf("the horizon is %d (%v), want %d", got, ok, horizon)
			}
			expectBatch(t, filter(t, b, sameHorizon, 1, 3), f.Codec, marked(horizon, 1, 3))
		}
	}
}

func TestFilteringOutEveryRecordLeavesTheProducersHeader(t *testing.T) {
	marked := filter(t, wholeSample().In(batchtest.ZstdSized).Bytes(), now, 0, 1, 2, 3)
	want := sample(-1)
	want.MaxTimestamp = slices.Max(sampleTimes)
	expectBatch(t, filter(t, marked, now+1), batch.None, want)
}

func TestFilterKeepsLogAppendTime(t *testing.T) {
	rules := lenient
	rules.LogAppendTime = true
	b := admit(t, wholeSample().Bytes(), rules)
	for _, horizon := range []int64{sameHorizon, now + 1000} {
		filtered := filter(t, b, horizon, 1, 2)
		if got := records(t, filtered); !filtered.LogAppendTime() || !reflect.DeepEqual(got, records(t, b)[1:3]) {
			t.Errorf("with horizon %d the records are at %d, want %d", horizon, got[0].Timestamp, int64(now))
		}
	}
}

func TestFilterRefusesADamagedBatch(t *testing.T) {
	damaged := batch.Batch(wholeSample().With(func(d *batchtest.Draft) { d.Records = d.Records[:100] }).Bytes())
	if _, err := damaged.Filter(func(batch.Record) bool { return false }, sameHorizon); !errors.Is(err, kerr.InvalidRecord) {
		t.Errorf("got %v", err)
	}
}

func recompressing(to batch.Compression) batch.Rules {
	rules := lenient
	rules.Recompress = &to
	return rules
}

func TestRecompressionChangesOnlyTheCodec(t *testing.T) {
	targets := []batch.Compression{
		{Codec: batch.None}, {Codec: batch.Snappy},
		{Codec: batch.Gzip, Level: -1}, {Codec: batch.Gzip, Level: 1}, {Codec: batch.Gzip, Level: 9},
		{Codec: batch.LZ4, Level: 9}, {Codec: batch.LZ4, Level: 1}, {Codec: batch.LZ4, Level: 17},
		{Codec: batch.Zstd, Level: 3}, {Codec: batch.Zstd, Level: -131072}, {Codec: batch.Zstd, Level: 22},
	}
	for _, f := range batchtest.Formats {
		sent := wholeSample().In(f).Bytes()
		for _, to := range targets {
			b := admit(t, slices.Clone(sent), recompressing(to))
			expectBatch(t, b, to.Codec, wholeSample())
			if to.Codec == f.Codec && !bytes.Equal(b, sent) {
				t.Errorf("%s was compressed again in the same codec", f.Name)
			}
		}
	}
}

func TestRecompressedBatchTakesTheBrokersTime(t *testing.T) {
	rules := recompressing(batch.Compression{Codec: batch.Snappy})
	rules.LogAppendTime = true
	b := admit(t, wholeSample().Bytes(), rules)
	if !b.ValidCRC() || !b.LogAppendTime() || b.MaxTimestamp() != now {
		t.Errorf("the header is %x", []byte(b[:batch.HeaderSize]))
	}
}

func TestBatchMustStillFitOnceRecompressed(t *testing.T) {
	sent := wholeSample().In(batchtest.Gzip).Bytes()
	for _, codec := range []batch.Codec{batch.None, batch.Snappy} {
		rules := recompressing(batch.Compression{Codec: codec})
		rules.MaxBytes = len(admit(t, sent, rules))
		admit(t, sent, rules)
		rules.MaxBytes--
		if _, err := batch.Admit(sent, rules, now); !errors.Is(err, kerr.MessageTooLarge) || !strings.Contains(err.Error(), "compression.type") {
			t.Errorf("a byte too large in %v: got %v", codec, err)
		}
	}
}

func TestOnlyCompressedRecordsAreHeldToMaxRecordBytes(t *testing.T) {
	for _, size := range []int{50, 200_000} { // within a chunk, and across several
		record := batchtest.Record(0, 0, nil, make([]byte, size))
		var decoded kmsg.Record
		if err := decoded.ReadFrom(record); err != nil {
			t.Fatal(err)
		}
		for _, f := range batchtest.Formats {
			data, rules := batchtest.New(now, record, batchtest.Record(1, 0, nil, nil)).In(f).Bytes(), lenient
			rules.MaxRecordBytes = int(decoded.Length)
			admit(t, data, rules)
			rules.MaxRecordBytes--
			_, err := batch.Admit(data, rules, now)
			refused := errors.Is(err, kerr.InvalidRecord) && strings.Contains(err.Error(), "max.decompressed.message.bytes")
			if f.Codec == batch.None && err != nil || f.Codec != batch.None && !refused {
				t.Errorf("a byte too long for %d, in %s: got %v", rules.MaxRecordBytes, f.Name, err)
			}
		}
	}
}
