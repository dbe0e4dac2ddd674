package log

import (
	"errors"
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/disk/disktest"
)

func TestCloseOfManyLogsSyncsOnlyTheirSegmentsOneByOne(t *testing.T) {
	for _, refusal := range []error{nil, errors.ErrUnsupported} {
		r := newRig(t, small())
		open := func(d *Dir, i int32) *Log {
			l, err := d.Open(Options{Topic: "many", Partition: i, Config: small()})
			must(t, err)
			return l
		}
		for i := range int32(manyLogs) {
			_, err := open(r.dir, i).Append(from(1, 0, 0, 2), AppendOptions{Now: time.Now()})
			must(t, err)
		}
		calls := record(r.fs)
		if refusal != nil {
			failOnce(r.fs, disktest.SyncAll, "", refusal)
		}
		r.closed()
		files, _ := count(calls(), disktest.Sync, "")
		folders, _ := count(calls(), disktest.SyncDir, "")
		if refusal == nil {
			equal(t, "syncs, with two for each of the data folder's own files", files+folders, manyLogs+4)
		}

		r = r.on(r.fs.PowerCut(0))
		calls = record(r.fs)
		for i := range int32(manyLogs) {
			l := open(r.dir, i)
			equal(t, "end", l.Bounds().End, 2)
			equal(t, "producers", len(l.Producers()), 1)
		}
		reads, _ := count(calls(), disktest.Read, ".log")
		equal(t, "reads of segments", reads, 0)
	}
}

// beforeLastCheckpoint has two unsynced batches, and a producer that only its snapshot knows.
func beforeLastCheckpoint(t tester) *rig {
	r := newRig(t, deleting(time.Second, -1))
	r.append(from(7, 0, 0, 1))
	return r.retain(9999).fill(2)
}

func (r *rig) outlasts(fs *disktest.FS, end int64) {
	r.t.Helper()
	after := r.on(fs)
	defer abandon(after.dir)
	must(r.t, after.log.Err())
	equal(r.t, "the end is kept", after.log.Bounds().End >= end, true)
	equal(r.t, "producers", len(after.log.Producers()), 1)
	agrees(r.t, after.log, r.want, 0)
}

func TestCrashOrErrorAtEveryDiskCallOfASharedCheckpointLosesNothing(t *testing.T) {
	r := beforeLastCheckpoint(t)
	var mu sync.Mutex
	var disks []*disktest.FS
	r.fs.SetHook(func(disktest.Call) error {
		mu.Lock()
		defer mu.Unlock()
		disks = append(disks, r.fs.Kill())
		return nil
	})
	must(t, r.dir.checkpointAll(r.dir.openLogs(), 1))
	r.outlasts(r.fs.PowerCut(0), 3)
	for i := 0; i < len(disks); i += stride {
		r.t = labelled{t, fmt.Sprint("crash before call ", i+1)}
		for seed := range uint64(12) {
			r.outlasts(disks[i].PowerCut(seed), 1)
		}
		r.outlasts(disks[i], 3)

		failing := beforeLastCheckpoint(labelled{t, fmt.Sprint("error at call ", i+1)})
		failing.fs.FailNth(i+1, syscall.EIO)
		promised := int64(3)
		if err := errors.Join(failing.dir.checkpointAll(failing.dir.openLogs(), 1), failing.dir.Close()); err != nil {
			wantError(failing.t, err, kerr.KafkaStorageError)
			promised = 1
		}
		failing.outlasts(failing.fs.PowerCut(0), promised)
		failing.outlasts(failing.fs, 3)
	}
}
