package logfiles

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/batch/batchtest"
)

// FuzzVerify holds that any files get a verdict, and a clean one only if the segment is whole batches in order.
func FuzzVerify(f *testing.F) {
	first, second := batchtest.New(5, batchtest.Record(0, 0, nil, nil)), batchtest.New(9, batchtest.Record(0, 0, nil, []byte("v"))).In(batchtest.Gzip)
	second.FirstOffset = 1
	index := []byte{0, 0, 0, 1, 0, 0, 0, byte(len(first.Bytes()))}
	f.Add(slices.Concat(first.Bytes(), second.Bytes()), index, []byte{7: 9, 11: 1})
	f.Add(slices.Concat(second.Bytes(), first.Bytes()), []byte{}, []byte{})
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, segment, index, timeIndex []byte) {
		segment = slices.Clone(segment)
		var whole []byte
		var next, records int64
		for b := range batch.All(segment) {
			if batchtest.Seal(b); b.BaseOffset() >= next {
				whole, next, records = append(whole, b...), b.LastOffset()+1, records+int64(b.RecordCount())
			}
		}
		for suffix, data := range map[string][]byte{".log": segment, ".index": index, ".timeindex": timeIndex} {
			if err := os.WriteFile(filepath.Join(folder, "00000000000000000000"+suffix), data, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		verdict, err := Verify(folder)
		if err != nil || len(verdict.Damage) == 0 && (!bytes.Equal(whole, segment) || verdict.Records != records) {
			t.Errorf("got %+v and %v, with %d records in %d sound bytes of %d", verdict, err, records, len(whole), len(segment))
		}
	})
}

func TestOnly100FaultsOfASegmentAreListed(t *testing.T) {
	var builder batch.Builder
	builder.Add(0, nil, []byte("v"))
	damaged := builder.Build()
	damaged[len(damaged)-1]++
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "00000000000000000000.log"), bytes.Repeat(damaged, 150), 0o600); err != nil {
		t.Fatal(err)
	}
	if v, err := Verify(folder); err != nil || v.Batches != 150 || len(v.Damage) != 100 {
		t.Errorf("%d batches have %d faults (%v)", v.Batches, len(v.Damage), err)
	}
}
