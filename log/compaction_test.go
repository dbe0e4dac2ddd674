package log

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/log/internal/checkpoint"
	"github.com/klamm/klamm/log/internal/manifest"
)

const hourMs = 3_600_000

func TestCompactionKeepsEachKeysLatestValueWhateverItsMemory(t *testing.T) {
	for keys, passes := range map[int64]int64{1: 7, 1000: 1} {
		r := newRig(t, compacting()).segment(0, "a=1 b=1 c=1", "a=2").segment(0, "d=1 b=2", "a=3")
		r.append(keyed(nil, 0, "c=2"))
		must(t, compactWith(r.log, keys, 0))
		equal(t, "passes", r.dir.CleanerStats().Compactions, passes)
		r = r.afterPowerCut()
		equal(t, "records", r.text(), "2:c=1 4:d=1 5:b=2 6:a=3 7:c=2")
		equal(t, "compacted", r.log.Compacted(), 7)
	}
}

func TestUncommittedRecordsReplaceNothing(t *testing.T) {
	r := newRig(t, compacting()).segment(0, "a=1", "a=2").segment(0, "b=1", "a=3")
	r.replicated().Committed = 3
	must(t, r.compact(0).log.Truncate(3))
	equal(t, "records", r.text(), "1:a=2 2:b=1")
}

func TestCompactionWaitsForTheDirtyRatioAndTheLags(t *testing.T) {
	r := newRig(t, compacting()).segment(0, "a=1", "b=1", "c=1").compact(0).segment(1000, "a=2")
	r.configure(func(c *Config) { c.MinCleanableRatio = 0.5 })
	equal(t, "below the ratio", r.compact(9000).log.Compacted(), 3)
	r.configure(func(c *Config) { c.MinCleanableRatio, c.MinCompactionLag = 0.2, time.Second })
	equal(t, "within the least lag", r.compact(1999).log.Compacted(), 3)
	equal(t, "after it", r.compact(2000).log.Compacted(), 4)

	r.configure(func(c *Config) { c.MinCleanableRatio, c.MaxCompactionLag = 1, 5*time.Second })
	r.append(keyed(nil, 3000, "b=2"))
	equal(t, "within the largest lag", r.compact(8000).log.Compacted(), 4)
	equal(t, "after it", r.compact(8001).text(), "2:c=1 3:a=2 4:b=2")
}

func TestUrgedCompactionWaitsForAnotherOnlyUntilItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, compacting()).segment(0, "a=1", "a=2")
		must(t, r.dir.cleaner.turn.Acquire(t.Context(), 1))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		equal(t, "error", r.log.CompactNow(ctx), context.DeadlineExceeded)
		equal(t, "records", r.text(), "0:a=1 1:a=2")
		r.dir.cleaner.turn.Release(1)
		must(t, r.log.CompactNow(t.Context()))
		equal(t, "records", r.text(), "1:a=2")
	})
}

func TestTombstoneGoesAfterItsHorizonOnAnIdleLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, compacting()).segment(0, "a=1 b=1", "a", "c=1")
		time.Sleep(59 * time.Minute)
		equal(t, "records", r.text(), "1:b=1 2:a 3:c=1")
		horizon, _ := batchesOf(t, r.log)[1].DeleteHorizon()
		equal(t, "horizon", time.Until(time.UnixMilli(horizon)), time.Minute+15*time.Second)
		r = r.on(r.closed())
		time.Sleep(time.Hour)
		equal(t, "records", r.text(), "1:b=1 3:c=1")
		equal(t, "passes", r.dir.CleanerStats().Compactions, 1)
	})
}

func TestTombstoneKeepsItsHorizonThroughAMergeAndInANewReplicasFiles(t *testing.T) {
	r := newRig(t, compacting()).segment(0, "a=1", "a").compact(5*hourMs).segment(0, "b=1", "b=2").compact(6*hourMs - 1)
	equal(t, "segments after the merge", fmt.Sprint(r.bases()), "[0 4]")
	follower := r.copied().configure(func(c *Config) { *c = compacting() }).segment(0)
	for _, r := range []*rig{r, follower} {
		equal(t, "within the hour", r.compact(6*hourMs-1).text(), "1:a 3:b=2")
		equal(t, "after it", r.compact(6*hourMs).text(), "3:b=2")
	}
}

func TestTombstoneStaysUntilEveryReplicaHasCompactedIt(t *testing.T) {
	r := newRig(t, compacting()).segment(0, "a=1", "a", "b=1")
	horizon := r.replicated()
	horizon.CompactedEverywhere = 1
	r = r.compact(0).compact(2 * hourMs).afterPowerCut()
	equal(t, "records", r.compact(3*hourMs).text(), "1:a 2:b=1")
	equal(t, "passes while it waits", r.dir.CleanerStats().Compactions, 0)
	horizon.CompactedEverywhere = 2
	equal(t, "records", r.compact(3*hourMs).text(), "2:b=1")
}

func TestLastBatchesOfAProducerAndOfTheLogStayEmpty(t *testing.T) {
	r := newRig(t, compacting())
	r.append(keyed(&batch.Producer{ID: 1}, 0, "a=1"))
	r.append(keyed(&batch.Producer{ID: 1, Sequence: 1}, 0, "a=2 a=3"))
	r.segment(0, "a=4", "a").compact(0).compact(2 * hourMs)
	var kept []string
	for _, b := range batchesOf(t, r.log) {
		kept = append(kept, fmt.Sprint(b.BaseOffset(), b.LastOffset(), b.RecordCount()))
	}
	equal(t, "batches", strings.Join(kept, ", "), "1 2 0, 4 4 0")

	rebuilt := r.on(remove(r.killed(), folder+manifest.FileName, "data/"+checkpoint.RecoveryPointsFile))
	equal(t, "bounds", rebuilt.log.Bounds(), Bounds{0, 5})
	equal(t, "last sequence", rebuilt.log.Producers()[0].LastSequence, 2)
}

func TestProducersLastCommittedBatchStaysWhileLaterOnesMayBeTruncated(t *testing.T) {
	for _, uncommitted := range []int32{1, 5} {
		r := newRig(labelled{t, fmt.Sprint(uncommitted, " uncommitted")}, compacting())
		r.append(keyed(&batch.Producer{ID: 1}, 0, "a=1"))
		r.append(keyed(&batch.Producer{ID: 1, Sequence: 1}, 0, "b=1"))
		r.segment(0, "b=2").replicated().Committed = 3
		for i := range uncommitted {
			r.append(keyed(&batch.Producer{ID: 1, Sequence: 2 + i}, 0, "c=1"))
		}
		must(r.t, r.compact(0).log.Truncate(3))
		equal(r.t, "records", r.text(), "0:a=1 2:b=2")
		follower := newRig(r.t, small())
		follower.follow(batchesOf(r.t, r.log)...)
		equal(r.t, "last sequence", follower.log.Producers()[0].LastSequence, 1)
	}
}

func TestKeysWithTheSameMD5AreNotConfused(t *testing.T) {
	const pair = "4dc968ff0ee35c209572d4777b721587d36fa7b21bdc56b74a3dc0783e7b9518afbfa2%sa8284bf36e8e4b55b35f427593d849676da0d1%s5d8360fb5f07fea2"
	a, _ := hex.DecodeString(fmt.Sprintf(pair, "00", "55"))
	b, _ := hex.DecodeString(fmt.Sprintf(pair, "02", "d5"))
	equal(t, "MD5", md5.Sum(a), md5.Sum(b))
	var builder batch.Builder
	for _, key := range [][]byte{a, a, b} {
		builder.Add(0, key, []byte("v"))
	}
	r := newRig(t, compacting())
	r.append(builder.Build())
	equal(t, "records", len(scan(t, r.segment(0).compact(0).log)), 2)
}

func TestSmallSegmentsAreMergedAndUnchangedOnesNotWritten(t *testing.T) {
	r := newRig(t, compacting())
	for i := range 8 {
		r.segment(0, fmt.Sprintf("k%d=1", i))
	}
	if bases := r.compact(0).bases(); !slices.Equal(bases, []int64{0, 7, 8}) {
		t.Fatalf("segments at %v", bases)
	}
	equal(t, "bytes written", r.dir.CleanerStats().BytesWritten, int64(7*len(r.want[0])))
}

// during runs work in the middle of a compaction's first write.
func (r *rig) during(work func()) {
	var once sync.Once
	r.fs.SetHook(func(call disktest.Call) error {
		if matches(call, disktest.Write, ".cleaned") && strings.Contains(call.Path, ".log.") {
			once.Do(func() {
				var done sync.WaitGroup
				done.Go(work)
				done.Wait()
			})
		}
		return nil
	})
}

func TestCompactionGivesWayToWhatHappensMeanwhile(t *testing.T) {
	for want, work := range map[string]func(*rig) error{
		"0:a=1":             func(r *rig) error { return r.log.Truncate(1) },
		"2:a=3":             func(r *rig) error { return r.log.DeleteBefore(2) },
		"":                  func(r *rig) error { return r.log.Reset(0) },
		"0:a=1 1:a=2 2:a=3": func(r *rig) error { r.log.SetConfig(small()); return nil },
		"2:a=3 3:a=4": func(r *rig) error { // neither a producer nor a reader waits
			_, err := r.try(keyed(nil, 0, "a=4"))
			return errors.Join(err, r.log.Sync(4), scanAll(r.log))
		},
	} {
		r := newRig(t, compacting()).segment(0, "a=1", "a=2").segment(0, "a=3")
		err := errors.New("the compaction wrote nothing")
		r.during(func() { err = work(r) })
		r.compact(0).noTransientFiles()
		must(t, err)
		equal(t, "records", r.afterPowerCut().text(), want)
	}
}

func TestLogCanBeDeletedDuringItsCompaction(t *testing.T) {
	r := newRig(t, compacting()).segment(0, "a=1", "a=2")
	r.during(func() { _ = r.dir.Delete(r.log) })
	equal(t, "files left", len(filesUnder(r.compact(0).fs, "data/orders")), 0)
}

func TestFailedCompactionHarmsNeitherItsLogNorOthers(t *testing.T) {
	r := newRig(t, compacting()).segment(0, "a=1", "a=2")
	other := *r
	var err error
	other.log, err = r.dir.Open(Options{Topic: "other", Config: compacting()})
	must(t, err)
	other.segment(0, "a=1", "a=2")
	r.fs.SetHook(func(call disktest.Call) error {
		if matches(call, disktest.Write, ".cleaned") && strings.HasPrefix(call.Path, folder) {
			return syscall.ENOSPC
		}
		return nil
	})
	r.dir.compactLogs(context.Background())
	r.dir.compactLogs(context.Background())
	equal(t, "errors", r.dir.CleanerStats().Errors, 1)
	equal(t, "the other log", other.text(), "1:a=2")
	r.append(keyed(nil, 0, "b=1"))
	equal(t, "the log", r.text(), "0:a=1 1:a=2 2:b=1")
	r.noTransientFiles()
}
