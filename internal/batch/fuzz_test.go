package batch_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/batch/batchtest"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/fuzztest"
)

// FuzzAdmit holds that a refusal changes nothing, and that whatever is admitted can be read back.
func FuzzAdmit(f *testing.F) {
	for _, c := range batchtest.Cases(now) {
		f.Add(c.Data, false)
		f.Add(c.Data, true)
	}
	f.Fuzz(func(t *testing.T, sent []byte, seal bool) {
		sent = slices.Clone(sent)
		if seal && len(sent) >= batch.HeaderSize {
			batchtest.Seal(sent) // or hardly any mutation gets past the CRC
		}
		data := slices.Clone(sent)
		b, err := batch.Admit(data, inflatingTo(10*mib), now)
		if err != nil {
			if kerr.IsRetriable(err) && errcode.Of(err) != kerr.CorruptMessage.Code {
				t.Errorf("invites a retry with %v", err)
			}
			if !bytes.Equal(data, sent) {
				t.Error("the refused data was changed")
			}
			return
		}
		all := records(t, b)
		if !b.ValidCRC() || b.Control() || int64(len(all)) != b.LastOffset()+1 {
			t.Fatalf("admitted %x, with %d records", []byte(b), len(all))
		}
		for i, r := range all {
			if r.Offset != int64(i) || r.Timestamp > b.MaxTimestamp() && !batch.Batch(sent).LogAppendTime() {
				t.Fatalf("record %d has offset %d and timestamp %d, in a batch up to %d", i, r.Offset, r.Timestamp, b.MaxTimestamp())
			}
		}
	})
}

func fewRecords() batchtest.Draft {
	return batchtest.New(now, batchtest.Record(0, 5, []byte("k"), bytes.Repeat([]byte("ab"), 80)), batchtest.Record(1, -3, nil, []byte{}),
		batchtest.Record(2, 0, []byte("k"), nil, kmsg.Header{Key: "h", Value: []byte("v")}))
}

// FuzzCompressedRecords holds that whatever is admitted under a codec, the libraries of consumers inflate to the same
// records, and that compaction can rewrite it.
func FuzzCompressedRecords(f *testing.F) {
	formats := append([]batchtest.Format{batchtest.LZ4With("checked", lz4.BlockChecksumOption(true))}, batchtest.Compressing...)
	for _, format := range formats {
		draft := fewRecords().In(format)
		f.Add(uint8(format.Codec-1), uint8(draft.NumRecords), draft.Records)
	}
	f.Fuzz(func(t *testing.T, number, count uint8, compressed []byte) {
		codec := batch.Codec(number%4) + 1
		draft := fewRecords()
		draft.NumRecords, draft.LastOffsetDelta = int32(count), int32(count)-1
		sent := draft.With(func(d *batchtest.Draft) { d.Attributes, d.Records = d.Attributes|int16(codec), compressed }).Bytes()
		var b batch.Batch
		var err error
		if fuzztest.Within(t, 64*mib, func() { b, err = batch.Admit(sent, inflatingTo(2*mib), now) }); err != nil {
			return
		}
		// Kafka's consumer does not verify the checksum of a whole LZ4 frame, and neither does its broker.
		if draft.Records, err = inflate(codec, compressed); err != nil && !errors.Is(err, lz4.ErrInvalidFrameChecksum) {
			t.Fatalf("admitted what the %v library refuses: %v", codec, err)
		}
		want := records(t, admit(t, draft.Bytes(), lenient))
		if got := records(t, b); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, and the %v library gives %v", got, codec, want)
		}
		rest, err := b.Filter(func(r batch.Record) bool { return r.Offset > 0 }, -1)
		if err != nil || !rest.ValidCRC() || !reflect.DeepEqual(records(t, rest), append([]batch.Record(nil), want[1:]...)) {
			t.Fatalf("without its first record it is %x, %v", rest, err)
		}
	})
}

func inflate(codec batch.Codec, compressed []byte) ([]byte, error) {
	switch source := bytes.NewReader(compressed); codec {
	case batch.Gzip:
		r, err := gzip.NewReader(source)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	case batch.Snappy:
		return xerial.Decode(compressed)
	case batch.LZ4:
		return io.ReadAll(lz4.NewReader(source))
	default:
		return zstd.DecodeTo(nil, compressed)
	}
}

// FuzzPlainRecords holds that records which are admitted mean the same to kmsg, and are admitted in every codec too,
// where they are read in chunks.
func FuzzPlainRecords(f *testing.F) {
	f.Add(uint8(3), uint8(0), fewRecords().Records)
	f.Add(uint8(1), uint8(2), batchtest.Record(0, 0, nil, []byte{}, kmsg.Header{Key: "h"}))
	f.Fuzz(func(t *testing.T, count, blockSize uint8, plain []byte) {
		draft := batchtest.New(now).With(func(d *batchtest.Draft) {
			d.NumRecords, d.LastOffsetDelta, d.Records = int32(count), int32(count)-1, plain
		})
		b, err := batch.Admit(draft.Bytes(), lenient, now)
		inBlocks := batchtest.Format{Codec: batch.Snappy, Compress: func(data []byte) []byte {
			framed := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
			for part := range slices.Chunk(data, int(blockSize)+1) {
				block := snappy.Encode(nil, part)
				framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(block))), block...)
			}
			return framed
		}}
		chunked, chunkedErr := batch.Admit(draft.In(inBlocks).Bytes(), lenient, now)
		if (err == nil) != (chunkedErr == nil) {
			t.Fatalf("whole it gives %v, and in chunks %v", err, chunkedErr)
		} else if err != nil {
			return
		}
		var want []batch.Record
		for len(plain) > 0 {
			var r kmsg.Record
			length, width := binary.Varint(plain)
			if err := r.ReadFrom(plain[:width+int(length)]); err != nil {
				t.Fatalf("admitted a record that kmsg refuses: %v", err)
			}
			want, plain = append(want, batch.Record{Offset: int64(r.OffsetDelta), Timestamp: now + r.TimestampDelta64, Key: r.Key, Value: r.Value}), plain[width+int(length):]
		}
		if whole, inChunks := records(t, b), records(t, chunked); !reflect.DeepEqual(whole, want) || !reflect.DeepEqual(inChunks, want) {
			t.Fatalf("whole it is %v, in chunks %v, and to kmsg %v", whole, inChunks, want)
		}
	})
}
