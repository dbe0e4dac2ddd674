package log

import (
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/disk/disktest"
)

func (r *rig) isClosedToAppends() {
	r.t.Helper()
	_, err := r.try(plain(0))
	wantError(r.t, err, kerr.KafkaStorageError)
	wantError(r.t, r.log.Err(), kerr.KafkaStorageError)
	equal(r.t, "error lines", len(r.logged.with("ERROR")), 1)
	r.holdsAll()
}

func TestFirstFailedWriteClosesTheLogAndLosesNothingEarlier(t *testing.T) {
	for _, fault := range []error{syscall.EIO, syscall.ENOSPC, io.ErrShortWrite} {
		r := newRig(labelled{t, fault.Error()}, defaults()).fill(3)
		failOnce(r.fs, disktest.Write, ".log", fault)
		_, err := r.try(plain(30))
		wantError(r.t, err, kerr.KafkaStorageError)
		if !strings.Contains(err.Error(), fault.Error()) {
			t.Errorf("%q does not name its cause", err)
		}
		r.isClosedToAppends()
		r.on(r.killed()).fill(1).holdsAll()
		r.on(r.closed().PowerCut(0)).fill(1).holdsAll()
	}
}

func TestFailedSyncIsNeverTriedAgain(t *testing.T) {
	r := withTail(t)
	failOnce(r.fs, disktest.Sync, ".log", syscall.EIO)
	wantError(t, r.log.Sync(5), kerr.KafkaStorageError)
	calls := record(r.fs)
	wantError(t, r.log.Sync(5), kerr.KafkaStorageError)
	must(t, r.log.Sync(2))
	r.isClosedToAppends()
	r.closed()
	syncs, _ := count(calls(), disktest.Sync, ".log")
	equal(t, "syncs after the failure", syncs, 0)

	r.on(r.fs.PowerCut(0)).holds(2)
	withCache := r.on(r.fs.Kill())
	withCache.holdsAll()
	withCache.sync()
	withCache.on(withCache.fs.PowerCut(0)).holdsAll()
}

func TestFailedIndexWriteGivesNoOffsetTwice(t *testing.T) {
	for name, config := range map[string]Config{"at a roll": small(), "in arrears": everyBatchIndexed()} {
		for _, suffix := range []string{".index", ".timeindex"} {
			r := newRig(labelled{t, suffix + " " + name}, config).fill(1)
			failOnce(r.fs, disktest.Write, suffix, syscall.EIO)
			for r.log.Err() == nil && len(r.want) < 1000 {
				_, _ = r.try(plain(int64(len(r.want))))
			}
			r.isClosedToAppends()
			r.on(r.killed()).fill(1).holdsAll()
		}
	}
}

func TestWantOfDescriptorsFailsOneAppendOnly(t *testing.T) {
	for failing := 1; ; failing++ {
		r := newRig(t, small())
		r.dir.chores.stop()
		opens, refusing := 0, false
		r.fs.SetHook(func(call disktest.Call) error {
			if call.Op != disktest.Open {
				return nil
			}
			if opens++; opens == failing || refusing {
				refusing = true
				return syscall.EMFILE
			}
			return nil
		})
		for len(r.want) < 7 {
			r.epoch = int32(len(r.want) / 3)
			_, err := r.try(plain(1))
			if err == nil {
				err = r.log.Sync(int64(len(r.want)))
			}
			must(t, r.log.Err())
			equal(t, "failed", err != nil, refusing)
			refusing = false
		}
		r.sync()
		r.on(r.fs.PowerCut(0)).holdsAll()
		if opens < failing {
			return
		}
	}
}

func TestReadErrorLeavesTheLogOnline(t *testing.T) {
	r := withTail(t)
	failOnce(r.fs, disktest.Read, ".log", syscall.EIO)
	wantError(t, scanAll(r.log), kerr.KafkaStorageError)
	equal(t, "error lines", len(r.logged.with("ERROR")), 1)
	r.fill(1).holdsAll()
}

func TestFullDiskStillServesReadsAndDeletes(t *testing.T) {
	before := newRig(t, small()).fill(13)
	fs := remove(before.closed(), file(5, ".index"))
	fs.SetHook(func(call disktest.Call) error {
		if call.Op == disktest.Write {
			return syscall.ENOSPC
		}
		return nil
	})
	r := before.on(fs)
	r.holdsAll()
	must(t, r.dir.Delete(r.log))
	r.settle()
	equal(t, "files left", len(filesUnder(fs, "data/orders")), 0)
}
