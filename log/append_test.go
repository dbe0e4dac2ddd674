package log

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/log/internal/checkpoint"
)

func (r *rig) hasSegments(bases ...int64) {
	r.t.Helper()
	equal(r.t, "segments", fmt.Sprint(r.bases()), fmt.Sprint(bases))
}

func TestLogHasNoFolderUntilItsFirstAppend(t *testing.T) {
	r := newRig(t, defaults())
	calls := record(r.fs)
	l, err := r.dir.Open(Options{Topic: "idle", Config: defaults()})
	must(t, err)
	l.BeginEpoch(4)
	checkLog(t, l, nil)
	must(t, l.Sync(0))
	must(t, r.dir.Delete(l))
	r.settle()
	equal(t, "disk calls", len(calls()), 0)

	r.fill(1)
	syncs, _ := count(calls(), disktest.Sync, "")
	equal(t, "syncs of the first append", syncs, 0)
	equal(t, "topic id", string(r.fs.Files()[folder+checkpoint.TopicIDFile]), "version: 0\ntopic_id: AQAAAAAAAAAAAAAAAAAAAA")
}

func TestAppendIsOneWrite(t *testing.T) {
	r := newRig(t, everyBatchIndexed()).fill(1)
	calls := record(r.fs)
	r.fill(100)
	writes, _ := count(calls(), disktest.Write, ".log")
	equal(t, "writes", writes, 100)
	equal(t, "disk calls", len(calls()), 100)
}

func TestSegmentRollsBySize(t *testing.T) {
	r := newRig(t, small()).fill(11)
	r.hasSegments(0, 5, 10)
	r.refuses(build(nil, 5*plainSize, 0), kerr.RecordListTooLarge)
}

func TestSegmentRollsByTheAgeOfItsFirstBatch(t *testing.T) {
	config := defaults()
	config.SegmentAge = time.Second
	r := newRig(t, config)
	for _, timestamp := range []int64{5000, 6000, 100} {
		r.append(plain(timestamp))
	}
	r = r.on(r.closed())
	r.append(plain(6001))
	r.hasSegments(0, 3)
}

func TestSegmentWithoutTimestampsRollsByTheClock(t *testing.T) {
	config := defaults()
	config.SegmentAge = time.Second
	r := newRig(t, config)
	for _, ms := range []int64{5000, 6000, 6001} {
		_, err := r.log.Append(plain(-1), AppendOptions{Now: time.UnixMilli(ms)})
		must(t, err)
	}
	r.hasSegments(0, 2)
}

func TestJitterRollsSegmentsEarly(t *testing.T) {
	config := defaults()
	config.SegmentAge, config.SegmentJitter = 100*time.Millisecond, 50*time.Millisecond
	bases := newRig(t, config).fill(500).bases() // a batch every 10 ms
	lengths := map[int64]bool{}
	for i := range bases[1:] {
		length := bases[i+1] - bases[i]
		if lengths[length] = true; length < 6 || length > 11 {
			t.Errorf("a segment has %d batches", length)
		}
	}
	if len(lengths) < 2 {
		t.Error("all segments are equally long")
	}
}

func TestSegmentRollsWhenAnIndexIsFull(t *testing.T) {
	config := everyBatchIndexed()
	config.SegmentIndexBytes = 48
	newRig(t, config).fill(9).hasSegments(0, 4, 8) // three time entries, and room for the last
	r := newRig(t, config)
	for range 8 {
		r.append(plain(1))
	}
	r.hasSegments(0, 7) // six offset entries
}

// spanning is a batch that compaction has left one record of.
func spanning(offsets int32) batch.Batch {
	b := plain(1)
	binary.BigEndian.PutUint32(b[23:], uint32(offsets-1))
	binary.BigEndian.PutUint32(b[17:], crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}

func TestSegmentRollsBeforeRelativeOffsetsOverflow(t *testing.T) {
	r := newRig(t, everyBatchIndexed())
	r.append(spanning(math.MaxInt32))
	r.append(plain(2))
	r.append(plain(3))
	r.append(spanning(math.MaxInt32))
	r.hasSegments(0, math.MaxInt32+1)
	r.holdsAll()
	r.on(r.killed()).holdsAll()
}

func TestRollIsSyncedOffTheAppendPath(t *testing.T) {
	r := newRig(t, small()).fill(5)
	release := make(chan struct{})
	r.fs.SetHook(func(call disktest.Call) error {
		if call.Op == disktest.Sync || call.Op == disktest.SyncDir {
			<-release
		}
		return nil
	})
	for range 12 {
		r.append(plain(1))
	}
	r.holdsAll()
	close(release)
	r.settle()
	r.on(r.fs.PowerCut(0)).holds(15)
}

func TestEpochsAnswerAsInKafka(t *testing.T) {
	r := newRig(t, defaults())
	equal(t, "without epochs", r.log.EndOfEpoch(0), EpochEnd{-1, -1})
	for _, epoch := range []int32{2, 5} {
		r.epoch = epoch
		r.fill(3)
	}
	r.log.BeginEpoch(6)
	r.log.BeginEpoch(8) // replaces 6, which wrote nothing
	for asked, want := range map[int32]EpochEnd{-1: {-1, -1}, 1: {1, 0}, 2: {2, 3}, 4: {2, 3}, 5: {5, 6}, 6: {5, 6}, 8: {8, 6}, 9: {-1, -1}} {
		equal(t, fmt.Sprint("end of epoch ", asked), r.log.EndOfEpoch(asked), want)
	}
	equal(t, "epoch at the end", r.log.EpochAt(6), 8)
	r.refuses(plain(1), kerr.NotLeaderForPartition)
}
