package log

import (
	"maps"
	"testing"

	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/internal/uuid"
)

func openDirOn(t *testing.T, fs *disktest.FS) *Dir {
	t.Helper()
	d, err := OpenDir(DirOptions{Path: "data", FS: fs})
	must(t, err)
	t.Cleanup(func() { must(t, d.Abandon()) })
	return d
}

func TestFolderNamesTheRunThatClosedItCleanly(t *testing.T) {
	fs := disktest.New()
	d := openDirOn(t, fs)
	equal(t, "a new folder's epoch", d.CleanEpoch(), -1)
	d.SetBrokerEpoch(7)
	for range 2 { // the second run ends before it has registered
		must(t, d.Close())
		d = openDirOn(t, fs)
		equal(t, "the epoch after Close", d.CleanEpoch(), 7)
	}
	d.SetBrokerEpoch(8)
	must(t, d.Abandon())
	equal(t, "the epoch after Abandon", openDirOn(t, fs.PowerCut(1)).CleanEpoch(), -1)
}

func TestWatermarksOutlastAPowerCutAndDamageOnlyLosesThem(t *testing.T) {
	fs := disktest.New()
	saved := map[PartitionID]int64{{uuid.New(), 0}: 5, {uuid.New(), 3}: 1 << 40}
	must(t, openDirOn(t, fs).SaveWatermarks(saved))
	fs = fs.PowerCut(1)
	d := openDirOn(t, fs)
	if got := d.Watermarks(); !maps.Equal(got, saved) {
		t.Errorf("got %v, want %v", got, saved)
	}
	fs.Tamper("data/"+watermarksFile, []byte("0\n2\nhalf"))
	equal(t, "the watermarks in a damaged file", len(d.Watermarks()), 0)
}
