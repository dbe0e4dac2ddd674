package batch_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/batch/batchtest"
	"github.com/klamm/klamm/internal/errcode"
)

const (
	now = 1_700_000_000_000
	mib = 1 << 20
)

var lenient = batch.Rules{
	MaxBytes: math.MaxInt32, AllowZstd: true, TimestampBeforeMax: math.MaxInt64, TimestampAfterMax: math.MaxInt64,
}

func rulesFor(c batchtest.Case) batch.Rules {
	return batch.Rules{
		MaxBytes: batchtest.MaxBytes, RequireKeys: c.Compacted, LogAppendTime: c.LogAppendTime, AllowZstd: !c.BeforeZstd,
		TimestampBeforeMax: batchtest.TimestampBeforeMax, TimestampAfterMax: batchtest.TimestampAfterMax,
	}
}

func admit(t testing.TB, data []byte, rules batch.Rules) batch.Batch {
	t.Helper()
	b, err := batch.Admit(data, rules, now)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func badRecords(err error) (indexes []int32) {
	if refused, ok := errors.AsType[*batch.RecordErrors](err); ok {
		for _, r := range refused.Records {
			indexes = append(indexes, r.Index)
		}
	}
	return indexes
}

// The compatibility tests send the same cases to the real Kafka.
func TestAdmitAnswersAsKafkaDoes(t *testing.T) {
	for _, c := range batchtest.Cases(now) {
		t.Run(c.Name, func(t *testing.T) {
			data := slices.Clone(c.Data)
			b, err := batch.Admit(data, rulesFor(c), now)
			if got := kerr.TypedErrorForCode(errcode.Of(err)); got != c.Want {
				t.Fatalf("got %v (%v), want %v", got, err, c.Want)
			}
			if got := badRecords(err); !slices.Equal(got, c.BadRecords) {
				t.Errorf("refused records %v, want %v", got, c.BadRecords)
			}
			if err != nil && !bytes.Equal(data, c.Data) {
				t.Error("the refused data was changed")
			}
			if err == nil && (!b.ValidCRC() || len(b) != b.Size()) {
				t.Errorf("admitted %d bytes that are not exactly one valid batch", len(b))
			}
		})
	}
}

func TestAdmitSetsTheTimestampAndItsType(t *testing.T) {
	const claimsAppendTime = 0x08
	for _, c := range []struct {
		name          string
		attributes    int16
		claimedMax    int64
		logAppendTime bool
		want          int64
	}{
		{name: "true", claimedMax: 1009, want: 1009},
		{name: "missing", claimedMax: -1, want: 1009},
		{name: "overstated", claimedMax: 5000, want: 1009},
		{name: "passed off as the broker's", attributes: claimsAppendTime, claimedMax: 1009, want: 1009},
		{name: "replaced", claimedMax: 1009, logAppendTime: true, want: now},
	} {
		for _, f := range []batchtest.Format{batchtest.Plain, batchtest.LZ4} {
			d := batchtest.New(1000, batchtest.Record(0, 0, nil, nil), batchtest.Record(1, 9, nil, nil), batchtest.Record(2, -4, nil, nil))
			d.Attributes, d.MaxTimestamp = c.attributes, c.claimedMax
			rules := lenient
			rules.LogAppendTime = c.logAppendTime
			b := admit(t, d.In(f).Bytes(), rules)

			d.Attributes, d.MaxTimestamp = 0, c.want
			if c.logAppendTime {
				d.Attributes = claimsAppendTime
			}
			if want := d.In(f).Bytes(); !bytes.Equal(b, want) {
				t.Errorf("%s, in %s:\n got %x\nwant %x", c.name, f.Name, []byte(b), want)
			}
		}
	}
}

func TestBoundsAreInclusive(t *testing.T) {
	data := batchtest.New(now, batchtest.Record(0, -10, nil, nil), batchtest.Record(1, 20, nil, nil)).Bytes()
	admit(t, data, batch.Rules{MaxBytes: len(data), TimestampBeforeMax: 10, TimestampAfterMax: 20})

	_, err := batch.Admit(data, batch.Rules{MaxBytes: len(data), TimestampBeforeMax: 9, TimestampAfterMax: 19}, now)
	if got := badRecords(err); !slices.Equal(got, []int32{0, 1}) {
		t.Errorf("a millisecond out of bounds: refused records %v (%v), want both", got, err)
	}
	if _, err := batch.Admit(data, batch.Rules{MaxBytes: len(data) - 1}, now); !errors.Is(err, kerr.MessageTooLarge) {
		t.Errorf("a byte too large: got %v", err)
	}
}

func TestOnlyTheFirstThousandBadRecordsAreListed(t *testing.T) {
	var builder batch.Builder
	for range 5000 {
		builder.Add(now, nil, nil)
	}
	builder.Add(now+1, []byte("key"), nil)
	_, err := batch.Admit(builder.Build(), batch.Rules{MaxBytes: mib, RequireKeys: true}, now)
	if got := badRecords(err); len(got) != 1000 || got[999] != 999 {
		t.Errorf("listed %d records", len(got))
	}
	if !errors.Is(err, kerr.InvalidTimestamp) {
		t.Errorf("an unlisted timestamp must still decide the code: got %v", err)
	}
}
