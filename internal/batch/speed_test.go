package batch_test

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/batch/batchtest"
)

// typical drafts records of 100 bytes that compress about as well as JSON does.
func typical(count int32) batchtest.Draft {
	random := rand.New(rand.NewPCG(1, 2))
	var encoded [][]byte
	for i := range count {
		value := fmt.Appendf(nil, `{"user":%08d,"action":"page_view","path":"/products/%06d","session":"%016x","ok":true}`,
			random.IntN(1e8), random.IntN(1e6), random.Uint64())
		encoded = append(encoded, batchtest.Record(i, int64(i/100), nil, value))
	}
	return batchtest.New(now, encoded...)
}

func TestAdmitAllocatesNothing(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection takes idle inflaters
	for _, f := range batchtest.Formats {
		if f.Codec == batch.Zstd && raceDetector() {
			continue // the library keeps its tables in a sync.Pool, which then drops some on purpose
		}
		data := typical(2000).In(f).Bytes()
		if allocs := testing.AllocsPerRun(100, func() { admit(t, data, lenient) }); allocs > 0 {
			t.Errorf("%s: %v allocations for each batch", f.Name, allocs)
		}
	}
}

func raceDetector() bool {
	build, _ := debug.ReadBuildInfo()
	return slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestWalkingAllocatesNothingForEachRecord(t *testing.T) {
	b := batch.Batch(typical(2000).Bytes())
	allocs := testing.AllocsPerRun(10, func() {
		if b.Walk(func(batch.Record) bool { return true }) != nil || b.WalkTimes(func(int64, int64) bool { return true }) != nil {
			t.Fatal("the walk failed")
		}
	})
	if allocs > 2 {
		t.Errorf("%v allocations for two walks", allocs)
	}
}

func BenchmarkAdmit(b *testing.B) {
	run := func(f batchtest.Format, count int32) {
		d := typical(count)
		data := d.In(f).Bytes()
		b.Run(fmt.Sprintf("%s/%d records", f.Name, count), func(b *testing.B) {
			b.SetBytes(int64(len(d.Records)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := batch.Admit(data, lenient, now); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run(batchtest.Plain, 1)
	for _, f := range batchtest.Formats {
		run(f, 600)
	}
}

// BenchmarkZstdAlone is the floor for admitting the same batch.
func BenchmarkZstdAlone(b *testing.B) {
	d := typical(600)
	compressed := batchtest.ZstdStream.Compress(d.Records)
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(len(d.Records)))
	for room := make([]byte, 0, mib); b.Loop(); {
		if _, err := decoder.DecodeAll(compressed, room); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkWalk(b *testing.B) {
	stored := batch.Batch(typical(600).Bytes())
	b.SetBytes(int64(len(stored)))
	for b.Loop() {
		if err := stored.Walk(func(batch.Record) bool { return true }); err != nil {
			b.Fatal(err)
		}
	}
}
