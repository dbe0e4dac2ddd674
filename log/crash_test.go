package log

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/internal/uuid"
)

// promise is what a client may expect of one topic.
type promise struct {
	options       Options
	sent          []batch.Batch // as the log would store them; the last may not have been acknowledged
	acked, synced int64
}

// workload uses a data folder in every way, goes on after errors, and keeps its promises up to date.
type workload struct {
	t    tester
	hook func(*workload, disktest.Call) error

	dir   *Dir
	logs  [2]*Log
	epoch int32

	mu       sync.Mutex
	fs       *disktest.FS
	calls    int
	promises [2]promise
}

func runWorkload(t tester, hook func(*workload, disktest.Call) error) *workload {
	t.Helper()
	w := &workload{t: t, hook: hook}
	for i, topic := range []string{"a", "b"} {
		w.promises[i].options = Options{Topic: topic, TopicID: uuid.UUID{1}, Revision: 1, Config: small()}
	}
	const a, b = 0, 1
	w.start(disktest.New())
	w.append(a, 2)
	w.sync(a)
	w.append(b, 1)
	w.epoch++
	w.append(a, 3) // rolls
	w.tick()
	w.restart()
	w.append(a, 1)
	w.append(b, 1)
	w.sync(b)
	w.recreate(b)
	w.append(b, 2)
	w.crash((*disktest.FS).Kill)
	w.epoch++
	w.append(a, 1)
	w.sync(a)
	w.append(a, 1)
	w.crash(func(fs *disktest.FS) *disktest.FS { return fs.PowerCut(3) })
	w.append(a, 2)
	w.append(b, 1)
	w.sync(a)
	w.sync(b)
	w.tick()
	w.recreate(a)
	w.append(a, 1)
	_ = w.dir.Close()
	return w
}

func (w *workload) update(i int, change func(*promise)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.promises[i])
}

func (w *workload) start(fs *disktest.FS) {
	w.mu.Lock()
	w.fs = fs
	w.mu.Unlock()
	fs.SetHook(func(call disktest.Call) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.calls++
		call.N = w.calls
		return w.hook(w, call)
	})
	options := DirOptions{Path: "data", FS: fs, maxOpenFiles: 2}
	dir, err := OpenDir(options)
	if err != nil {
		dir, err = OpenDir(options)
	}
	must(w.t, err)
	w.dir = dir
	for i := range w.logs {
		w.open(i)
	}
	must(w.t, dir.DeleteStrays())
	dir.chores.idle.Wait()
}

func (w *workload) open(i int) {
	l, err := w.dir.Open(w.promises[i].options)
	must(w.t, err)
	w.logs[i] = l
	if l.ReadErr() != nil {
		return
	}
	end := l.Bounds().End
	if end < w.promises[i].acked {
		w.t.Fatalf("log %s ends at %d, below %d", l.name, end, w.promises[i].acked)
	}
	w.update(i, func(p *promise) {
		p.sent = slices.DeleteFunc(slices.Clone(p.sent), func(b batch.Batch) bool { return b.BaseOffset() >= end })
	})
}

func (w *workload) append(i, n int) {
	l := w.logs[i]
	for range n {
		if l.Err() != nil {
			return
		}
		end := l.Bounds().End
		b := build(&batch.Producer{ID: 7, Sequence: int32(end)}, 20, 10*end, 10*end+int64(w.promises[i].options.TopicID[0]))
		b.SetBaseOffset(end)
		b.SetLeaderEpoch(w.epoch)
		w.update(i, func(p *promise) { p.sent = append(p.sent, b) })
		appended, err := l.Append(bytes.Clone(b), AppendOptions{LeaderEpoch: w.epoch, Now: time.Now()})
		w.dir.chores.idle.Wait()
		if err != nil {
			wantError(w.t, err, kerr.KafkaStorageError)
			return
		}
		l.mu.Lock()
		recoveryPoint := l.recoveryPoint
		l.mu.Unlock()
		w.update(i, func(p *promise) { p.acked, p.synced = appended.End, max(p.synced, recoveryPoint) })
	}
}

func (w *workload) sync(i int) {
	if w.logs[i].Sync(w.promises[i].acked) == nil {
		w.update(i, func(p *promise) { p.synced = p.acked })
	}
}

func (w *workload) tick() {
	w.dir.checkpointLogs(context.Background())
	w.dir.tidyOrWarn()
}

func (w *workload) recreate(i int) {
	w.update(i, func(p *promise) {
		*p = promise{options: p.options}
		p.options.TopicID[0]++
		p.options.Revision++
	})
	must(w.t, w.dir.Delete(w.logs[i]))
	w.dir.chores.idle.Wait()
	w.open(i)
}

func (w *workload) restart() {
	sound := w.logs[0].Err() == nil && w.logs[1].Err() == nil
	if w.dir.Close() == nil && sound {
		for i := range w.logs {
			w.update(i, func(p *promise) { p.synced = p.acked })
		}
	}
	w.start(w.fs)
}

func (w *workload) crash(how func(*disktest.FS) *disktest.FS) {
	abandon(w.dir)
	after := how(w.fs)
	if !sameFiles(after.Files(), w.fs.Files()) {
		for i := range w.logs {
			w.update(i, func(p *promise) { p.acked = p.synced })
		}
	}
	w.start(after)
}

// keeps starts a broker on fs. Each log must hold the front of what was sent, up to the given offset at least, know
// its producer, and take a batch that then survives a power cut.
func keeps(t tester, fs *disktest.FS, promises [2]promise, atLeast func(promise) int64) {
	t.Helper()
	for round := range 2 {
		dir, err := OpenDir(DirOptions{Path: "data", FS: fs})
		must(t, err)
		for i := range promises {
			p := &promises[i]
			l, err := dir.Open(p.options)
			must(t, err)
			must(t, l.Err())
			end := l.Bounds().End
			if end < atLeast(*p) {
				t.Fatalf("log %s ends at %d, below %d", l.name, end, atLeast(*p))
			}
			p.sent = slices.DeleteFunc(slices.Clone(p.sent), func(b batch.Batch) bool { return b.BaseOffset() >= end })
			checkLog(t, l, p.sent)
			if round == 0 {
				p.sent = append(p.sent, goOn(t, l, p.sent))
				p.acked, p.synced = endOf(p.sent), endOf(p.sent)
			}
		}
		abandon(dir)
		fs = fs.PowerCut(0)
	}
}

func goOn(t tester, l *Log, stored []batch.Batch) batch.Batch {
	t.Helper()
	options := AppendOptions{LeaderEpoch: 9, Now: time.Now()}
	for _, b := range stored[max(len(stored)-5, 0):] {
		appended, err := l.Append(bytes.Clone(b), options)
		must(t, err)
		equal(t, "a retry's offset", appended.BaseOffset, b.BaseOffset())
	}
	next := from(7, 0, int32(endOf(stored)), 1)
	appended, err := l.Append(next, options)
	must(t, err)
	must(t, l.Sync(appended.End))
	return next
}

func acked(p promise) int64  { return p.acked }
func synced(p promise) int64 { return p.synced }

// labelled says which case failed.
type labelled struct {
	tester
	label string
}

func (l labelled) Fatalf(format string, args ...any) {
	l.Helper()
	l.tester.Fatalf("%s: %s", l.label, fmt.Sprintf(format, args...))
}

func TestCrashAtEveryDiskCallLosesNothingPromised(t *testing.T) {
	t.Parallel()
	type moment struct {
		call     disktest.Call
		fs       *disktest.FS
		promises [2]promise
	}
	var moments []moment
	runWorkload(t, func(w *workload, call disktest.Call) error {
		moments = append(moments, moment{call, w.fs.Kill(), w.promises})
		return nil
	})
	for i := 0; i < len(moments); i += stride {
		m := moments[i]
		for _, seed := range []uint64{0, uint64(2 * m.call.N), uint64(2*m.call.N + 1)} {
			label := fmt.Sprintf("power cut with seed %d before %+v", seed, m.call)
			keeps(labelled{t, label}, m.fs.PowerCut(seed), m.promises, synced)
		}
		keeps(labelled{t, fmt.Sprintf("kill before %+v", m.call)}, m.fs, m.promises, acked)
	}
}

func TestErrorAtEveryDiskCallLosesNothingPromised(t *testing.T) {
	t.Parallel()
	var calls []disktest.Call
	runWorkload(t, func(_ *workload, call disktest.Call) error {
		calls = append(calls, call)
		return nil
	})
	for i := 0; i < len(calls); i += stride {
		target := calls[i]
		faults := []error{syscall.EIO}
		if target.Op == disktest.Write {
			faults = []error{syscall.ENOSPC, io.ErrShortWrite}
		}
		for _, fault := range faults {
			t := labelled{t, fmt.Sprintf("%v at %+v", fault, target)}
			w := runWorkload(t, func(_ *workload, call disktest.Call) error {
				if call.N == target.N {
					return fault
				}
				return nil
			})
			keeps(t, w.fs.PowerCut(0), w.promises, synced)
			keeps(t, w.fs.Kill(), w.promises, acked)
		}
	}
}
