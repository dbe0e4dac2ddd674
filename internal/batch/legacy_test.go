package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// oldMessage encodes with kmsg, so that the tests do not rest on appendMessage.
func oldMessage(format int8, codec Codec, r Record) []byte {
	encoded := (&kmsg.MessageV0{Offset: r.Offset, Attributes: int8(codec), Key: r.Key, Value: r.Value}).AppendTo(nil)
	if format == 1 {
		encoded = (&kmsg.MessageV1{Offset: r.Offset, Magic: 1, Attributes: int8(codec), Timestamp: r.Timestamp, Key: r.Key, Value: r.Value}).AppendTo(nil)
	}
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-12))
	binary.BigEndian.PutUint32(encoded[12:], crc32.ChecksumIEEE(encoded[16:]))
	return encoded
}

func oldRun(format int8, records ...Record) (run []byte) {
	for _, r := range records {
		run = append(run, oldMessage(format, None, r)...)
	}
	return run
}

func oldWrapper(format int8, codec Codec, inner []byte) []byte {
	var value bytes.Buffer
	check(codec.atDefaultLevel().compress(&value, func(w io.Writer) error {
		_, err := w.Write(inner)
		return err
	}))
	if frame := value.Bytes(); codec == LZ4 && format == 0 {
		frame[6] = byte(xxh32(frame[:6]) >> 8)
	}
	return oldMessage(format, codec, Record{Value: value.Bytes()})
}

func oldRecords(format int8) []Record {
	records := []Record{
		{Offset: 0, Timestamp: 7, Key: []byte("k"), Value: []byte("v")},
		{Offset: 1, Timestamp: 5, Value: []byte{}},
		{Offset: 2, Timestamp: 9, Key: []byte{}, Value: bytes.Repeat([]byte("x"), 2*mib)}, // outgrows the first lane
		{Offset: 3, Timestamp: 8, Key: []byte("gone")},
	}
	for i := 0; format == 0 && i < len(records); i++ {
		records[i].Timestamp = -1
	}
	return records
}

func TestOldMessagesBecomeOneBatchInTheirCodec(t *testing.T) {
	for format := range int8(2) {
		for codec := None; codec <= LZ4; codec++ {
			want := oldRecords(format)
			data := oldRun(format, want...)
			if codec != None {
				data = slices.Concat(oldWrapper(format, codec, oldRun(format, want[0])), oldWrapper(format, codec, oldRun(format, want[1:]...)))
			}
			b, err := Upgrade(append(data, oldRun(format, want[0])[:20]...), Rules{})
			if err == nil {
				b, err = Admit(b, Rules{MaxBytes: 4 * mib, TimestampBeforeMax: math.MaxInt64}, 10)
			}
			if err != nil {
				t.Fatalf("format %d, %s: %v", format, codec, err)
			}
			var got []Record
			err = b.Walk(func(r Record) bool {
				got = append(got, Record{Offset: r.Offset, Timestamp: r.Timestamp, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
				return true
			})
			if err != nil || b.Codec() != codec || !reflect.DeepEqual(got, want) {
				t.Errorf("format %d, %s: got %d other records in %s (%v)", format, codec, len(got), b.Codec(), err)
			}
		}
	}
}

func TestBadOldMessagesAreRefused(t *testing.T) {
	good := oldRun(1, Record{Value: []byte("value")})
	flipped := slices.Clone(good)
	flipped[len(flipped)-1]++
	negative := slices.Clone(good)
	negative[8] = 0xff
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"a fragment alone":        {good[:20], kerr.InvalidRecord},
		"a wrong CRC":             {flipped, kerr.CorruptMessage},
		"a wrong inner CRC":       {oldWrapper(1, Gzip, flipped), kerr.CorruptMessage},
		"a negative size":         {negative, kerr.CorruptMessage},
		"an inner fragment":       {oldWrapper(1, Gzip, good[:20]), kerr.InvalidRecord},
		"an empty wrapper":        {oldWrapper(1, Gzip, nil), kerr.InvalidRecord},
		"a wrapper in a wrapper":  {oldWrapper(1, Gzip, oldWrapper(1, Gzip, good)), kerr.InvalidRecord},
		"two formats":             {oldWrapper(0, Snappy, good), kerr.InvalidRecord},
		"zstd":                    {oldWrapper(1, Zstd, good), kerr.UnsupportedCompressionType},
		"one bomb":                {oldWrapper(1, Gzip, oldRun(1, Record{Value: make([]byte, 2000)})), kerr.MessageTooLarge},
		"many small bombs":        {bytes.Repeat(oldWrapper(1, Gzip, oldRun(1, Record{Value: make([]byte, 500)})), 3), kerr.MessageTooLarge},
		"a value that is no gzip": {oldMessage(1, Gzip, Record{Value: []byte("plain")}), kerr.UnknownServerError},
	} {
		if _, err := Upgrade(c.data, Rules{MaxInflatedBytes: 1000}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestBatchesBecomePlainMessagesWithinTheLimit(t *testing.T) {
	records := oldRecords(1)
	builder := Builder{Codec: Zstd}
	for _, r := range records {
		builder.Add(r.Timestamp, r.Key, r.Value)
	}
	marker := Marker{ProducerID: 1, Commit: true}.Build(0)
	marker.SetBaseOffset(4)
	stored := slices.Concat(builder.Build(), marker)
	for _, c := range []struct {
		how  Downgrade
		want []Record
	}{
		{Downgrade{Format: 0, MaxBytes: 4 * mib}, records},
		{Downgrade{Format: 1, From: 1, MaxBytes: 4 * mib}, records[1:]},
		{Downgrade{Format: 1, MaxBytes: 1000}, records[:2]},
		{Downgrade{Format: 1, From: 2, MaxBytes: 1}, records[2:3]},
	} {
		if got, _, err := c.how.Messages(stored); err != nil || !bytes.Equal(got, oldRun(c.how.Format, c.want...)) {
			t.Errorf("%+v: got %d other bytes (%v)", c.how, len(got), err)
		}
	}
	if got, next, err := (Downgrade{From: 4, MaxBytes: 1000}).Messages(marker); len(got) > 0 || next != 5 || err != nil {
		t.Errorf("a marker gave %d bytes and the offset %d (%v)", len(got), next, err)
	}
	stored[HeaderSize]++
	if _, _, err := (Downgrade{MaxBytes: 1000}).Messages(stored); !errors.Is(err, kerr.CorruptMessage) {
		t.Errorf("a damaged batch gave %v", err)
	}
}

func TestOldFormatsHold16MiBAtOnce(t *testing.T) {
	value := make([]byte, 16*mib+1)
	if _, err := Upgrade(oldRun(1, Record{Value: value}), Rules{}); !errors.Is(err, kerr.MessageTooLarge) {
		t.Errorf("writing gave %v", err)
	}
	var builder Builder
	builder.Add(0, nil, value)
	if _, _, err := (Downgrade{MaxBytes: mib}).Messages(builder.Build()); !errors.Is(err, kerr.MessageTooLarge) {
		t.Errorf("reading gave %v", err)
	}
}
