package log

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/log/internal/checkpoint"
	"github.com/klamm/klamm/log/internal/epoch"
	"github.com/klamm/klamm/log/internal/manifest"
)

// withTail has two batches that are synced and three that are not.
func withTail(t *testing.T) *rig {
	t.Helper()
	r := newRig(t, small()).fill(2)
	r.sync()
	return r.fill(3)
}

func TestRecoveryKeepsTheWholeBatchesOfATornTail(t *testing.T) {
	before := withTail(t)
	tears := map[string]func(at int) func([]byte) []byte{
		"cut": shorten,
		"zeroed": func(at int) func([]byte) []byte {
			return func(data []byte) []byte { return append(data[:at], make([]byte, len(data)-at)...) }
		},
		"hole": func(at int) func([]byte) []byte { return flip(at, 0xff) },
	}
	for name, tear := range tears {
		for at := 2 * plainSize; at < 5*plainSize; at += stride {
			if name == "zeroed" && at%plainSize == plainSize-1 {
				continue // a batch ends with a zero anyway
			}
			before.t = labelled{t, fmt.Sprintf("%s at byte %d", name, at)}
			r := before.on(edit(before.killed(), file(0, ".log"), tear(at)))
			r.holds(at / plainSize)
			equal(r.t, "file size", len(r.fs.Files()[file(0, ".log")]), at/plainSize*plainSize)
			r.fill(1)
			r.on(r.killed()).holdsAll()
		}
	}
}

func TestRecoveryDropsEverySegmentAfterTheTear(t *testing.T) {
	before := withTail(t)
	before.dir.chores.stop() // so that no roll is synced
	before.fill(12)
	for name, fs := range map[string]*disktest.FS{
		"torn":    edit(before.killed(), file(5, ".log"), shorten(10)),
		"short":   edit(before.killed(), file(5, ".log"), shorten(0)),
		"missing": remove(before.killed(), file(5, ".log")),
	} {
		before.t = labelled{t, name}
		r := before.on(fs)
		r.holds(5)
		equal(r.t, "warnings", len(r.logged.with("cut off the end")), 1)
		if after := r.on(fs.PowerCut(0)); slices.Max(after.bases()) > 5 {
			t.Errorf("%s: a power cut brought back segments: %v", name, after.bases())
		}
	}
}

func TestRecoveryChecksWhatTheCRCLeavesOut(t *testing.T) {
	before := withTail(t)
	before.epoch = 6
	before.log.BeginEpoch(before.epoch)
	before.dir.chores.stop()
	before.fill(2)
	for _, n := range []int{4, 5, 6} { // the last of an epoch, the first of one, and the last of all
		for bit := 0; bit < 17*8; bit += stride {
			before.t = labelled{t, fmt.Sprintf("bit %d of batch %d", bit, n)}
			r := before.on(edit(before.killed(), file(int64(n/5*5), ".log"), flip(n%5*plainSize+bit/8, 1<<(bit%8))))
			r.holds(n)
			last := r.want[n-1].LeaderEpoch()
			equal(r.t, "last epoch", r.log.EndOfEpoch(last), EpochEnd{last, int64(n)})
			equal(r.t, "next epoch", r.log.EndOfEpoch(last+1), EpochEnd{-1, -1})
		}
	}
}

func TestRecoveryPointNeverPassesUnsyncedData(t *testing.T) {
	before := withTail(t)
	r := before.on(before.killed())
	r.holdsAll()
	must(t, r.dir.tidy())
	equal(t, "recovery points", string(r.fs.Files()["data/"+checkpoint.RecoveryPointsFile]), "0\n1\norders 0 2\n")
	r.on(r.fs.PowerCut(0)).holds(2)
}

func TestCleanMarkerIsGoneBeforeTheFirstWrite(t *testing.T) {
	before := withTail(t)
	fs := before.closed()
	if fs.PowerCut(0).Files()["data/"+cleanFile] == nil {
		t.Fatal("a clean stop left no marker")
	}
	failOnce(fs, disktest.Remove, cleanFile, syscall.EIO)
	if _, err := OpenDir(DirOptions{Path: "data", FS: fs}); err == nil {
		t.Fatal("the folder opened with its marker in place")
	}
	if before.on(fs).fs.PowerCut(0).Files()["data/"+cleanFile] != nil {
		t.Error("a power cut brought the marker back")
	}
}

func TestNoCleanMarkerWhileALogAwaitsRecovery(t *testing.T) {
	before := withTail(t)
	fs := edit(before.killed(), file(0, ".log"), shorten(4*plainSize+1))
	dir, err := OpenDir(DirOptions{Path: "data", FS: fs})
	must(t, err)
	must(t, dir.Close())
	before.on(fs).holds(4)
}

func TestCleanStartReadsNoSegmentAndWritesNothingInALog(t *testing.T) {
	before := newRig(t, small()).fill(23)
	before.append(from(1, 0, 0, 1))
	fs := before.closed()
	calls := record(fs)
	r := before.on(fs)
	equal(t, "bounds", r.log.Bounds(), Bounds{End: 24})
	r.closed()
	for _, call := range calls() {
		if matches(call, disktest.Open, ".log") || matches(call, disktest.Open, "index") ||
			call.Op == disktest.Write && !matches(call, call.Op, cleanFile+".tmp") {
			t.Errorf("unneeded call %+v", call)
		}
	}
}

func TestRecoveryScansOnlyWhatWasNotSyncedAndSyncsNothing(t *testing.T) {
	before := newRig(t, small()).fill(23)
	fs := before.killed()
	calls := record(fs)
	before.on(fs)
	_, scanned := count(calls(), disktest.Read, ".log")
	equal(t, "bytes scanned", scanned, 3*plainSize)
	syncs, _ := count(calls(), disktest.Sync, "")
	equal(t, "syncs", syncs, 0)
}

func TestSmallFilesAreRebuiltFromTheBatches(t *testing.T) {
	before := newRig(t, small()).fill(7)
	before.epoch = 3
	before.append(from(1, 0, 0, 1))
	before.append(from(1, 0, 1, 1))
	clean := before.closed()
	for _, name := range []string{manifest.FileName, snapshotName(9), epoch.FileName, checkpoint.TopicIDFile} {
		for how, fs := range map[string]*disktest.FS{
			"missing": remove(clean.Kill(), folder+name),
			"empty":   edit(clean.Kill(), folder+name, shorten(0)),
			"changed": edit(clean.Kill(), folder+name, flip(len(clean.Files()[folder+name])-3, 0x80)),
		} {
			before.t = labelled{t, name + " " + how}
			r := before.on(fs)
			r.holdsAll()
			equal(r.t, "offset of a retry", r.append(from(1, 0, 0, 1)).BaseOffset, 7)
			if name != manifest.FileName && name != snapshotName(9) {
				equal(r.t, "file", string(fs.Files()[folder+name]), string(clean.Files()[folder+name]))
			}
			r = r.on(r.closed())
			equal(r.t, "warnings at the next start", len(r.logged.with("WARN")), 0)
		}
	}
}

func TestEpochsThatBeginAfterTheFirstBatchAreRebuilt(t *testing.T) {
	before := newRig(t, small()).fill(7)
	clean := before.closed()
	for _, start := range []string{"1", "8"} { // within the log, and beyond its end
		fs := clean.Kill()
		fs.Tamper(folder+epoch.FileName, []byte("0\n1\n0 "+start+"\n"))
		before.on(fs).holdsAll()
		equal(t, "file", string(fs.Files()[folder+epoch.FileName]), "0\n1\n0 0\n")
	}
}

func TestFollowerThatBeginsWithAGapIsNotScannedAtEachStart(t *testing.T) {
	r := newRig(t, small())
	_, err := r.log.Replicate(at(5, 2, plain(3)), time.Now())
	must(t, err)
	r = r.on(r.closed())
	equal(t, "epoch", r.log.EpochAt(5), 2)
	equal(t, "warnings", len(r.logged.with("WARN")), 0)
}

func TestEpochReachesTheDiskJustBeforeItsFirstBatch(t *testing.T) {
	r := withTail(t)
	r.log.BeginEpoch(1)
	r.log.BeginEpoch(2)
	equal(t, "epochs", string(r.fs.Files()[folder+epoch.FileName]), "0\n1\n0 0\n")
	r.epoch = 2
	var before string
	r.fs.SetHook(func(call disktest.Call) error {
		if matches(call, disktest.Write, ".log") {
			before = string(r.fs.PowerCut(0).Files()[folder+epoch.FileName])
		}
		return nil
	})
	r.fill(1)
	equal(t, "durable epochs", before, "0\n2\n0 0\n2 5\n")
}

func TestCutIsDurableBeforeTheNextAppend(t *testing.T) {
	before := withTail(t)
	r := before.on(edit(before.killed(), file(0, ".log"), flip(3*plainSize+70, 1)))
	equal(t, "durable size", len(r.fs.PowerCut(0).Files()[file(0, ".log")]), 3*plainSize)
}

func TestSyncCoversSegmentsThatAKilledBrokerMade(t *testing.T) {
	before := withTail(t)
	before.dir.chores.stop()
	r := before.on(before.fill(2).killed())
	r.sync()
	r.on(r.fs.PowerCut(0)).holdsAll()
}
