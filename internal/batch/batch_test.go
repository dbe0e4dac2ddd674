package batch_test

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/batch/batchtest"
)

func TestAccessorsNeedOnlyTheHeader(t *testing.T) {
	whole := batchtest.Draft{
		FirstOffset: 100, PartitionLeaderEpoch: 2, Magic: 2, Attributes: 0x13, LastOffsetDelta: 4, FirstTimestamp: 5, MaxTimestamp: 6,
		ProducerID: 7, ProducerEpoch: 8, FirstSequence: 9, NumRecords: 3, Records: make([]byte, 10),
	}.Bytes()
	b := batch.Batch(whole[:batch.HeaderSize:batch.HeaderSize])
	got := []any{
		b.BaseOffset(), b.LastOffset(), b.Size(), b.LeaderEpoch(), b.Magic(), b.Codec(), b.LogAppendTime(), b.Transactional(), b.Control(),
		b.BaseTimestamp(), b.MaxTimestamp(), b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), b.LastSequence(), b.RecordCount(),
	}
	want := []any{
		int64(100), int64(104), 71, int32(2), int8(2), batch.LZ4, false, true, false,
		int64(5), int64(6), int64(7), int16(8), int32(9), int32(13), int32(3),
	}
	if !slices.Equal(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
	if b.ValidCRC() {
		t.Error("a header alone passes for a valid batch")
	}
}

func TestSequencesWrapToZero(t *testing.T) {
	for base, want := range map[int32]int32{-1: -1, math.MaxInt32 - 2: math.MaxInt32, math.MaxInt32 - 1: 0, math.MaxInt32: 1} {
		b := batch.Batch(batchtest.Draft{FirstSequence: base, LastOffsetDelta: 2}.Bytes())
		if got := b.LastSequence(); got != want {
			t.Errorf("three records from %d end at %d, want %d", base, got, want)
		}
	}
}

func TestAssigningOffsetAndEpochKeepsTheCRC(t *testing.T) {
	b := batch.Batch(typical(3).Bytes())
	b.SetBaseOffset(1 << 50)
	b.SetLeaderEpoch(9)
	if b.BaseOffset() != 1<<50 || b.LeaderEpoch() != 9 || !b.ValidCRC() {
		t.Errorf("offset %d, epoch %d, valid %v", b.BaseOffset(), b.LeaderEpoch(), b.ValidCRC())
	}
}

func TestAllEndsAtTheFirstBatchThatIsNotWhole(t *testing.T) {
	first, second := typical(1).Bytes(), typical(2).Bytes()
	for name, tail := range map[string][]byte{
		"nothing":         nil,
		"half a header":   first[:30],
		"most of a batch": first[:len(first)-1],
		"zeros":           make([]byte, 100),
		"negative length": bytes.Repeat([]byte{0xf0}, 100),
	} {
		if got := slices.Collect(batch.All(slices.Concat(first, second, tail))); !reflect.DeepEqual(got, []batch.Batch{first, second}) {
			t.Errorf("before %s: got %d batches, or the wrong ones", name, len(got))
		}
	}
}

func TestBuilderEncodesAsAnotherLibraryDoes(t *testing.T) {
	builder := batch.Builder{Producer: &batch.Producer{ID: 7, Epoch: 8, Sequence: 9}}
	for range 2 { // it is empty again after Build
		long := make([]byte, 20_000)
		builder.Add(now, nil, []byte{})
		builder.Add(now+70, []byte("key"), nil)
		builder.Add(now-1e9, long[:64], long)
		d := batchtest.New(now,
			batchtest.Record(0, 0, nil, []byte{}), batchtest.Record(1, 70, []byte("key"), nil), batchtest.Record(2, -1e9, long[:64], long))
		d.MaxTimestamp, d.ProducerID, d.ProducerEpoch, d.FirstSequence = now+70, 7, 8, 9
		if size, want := builder.Len(), d.Bytes(); size != len(want) || !bytes.Equal(builder.Build(), want) {
			t.Fatalf("built %d bytes that differ from the %d wanted", size, len(want))
		}
	}
}

func TestBuilderCompressesWhatAClientCanInflate(t *testing.T) {
	value := bytes.Repeat([]byte("value "), 30_000)
	for codec := batch.Gzip; codec <= batch.Zstd; codec++ {
		builder := batch.Builder{Codec: codec}
		builder.Add(now, nil, value)
		b := admit(t, builder.Build(), lenient)
		got, err := kgo.DefaultDecompressor().Decompress(b[batch.HeaderSize:], kgo.CompressionCodecType(b.Codec()))
		if err != nil || b.Codec() != codec || !bytes.Equal(got, batchtest.Record(0, 0, nil, value)) {
			t.Errorf("%v: built %v, which inflates to %d bytes: %v", codec, b.Codec(), len(got), err)
		}
	}
}

// kafka-python takes a frame with other version fields for a bare block.
func TestSnappyIsFramedAsJavaFramesIt(t *testing.T) {
	builder := batch.Builder{Codec: batch.Snappy}
	builder.Add(now, nil, []byte("value"))
	const header = "\x82SNAPPY\x00" + "\x00\x00\x00\x01" + "\x00\x00\x00\x01"
	if got := builder.Build()[batch.HeaderSize:]; !bytes.HasPrefix(got, []byte(header)) {
		t.Errorf("the records are %x", got)
	}
}
