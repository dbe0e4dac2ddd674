package log

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/klamm/klamm/internal/batch"
)

func openOnDisk(tb testing.TB, path string) *Dir {
	tb.Helper()
	dir, err := OpenDir(DirOptions{Path: path, maxOpenFiles: 512})
	must(tb, err)
	tb.Cleanup(func() { must(tb, dir.Close()) })
	return dir
}

func openLog(tb testing.TB, dir *Dir, partition int) *Log {
	tb.Helper()
	l, err := dir.Open(Options{Topic: "bench", Partition: int32(partition), Config: defaults()})
	must(tb, err)
	return l
}

// appender returns a function that appends an idempotent producer's next batch.
func appender(tb testing.TB, l *Log, valueSize int) func() {
	b := build(&batch.Producer{ID: 1}, valueSize, 1000)
	options := AppendOptions{Now: time.Now()}
	var sequence uint32
	return func() {
		binary.BigEndian.PutUint32(b[53:], sequence) // Append does not look at the CRC
		sequence++
		if _, err := l.Append(b, options); err != nil {
			tb.Fatal(err)
		}
	}
}

func find(tb testing.TB, l *Log, offset int64) {
	slice, err := l.Read(one(offset))
	if err != nil || slice.Records.Len() == 0 {
		tb.Fatalf("nothing at offset %d: %v", offset, err)
	}
	slice.Records.Release()
}

func TestAppendAndTailReadDoNotAllocate(t *testing.T) {
	l := openLog(t, openOnDisk(t, t.TempDir()), 0)
	appendNext := appender(t, l, 100)
	allocations := testing.AllocsPerRun(1, func() { // its first run warms up
		for range 80 {
			appendNext()
			find(t, l, l.Bounds().End-1)
			slice, err := l.Read(ReadOptions{Offset: l.Bounds().End - 1, Limit: l.Stable(l.Bounds().End), AtLeastOne: true, WithAborted: true})
			must(t, err)
			slice.Records.Release()
		}
	})
	if allocations > 1 { // the newest index entries may need more room
		t.Errorf("80 appends and reads made %v allocations", allocations)
	}
}

func heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestIdleLogTakesLittleMemory(t *testing.T) {
	const logs = 20_000
	dir := openOnDisk(t, t.TempDir())
	before, goroutines := heap(), runtime.NumGoroutine()
	for i := range logs {
		openLog(t, dir, i).BeginEpoch(0)
	}
	if each := (heap() - before) / logs; each > 700 || runtime.NumGoroutine() > goroutines {
		t.Errorf("each log takes %d bytes, and there are %d more goroutines", each, runtime.NumGoroutine()-goroutines)
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{100, 16 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			appendNext := appender(b, openLog(b, openOnDisk(b, b.TempDir()), 0), size)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				appendNext()
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	const batches = 100_000
	l := openLog(b, openOnDisk(b, b.TempDir()), 0)
	appendNext := appender(b, l, 1000)
	for range batches {
		appendNext()
	}
	for name, offset := range map[string]func() int64{
		"tail":     func() int64 { return batches - 1 },
		"anywhere": func() int64 { return rand.Int64N(batches) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				find(b, l, offset())
			}
		})
	}
}

// BenchmarkManyLogs takes 5,000 logs with a batch each through a crash and a clean restart.
func BenchmarkManyLogs(b *testing.B) {
	const logs = 5000
	spent := map[string]time.Duration{}
	timed := func(name string, do func()) {
		start := time.Now()
		do()
		spent[name] += time.Since(start)
	}
	for b.Loop() {
		path := b.TempDir()
		var dir *Dir
		start := func(use func(*Log)) func() {
			return func() {
				dir = openOnDisk(b, path)
				for i := range logs {
					use(openLog(b, dir, i))
				}
			}
		}
		check := func(l *Log) { equal(b, "end", l.Bounds().End, 20) }
		timed("create", start(func(l *Log) {
			_, err := l.Append(from(1, 0, 0, 20), AppendOptions{})
			must(b, err)
		}))
		abandon(dir)
		must(b, dir.lock.Close())
		dir.closed = true
		timed("recover", start(check))
		timed("close", func() { must(b, dir.Close()) })
		timed("start", start(check))
	}
	for name, total := range spent {
		b.ReportMetric(float64(total.Milliseconds())/float64(b.N), name+"-ms")
	}
}
