package batch_test

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/batch/batchtest"
)

// records returns copies of what Walk shows, and checks that WalkTimes agrees.
func records(t rapid.TB, b batch.Batch) (all []batch.Record) {
	t.Helper()
	err := b.Walk(func(r batch.Record) bool {
		all = append(all, batch.Record{Offset: r.Offset, Timestamp: r.Timestamp, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
		return true
	})
	if err != nil {
		t.Fatal(err)
	}
	seen := 0
	err = b.WalkTimes(func(offset, timestamp int64) bool {
		if r := all[seen]; offset != r.Offset || timestamp != r.Timestamp {
			t.Errorf("record %d: WalkTimes shows %d at %d, and Walk %d at %d", seen, offset, timestamp, r.Offset, r.Timestamp)
		}
		seen++
		return true
	})
	if err != nil || seen != len(all) {
		t.Fatalf("WalkTimes showed %d of %d records: %v", seen, len(all), err)
	}
	return all
}

// field is null, short, or long enough to lie across chunks.
var field = rapid.OneOf(
	rapid.Just[[]byte](nil),
	rapid.SliceOfN(rapid.Byte(), 0, 200),
	rapid.Map(rapid.IntRange(0, 30_000), func(n int) []byte { return bytes.Repeat([]byte("abc"), n) }),
)

func TestWalkShowsWhatAProducerWrote(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const baseOffset = 1 << 40
		var want []batch.Record
		var encoded [][]byte
		var wantHeaders, gotHeaders []kmsg.Header
		for i := range int32(rapid.IntRange(1, 12).Draw(t, "records")) {
			delta := rapid.Int64Range(-now, now).Draw(t, "timestamp delta")
			r := batch.Record{Offset: baseOffset + int64(i), Timestamp: now + delta, Key: field.Draw(t, "key"), Value: field.Draw(t, "value")}
			var headers []kmsg.Header
			for range rapid.IntRange(0, 2).Draw(t, "headers") {
				headers = append(headers, kmsg.Header{Key: rapid.String().Draw(t, "header key"), Value: field.Draw(t, "header value")})
			}
			wantHeaders = append(wantHeaders, headers...)
			want, encoded = append(want, r), append(encoded, batchtest.Record(i, delta, r.Key, r.Value, headers...))
		}
		format := rapid.SampledFrom(batchtest.Formats).Draw(t, "format")
		b, err := batch.Admit(batchtest.New(now, encoded...).In(format).Bytes(), lenient, now)
		if err != nil {
			t.Fatal(err)
		}
		b.SetBaseOffset(baseOffset)
		if got := records(t, b); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		_ = b.Walk(func(r batch.Record) bool {
			for h := range r.Headers {
				gotHeaders = append(gotHeaders, kmsg.Header{Key: string(h.Key), Value: bytes.Clone(h.Value)})
			}
			return true
		})
		if !reflect.DeepEqual(gotHeaders, wantHeaders) {
			t.Fatalf("got the headers %v, want %v", gotHeaders, wantHeaders)
		}
	})
}

func TestARecordMayBeSplitBetweenChunksAtAnyByte(t *testing.T) {
	want := []batch.Record{{Timestamp: now + 1e9, Key: []byte("key"), Value: make([]byte, 70)}, {Offset: 1, Timestamp: now}}
	d := batchtest.New(now,
		batchtest.Record(0, 1e9, want[0].Key, want[0].Value, kmsg.Header{Key: "name", Value: []byte("value")}),
		batchtest.Record(1, 0, nil, nil))
	for cut := 1; cut < len(d.Records); cut++ {
		split := batchtest.Format{Codec: batch.Snappy, Compress: func(b []byte) []byte {
			const xerialHeader = 16
			return slices.Concat(batchtest.Xerial.Compress(b[:cut]), batchtest.Xerial.Compress(b[cut:])[xerialHeader:])
		}}
		if got := records(t, admit(t, d.In(split).Bytes(), lenient)); !reflect.DeepEqual(got, want) {
			t.Fatalf("cut at %d: got %v", cut, got)
		}
	}
}

func TestWalkShowsEachRecordOfAHugeBatchOnce(t *testing.T) {
	b := batch.Batch(batchtest.Zeros(now, 9*mib).In(batchtest.LZ4).Bytes())
	all := records(t, b)
	if len(all) != int(b.RecordCount()) {
		t.Fatalf("got %d of %d records", len(all), b.RecordCount())
	}
	for i, r := range all {
		if r.Offset != int64(i) {
			t.Fatalf("record %d has offset %d", i, r.Offset)
		}
	}
}

func TestWalkFollowsTheGapsOfACompactedBatch(t *testing.T) {
	d := batchtest.New(now, batchtest.Record(2, 0, nil, nil), batchtest.Record(7, 1, nil, nil))
	d.FirstOffset, d.LastOffsetDelta = 100, 9
	want := []batch.Record{{Offset: 102, Timestamp: now}, {Offset: 107, Timestamp: now + 1}}
	if got := records(t, d.Bytes()); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := records(t, batchtest.New(now).Bytes()); got != nil {
		t.Errorf("an emptied batch shows %v", got)
	}
}

func TestLogAppendTimeStandsForEveryRecord(t *testing.T) {
	rules := lenient
	rules.LogAppendTime = true
	b := admit(t, batchtest.New(5, batchtest.Record(0, 0, nil, nil), batchtest.Record(1, 3, nil, nil)).Bytes(), rules)
	if got, want := records(t, b), []batch.Record{{Timestamp: now}, {Offset: 1, Timestamp: now}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWalkStopsWhenAsked(t *testing.T) {
	visits := 0
	err := batch.Batch(typical(10).In(batchtest.Gzip).Bytes()).Walk(func(batch.Record) bool {
		visits++
		return visits < 3
	})
	if err != nil || visits != 3 {
		t.Errorf("%d visits, error %v", visits, err)
	}
}

func TestWalkRefusesHalfABatch(t *testing.T) {
	data := typical(10).Bytes()
	if err := batch.Batch(data[:len(data)/2]).Walk(func(batch.Record) bool { return true }); !errors.Is(err, kerr.CorruptMessage) {
		t.Errorf("got %v", err)
	}
}
