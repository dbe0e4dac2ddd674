package log

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk/disktest"
)

func (r *rig) expire() *rig {
	r.log.expireProducers(math.MaxInt64)
	return r
}

func TestCompactionStopsAtTheStableOffsetAndAbortedRecordsReplaceNothing(t *testing.T) {
	r := newRig(t, compacting()).segment(0, "a=1", "b=1").send(1, "a=2 b").segment(0).segment(0, "c=1")
	horizon := r.replicated()
	equal(t, "compacted while it is open", r.compact(0).log.Compacted(), 2)
	horizon.Committed = 5
	equal(t, "compacted while its marker is unreplicated", r.aborts(1).compact(0).log.Compacted(), 2)
	horizon.Committed = 6
	equal(t, "records", r.compact(0).readsCommitted().text()[:17], "0:a=1 1:b=1 4:c=1")
	equal(t, "batches", r.shape(), "rrera")
}

func TestMarkersTakeNoPartInKeyMatching(t *testing.T) {
	const abort, commit = "\x00\x00\x00\x00=user", "\x00\x00\x00\x01=user"
	r := newRig(t, compacting()).send(1, "a=1").commits(1).send(1, "b=1").aborts(1).send(1, "c=1").commits(1)
	r.segment(0, abort, commit).send(1, "d=1").commits(1).aborts(1).segment(0).compact(0).readsCommitted()
	equal(t, "batches", r.shape(), "rcarcrrrca")
}

func TestMarkerOutlivesItsRecordsByTheDeleteRetention(t *testing.T) {
	r := newRig(t, compacting()).send(1, "a=1").commits(1).send(1, "b=1").aborts(1).send(1, "c=1").commits(1).segment(0, "z=1")
	equal(t, "at first", r.expire().compact(0).readsCommitted().shape(), "rcarcr")
	equal(t, "within the hour", r.compact(hourMs-1).shape(), "rcarcr")
	r = r.afterPowerCut()
	equal(t, "after it", r.compact(hourMs).readsCommitted().shape(), "rcrcr")
	equal(t, "overwritten", r.segment(0, "a=2").compact(5*hourMs).shape(), "crcrr")
	equal(t, "an hour later", r.compact(6*hourMs).readsCommitted().shape(), "rcrr")
	passes := r.dir.CleanerStats().Compactions
	equal(t, "passes once nothing waits", r.compact(9*hourMs).dir.CleanerStats().Compactions, passes)
}

func TestMarkerStaysForRecordsInAnEarlierSegment(t *testing.T) {
	r := newRig(t, compacting()).configure(func(c *Config) { c.SegmentBytes = 170 }) // too small for a merge
	r.send(1, "a=1").send(1, "b=1").commits(1).segment(0, "y=1 z=1").segment(0, "z=2").expire().compact(0)
	equal(t, "batches", r.segment(0, "y=2").compact(9*hourMs).shape(), "rrcrr")
}

func TestPartlyCompactedSegmentKeepsItsLaterAborts(t *testing.T) {
	r := newRig(t, compacting()).configure(func(c *Config) { c.SegmentBytes = 1 << 20 })
	r.send(2, "x=1")
	for i := range 4 {
		r.append(keyed(nil, 0, fmt.Sprintf("k%d=1 k%d=2", i, i)))
		r.send(1, "y=1").aborts(1)
	}
	r.aborts(2).segment(0)
	var disks []*disktest.FS
	r.fs.SetHook(func(call disktest.Call) error {
		if matches(call, disktest.SyncDir, "") {
			disks = append(disks, r.fs.Kill())
		}
		return nil
	})
	must(t, compactWith(r.log, 1, 0))
	r.settle()
	reached := map[int64]bool{}
	for _, fs := range disks {
		reached[r.on(fs).readsCommitted().log.Compacted()] = true
	}
	if len(reached) < 4 {
		t.Fatalf("the passes ended at %v", reached)
	}
}

func TestMarkerStaysUntilEveryReplicaIsPastIt(t *testing.T) {
	r := newRig(t, compacting()).send(1, "a=1")
	absent := r.copied()
	horizon := r.replicated()
	horizon.CompactedEverywhere = 1
	r.aborts(1).send(1, "b=1").commits(1).segment(0, "z=1").expire()
	equal(t, "batches", r.compact(0).compact(9*hourMs).shape(), "arcr")
	absent.follow(batchesOf(t, r.log)...)
	absent.readsCommitted()
	horizon.CompactedEverywhere = 2
	equal(t, "batches", r.compact(9*hourMs).readsCommitted().shape(), "rcr")
}

func TestLiveProducersLastBatchAndMarkerStay(t *testing.T) {
	r := newRig(t, compacting()).send(1, "a=1").aborts(1).send(1, "a=1").aborts(1).aborts(1).send(2, "a=1")
	must(t, r.mark(batch.Marker{ProducerID: 2, ProducerEpoch: 1, CoordinatorEpoch: 3}, AppendOptions{}))
	equal(t, "batches", r.segment(0, "z=1").compact(0).compact(9*hourMs).shape(), "eaaar")
	follower := r.copied().readsCommitted()
	equal(t, "producers", fmt.Sprint(follower.log.Producers()), fmt.Sprint(r.log.Producers()))
	wantError(t, follower.offer(2, 0, 1, AppendOptions{Guard: follower.guard(2)}), kerr.InvalidProducerEpoch)
	equal(t, "once they have expired", r.expire().segment(0, "z=2").compact(9*hourMs).compact(10*hourMs).shape(), "r")
}

func TestFetchDuringCompactionNeverShowsAbortedRecords(t *testing.T) {
	r := newRig(t, compacting()).configure(func(c *Config) { c.DeleteRetention = 0 })
	r.send(1, "a=1").send(1, "b=1").segment(0, "c=1").aborts(1).segment(0, "d=1").expire()
	compacted := false
	r.fs.SetHook(func(call disktest.Call) error {
		if !compacted && matches(call, disktest.Read, ".log") { // the fetch has its segment, and not yet its aborts
			compacted = true
			must(t, compactWith(r.log, 100, 0))
			must(t, compactWith(r.log, 100, 1))
		}
		return nil
	})
	batches, shown, _ := fetchCommitted(t, r.log, one(0))
	equal(t, "batches", r.shape(), "rr")
	equal(t, "the first batch shown", batches[slices.Index(shown, true)].BaseOffset(), 2)
}

// transactionChanges change a log from interleaved whose producers have expired, and whose markers have been stamped.
var transactionChanges = map[string]func(*Log) error{
	"compaction": func(l *Log) error { return compactWith(l, 3, 9*hourMs) },
	"truncation": func(l *Log) error { return l.Truncate(l.Bounds().End - 2) },
	"deletion":   func(l *Log) error { return l.DeleteBefore(14) },
	"aborts": func(l *Log) error {
		for _, b := range laterAborts(l.Bounds().End) {
			if _, err := l.Replicate(b, time.Now()); err != nil {
				return err
			}
			l.dir.chores.idle.Wait()
		}
		return l.checkpoint()
	},
}

func laterAborts(end int64) (batches []batch.Batch) {
	for i := range int64(4) {
		batches = append(batches, at(end+2*i, 0, transactional(batch.Producer{ID: 5, Sequence: int32(i)}, 0, "h=9")),
			at(end+2*i+1, 0, batch.Marker{ProducerID: 5}.Build(0)))
	}
	return batches
}

func beforeTransactionChange(t tester) *rig {
	r := newRig(t, compacting())
	r.follow(batchesOf(t, interleaved(t).log)...)
	r.expire().compact(0).send(1, "c=2").send(2, "h=2").segment(0).commits(1).aborts(2).send(2, "g=2").aborts(2).segment(0)
	r.send(1, "d=2").aborts(1).send(1, "e=2").aborts(1).sync()
	must(t, r.dir.tidy())
	r.want = append(r.want, laterAborts(endOf(r.want))...)
	return r
}

// endsTransactions starts a broker on fs, and reads it before and after it ends what is open there. It reports whether
// an index had to be rebuilt.
func endsTransactions(before *rig, fs *disktest.FS) (rebuilt bool) {
	before.t.Helper()
	r := before.on(fs)
	defer abandon(r.dir)
	must(r.t, r.log.Err())
	r.truncate(r.log.Bounds().End).readsCommitted().commits(1).aborts(5).readsCommitted().noTransientFiles()
	agrees(r.t, r.log, r.want, math.MaxInt64)
	return len(r.logged.with("aborted transactions")) > 0
}

func TestCrashAtEveryDiskCallKeepsTransactionsRight(t *testing.T) {
	t.Parallel()
	for name, change := range transactionChanges {
		r := beforeTransactionChange(t)
		var mu sync.Mutex
		var disks []*disktest.FS
		r.fs.SetHook(func(call disktest.Call) error {
			mu.Lock()
			defer mu.Unlock()
			if call.Op != disktest.Read && call.Op != disktest.Size && call.Op != disktest.Open {
				disks = append(disks, r.fs.Kill())
			}
			return nil
		})
		must(t, change(r.log))
		disks = append(disks, r.killed())
		for i := 0; i < len(disks); i += stride {
			r.t = labelled{t, fmt.Sprintf("%s, crash before call %d", name, i)}
			endsTransactions(r, disks[i].PowerCut(uint64(i+1))) // this may keep a segment's new name, and lose its index's
			equal(r.t, "rebuilt", endsTransactions(r, disks[i].PowerCut(0)) || endsTransactions(r, disks[i]), false)
		}
	}
}

func TestErrorAtEveryCallOnAnAbortIndexKeepsTransactionsRight(t *testing.T) {
	t.Parallel()
	for name, change := range transactionChanges {
		for n, reached := 1, true; reached; n += stride {
			r := beforeTransactionChange(labelled{t, fmt.Sprintf("%s, error at call %d", name, n)})
			var calls atomic.Int64
			r.fs.SetHook(func(call disktest.Call) error {
				if strings.Contains(call.Path, ".txnindex") && calls.Add(1) == int64(n) {
					return syscall.EIO
				}
				return nil
			})
			_ = change(r.log)
			r.settle()
			r.fs.SetHook(nil)
			reached = calls.Load() >= int64(n)
			endsTransactions(r, r.fs.PowerCut(0))
			endsTransactions(r, r.fs.Kill())
		}
	}
}
