package log

import (
	"bytes"
	"errors"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log/internal/segment"
)

// tester is what testing.T, testing.B and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t tester, err error, code *kerr.Error) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Fatalf("got error %v, want %s", err, code.Message)
	}
}

func equal[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func defaults() Config {
	return Config{
		SegmentBytes: 1 << 30, SegmentIndexBytes: 10 << 20, IndexIntervalBytes: 4096, SegmentAge: 7 * 24 * time.Hour,
		FlushMessages: math.MaxInt64, FlushInterval: math.MaxInt64,
		Retention: -1, RetentionBytes: -1, DeleteRetention: time.Hour, MaxCompactionLag: math.MaxInt64,
	}
}

// plainSize is the size of a batch from plain.
const plainSize = 100

// small has room for five plain batches in a segment, and indexes every batch but the first.
func small() Config {
	config := defaults()
	config.SegmentBytes, config.IndexIntervalBytes = 5*plainSize, 0
	return config
}

func build(producer *batch.Producer, valueSize int, timestamps ...int64) batch.Batch {
	b := batch.Builder{Producer: producer}
	for _, timestamp := range timestamps {
		b.Add(timestamp, nil, bytes.Repeat([]byte{'a' + byte(timestamp&15)}, valueSize))
	}
	return b.Build()
}

// plain is a batch of one record.
func plain(timestamp int64) batch.Batch { return build(nil, 32, timestamp) }

func from(id int64, epoch int16, sequence int32, records int) batch.Batch {
	return build(&batch.Producer{ID: id, Epoch: epoch, Sequence: sequence}, 32, slices.Repeat([]int64{1000}, records)...)
}

type lines struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *lines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

// with returns the lines that contain text.
func (l *lines) with(text string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(strings.Lines(l.text.String())), func(line string) bool { return !strings.Contains(line, text) })
}

const folder = "data/orders-0/"

func file(base int64, suffix string) string { return folder + segment.FileName(base, suffix) }

// rig is a data folder on a fake disk with one log, and the batches that were appended to it.
type rig struct {
	t       tester
	fs      *disktest.FS
	logged  *lines
	dir     *Dir
	options Options
	log     *Log
	epoch   int32
	want    []batch.Batch
}

func newRig(t tester, config Config) *rig {
	t.Helper()
	r := &rig{t: t, options: Options{Topic: "orders", TopicID: uuid.UUID{1}, Config: config}}
	return r.on(disktest.New())
}

// on starts another broker, which expects the same batches, on a disk.
func (r *rig) on(fs *disktest.FS) *rig {
	r.t.Helper()
	next := &rig{t: r.t, fs: fs, logged: new(lines), options: r.options, epoch: r.epoch, want: slices.Clone(r.want)}
	dir, err := OpenDir(DirOptions{Path: "data", FS: fs, maxOpenFiles: 4, Logger: slog.New(slog.NewTextHandler(next.logged, nil))})
	must(r.t, err)
	r.t.Cleanup(func() { abandon(dir) })
	next.dir = dir
	next.log, err = dir.Open(r.options)
	must(r.t, err)
	return next
}

// abandon stops a folder's goroutines and writes nothing.
func abandon(d *Dir) {
	d.stopTicking()
	d.chores.stop()
}

// settle waits for the background work.
func (r *rig) settle() {
	r.dir.chores.idle.Wait()
	r.dir.chores.mu.Lock() // orders that wait before the chores that a timer adds later
	defer r.dir.chores.mu.Unlock()
}

// closed stops the broker cleanly and returns its disk.
func (r *rig) closed() *disktest.FS {
	r.t.Helper()
	must(r.t, r.dir.Close())
	return r.fs
}

func (r *rig) killed() *disktest.FS {
	r.settle()
	return r.fs.Kill()
}

func (r *rig) try(b batch.Batch) (Appended, error) { return r.tryWith(b, AppendOptions{}) }

func (r *rig) tryWith(b batch.Batch, o AppendOptions) (Appended, error) {
	o.LeaderEpoch, o.Now = r.epoch, time.Now()
	appended, err := r.log.Append(b, o)
	if err == nil && !appended.Duplicate {
		r.want = append(r.want, b)
	}
	return appended, err
}

func (r *rig) append(b batch.Batch) Appended {
	r.t.Helper()
	appended, err := r.try(b)
	must(r.t, err)
	return appended
}

// fill appends n plain batches, each stamped with ten times its offset.
func (r *rig) fill(n int) *rig {
	r.t.Helper()
	for range n {
		r.append(plain(10 * r.log.Bounds().End))
	}
	r.settle()
	return r
}

func (r *rig) sync() {
	r.t.Helper()
	must(r.t, r.log.Sync(r.log.Bounds().End))
}

func read(t tester, l *Log, o ReadOptions) (data []byte, more bool) {
	t.Helper()
	slice, err := l.Read(o)
	must(t, err)
	defer slice.Records.Release()
	data = make([]byte, slice.Records.Len())
	must(t, slice.Records.ReadInto(data))
	return data, slice.More
}

func one(offset int64) ReadOptions {
	return ReadOptions{Offset: offset, Limit: math.MaxInt64, AtLeastOne: true}
}

func endOf(batches []batch.Batch) int64 {
	if len(batches) == 0 {
		return 0
	}
	return batches[len(batches)-1].LastOffset() + 1
}

// holds checks every way of reading the log against the first n batches, and forgets the others.
func (r *rig) holds(n int) {
	r.t.Helper()
	r.want = r.want[:n]
	checkLog(r.t, r.log, r.want)
}

func (r *rig) holdsAll() {
	r.t.Helper()
	r.holds(len(r.want))
}

func checkLog(t tester, l *Log, want []batch.Batch) {
	t.Helper()
	must(t, l.ReadErr())
	equal(t, "bounds", l.Bounds(), Bounds{End: endOf(want)})
	var records []Found
	n := 0
	for got, err := range l.Batches(0) {
		must(t, err)
		if n >= len(want) || !bytes.Equal(got, want[n]) {
			t.Fatalf("batch %d, at offset %d, is not the one appended", n, got.BaseOffset())
		}
		n++
	}
	equal(t, "batches", n, len(want))
	for _, b := range want {
		for _, offset := range []int64{b.BaseOffset(), b.LastOffset()} {
			if got, _ := read(t, l, one(offset)); !bytes.Equal(got, b) {
				t.Fatalf("a read at offset %d did not give its batch", offset)
			}
		}
		equal(t, "epoch", l.EpochAt(b.BaseOffset()), b.LeaderEpoch())
		must(t, b.WalkTimes(func(offset, timestamp int64) bool {
			records = append(records, Found{offset, timestamp, b.LeaderEpoch()})
			return true
		}))
	}
	checkTimes(t, l, records)
}

// checkTimes asks at and just after each record that sets a new largest timestamp, since only there the answer changes.
func checkTimes(t tester, l *Log, records []Found) {
	t.Helper()
	largest := notFound
	ask := func(timestamp int64, want Found) {
		t.Helper()
		got, err := l.OffsetForTime(timestamp)
		must(t, err)
		if got != want {
			t.Fatalf("timestamp %d: got %+v, want %+v", timestamp, got, want)
		}
	}
	for _, record := range records {
		if record.Timestamp > largest.Timestamp {
			ask(largest.Timestamp+1, record)
			ask(record.Timestamp, record)
			largest = record
		}
	}
	ask(largest.Timestamp+1, notFound)
	got, err := l.MaxTimestamp()
	must(t, err)
	equal(t, "largest timestamp", got, largest)
}

func edit(fs *disktest.FS, path string, change func([]byte) []byte) *disktest.FS {
	fs.Tamper(path, change(fs.Files()[path]))
	return fs
}

func remove(fs *disktest.FS, paths ...string) *disktest.FS {
	for _, path := range paths {
		fs.Tamper(path, nil)
	}
	return fs
}

func flip(at int, bits byte) func([]byte) []byte {
	return func(data []byte) []byte {
		data[at] ^= bits
		return data
	}
}

func shorten(size int) func([]byte) []byte { return func(data []byte) []byte { return data[:size] } }

// filesUnder returns the files whose paths start with prefix.
func filesUnder(fs *disktest.FS, prefix string) map[string][]byte {
	files := fs.Files()
	maps.DeleteFunc(files, func(path string, _ []byte) bool { return !strings.HasPrefix(path, prefix) })
	return files
}

func sameFiles(a, b map[string][]byte) bool { return maps.EqualFunc(a, b, bytes.Equal) }

func (r *rig) bases() []int64 {
	var bases []int64
	for path := range filesUnder(r.fs, folder) {
		if base, ok := segment.ParseName(strings.TrimPrefix(path, folder), segment.LogSuffix); ok {
			bases = append(bases, base)
		}
	}
	slices.Sort(bases)
	return bases
}

// record collects a disk's calls from now on.
func record(fs *disktest.FS) (calls func() []disktest.Call) {
	var mu sync.Mutex
	var all []disktest.Call
	fs.SetHook(func(call disktest.Call) error {
		mu.Lock()
		defer mu.Unlock()
		all = append(all, call)
		return nil
	})
	return func() []disktest.Call {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(all)
	}
}

func matches(call disktest.Call, op disktest.Op, suffix string) bool {
	return call.Op == op && strings.HasSuffix(call.Path, suffix)
}

func count(calls []disktest.Call, op disktest.Op, suffix string) (n, size int) {
	for _, call := range calls {
		if matches(call, op, suffix) {
			n, size = n+1, size+call.Bytes
		}
	}
	return n, size
}

// failOnce fails the next call of a kind on a file with the given suffix.
func failOnce(fs *disktest.FS, op disktest.Op, suffix string, err error) {
	var once sync.Once
	fs.SetHook(func(call disktest.Call) (injected error) {
		if matches(call, op, suffix) {
			once.Do(func() { injected = err })
		}
		return injected
	})
}
