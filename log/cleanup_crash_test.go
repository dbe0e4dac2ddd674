package log

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk/disktest"
)

// changes are the ways in which a log of 20 offsets loses or gains segments, each with the bounds that it leaves.
var changes = []struct {
	name   string
	after  Bounds
	change func(*Log) error
}{
	{"retention", Bounds{8, 20}, func(l *Log) error { return l.applyRetention(time.UnixMilli(1075)) }},
	{"retention of all", Bounds{20, 20}, func(l *Log) error { return l.applyRetention(time.UnixMilli(5000)) }},
	{"delete before", Bounds{11, 20}, func(l *Log) error { return l.DeleteBefore(11) }},
	{"compaction", Bounds{0, 20}, func(l *Log) error { return compactWith(l, 100, 0) }},
	{"merge", Bounds{0, 20}, func(l *Log) error {
		l.SetConfig(func(c Config) Config { c.SegmentBytes = 1 << 20; return c }(compacting()))
		return compactWith(l, 5, 0)
	}},
	{"truncate", Bounds{0, 10}, func(l *Log) error { return l.Truncate(11) }},
	{"truncate a segment", Bounds{0, 8}, func(l *Log) error { return l.Truncate(8) }},
	{"reset ahead", Bounds{50, 50}, func(l *Log) error { return l.Reset(50) }},
	{"reset back", Bounds{8, 8}, func(l *Log) error { return l.Reset(8) }},
	{"replicate a gap", Bounds{0, farOffset + 1}, func(l *Log) error {
		_, err := l.Replicate(farBatch(), time.Now())
		return err
	}},
}

const farOffset = 1 << 33

func farBatch() batch.Batch { return at(farOffset, 3, keyed(nil, 300, "far=1")) }

func beforeChange(t tester) *rig {
	t.Helper()
	config := compacting()
	config.SegmentBytes, config.Delete, config.Retention = 400, true, time.Second
	r := newRig(t, config)
	for i := range int64(10) {
		r.epoch = int32(i / 3)
		r.append(keyed(&batch.Producer{ID: 7, Sequence: int32(2 * i)}, 20*i, fmt.Sprintf("a%d=%03d b%d=%03d", i%3, i, i%5, i)))
		r.settle()
	}
	r.sync()
	must(t, r.dir.tidy())
	return r
}

// survives starts a broker on fs. The change must be there whole or, unless it is done, not at all; and the log must
// take a batch that outlasts the next power cut.
func survives(before *rig, fs *disktest.FS, name string, after Bounds, done bool) {
	t := before.t
	t.Helper()
	r := before.on(fs)
	defer abandon(r.dir)
	must(t, r.log.Err())
	bounds := r.log.Bounds()
	// A segment may begin after the gap before its batch is there.
	if bounds != after && (done || bounds != Bounds{0, 20} && bounds != Bounds{0, farOffset}) {
		t.Fatalf("the log holds %+v", bounds)
	}
	var cleanable int64
	if name == "compaction" || name == "merge" {
		cleanable = 16
		if done {
			equal(t, "compacted", r.log.Compacted(), cleanable)
		}
	}
	r.want = slices.DeleteFunc(append(r.want, farBatch()), func(b batch.Batch) bool { return b.BaseOffset() >= bounds.End })
	if bounds.Start < bounds.End {
		equal(t, "last sequence", int64(r.log.Producers()[0].LastSequence), min(bounds.End, 20)-1)
	}
	r.noTransientFiles()
	r.epoch = 9
	r.append(keyed(nil, 500, "next=1"))
	r.sync()
	r = r.afterPowerCut()
	defer abandon(r.dir)
	equal(t, "bounds after the next batch", r.log.Bounds(), Bounds{bounds.Start, bounds.End + 1})
	agrees(t, r.log, r.want, cleanable)
}

func TestCrashAtEveryDiskCallOfASwapLeavesItDoneOrNotBegun(t *testing.T) {
	t.Parallel()
	for _, c := range changes {
		r := beforeChange(t)
		var mu sync.Mutex
		var disks []*disktest.FS
		r.fs.SetHook(func(call disktest.Call) error {
			mu.Lock()
			defer mu.Unlock()
			if call.Op != disktest.Read && call.Op != disktest.Size {
				disks = append(disks, r.fs.Kill())
			}
			return nil
		})
		must(t, c.change(r.log))
		r.settle()
		for i := 0; i < len(disks); i += stride {
			for _, seed := range []uint64{0, uint64(2*i + 1), uint64(2*i + 2)} {
				r.t = labelled{t, fmt.Sprintf("%s, power cut %d before call %d", c.name, seed, i)}
				survives(r, disks[i].PowerCut(seed), c.name, c.after, false)
			}
			r.t = labelled{t, fmt.Sprintf("%s, kill before call %d", c.name, i)}
			survives(r, disks[i], c.name, c.after, false)
		}
		r.t = labelled{t, c.name}
		r.noTransientFiles()
		survives(r, r.fs.PowerCut(0), c.name, c.after, true)
	}
}

func TestErrorAtEveryDiskCallOfASwapLeavesItDoneOrNotBegun(t *testing.T) {
	t.Parallel()
	for _, c := range changes {
		counted := beforeChange(t)
		calls := record(counted.fs)
		must(t, c.change(counted.log))
		for n := len(calls()); n > 0; n -= stride {
			for _, fault := range []error{syscall.EIO, syscall.EMFILE} {
				r := beforeChange(labelled{t, fmt.Sprintf("%s, %v at %+v", c.name, fault, calls()[n-1])})
				r.fs.SetHook(func(call disktest.Call) error {
					// A want of descriptors lasts, or closing another would cure it.
					if fault == syscall.EIO && call.N == n || fault == syscall.EMFILE && call.N >= n && (call.Op == disktest.Open || call.Op == disktest.SyncDir) { //nolint:errorlint // not wrapped
						return fault
					}
					return nil
				})
				done := c.change(r.log) == nil
				r.settle()
				r.fs.SetHook(nil)
				agrees(r.t, r.log, append(slices.Clone(r.want), farBatch()), math.MaxInt64)
				survives(r, r.fs.PowerCut(0), c.name, c.after, done)
				_ = r.dir.Close()
				survives(r, r.fs, c.name, c.after, done)
			}
		}
	}
}

func TestReadersInFlightOutliveTheirSegments(t *testing.T) {
	for _, c := range changes {
		r := beforeChange(labelled{t, c.name})
		slice, err := r.log.Read(one(0))
		must(r.t, err)
		must(r.t, c.change(r.log))
		r.settle()
		r.dir.files.CloseIdle()
		r.dir.files.CloseIdle()
		got := make([]byte, slice.Records.Len())
		must(r.t, slice.Records.ReadInto(got))
		equal(r.t, "the same bytes", bytes.Equal(got, r.want[0]), true)
		slice.Records.Release()
		r.noTransientFiles()
		agrees(r.t, r.afterPowerCut().log, append(r.want, farBatch()), 16)
	}
}
