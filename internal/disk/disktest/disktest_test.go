package disktest_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/internal/disk/disktest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// written returns a disk with a file "f" that has a durable name and 1,000 unsynced bytes of 1.
func written(t *testing.T) (*disktest.FS, disk.File) {
	t.Helper()
	fs := disktest.New()
	file, err := fs.Open("f", os.O_CREATE)
	must(t, err)
	must(t, fs.SyncDir("."))
	_, err = file.WriteAt(bytes.Repeat([]byte{1}, 1000), 0)
	must(t, err)
	return fs, file
}

func TestPowerCutKeepsSyncedBytesOnly(t *testing.T) {
	fs, file := written(t)
	if got := fs.PowerCut(0).Files()["f"]; len(got) != 0 {
		t.Errorf("%d unsynced bytes survived", len(got))
	}
	killed := fs.Kill()
	if len(killed.Files()["f"]) != 1000 || len(killed.PowerCut(0).Files()["f"]) != 0 {
		t.Error("a kill must keep the bytes, and keep them unsynced")
	}
	must(t, file.Sync())
	for seed := range uint64(20) {
		if got := fs.PowerCut(seed).Files()["f"]; bytes.Count(got, []byte{1}) != 1000 {
			t.Fatalf("seed %d lost synced bytes", seed)
		}
	}
}

func TestPowerCutWritesPagesOutOfOrder(t *testing.T) {
	fs, _ := written(t)
	for seed := range uint64(20) {
		if bytes.Contains(fs.PowerCut(seed).Files()["f"], []byte{0, 1}) {
			return
		}
	}
	t.Error("no page ever survived behind a lost one")
}

func TestPowerCutForgetsUnsyncedNames(t *testing.T) {
	fs, file := written(t)
	must(t, file.Sync())
	must(t, fs.Rename("f", "g"))
	if files := fs.PowerCut(0).Files(); files["f"] == nil || files["g"] != nil {
		t.Error("an unsynced rename survived")
	}
	must(t, fs.SyncDir("."))
	if files := fs.PowerCut(0).Files(); files["f"] != nil || files["g"] == nil {
		t.Error("a synced rename was lost")
	}
}

func TestRetriedSyncSucceedsWithTheDataGone(t *testing.T) {
	fs, file := written(t)
	fs.FailNth(1, syscall.EIO)
	if err := file.Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("got %v, want EIO", err)
	}
	must(t, file.Sync())
	if !bytes.Contains(fs.Files()["f"], []byte{1}) || bytes.Contains(fs.PowerCut(1).Files()["f"], []byte{1}) {
		t.Error("the bytes must be in the cache and not on the disk")
	}
}

func TestShortWriteStoresHalf(t *testing.T) {
	fs, file := written(t)
	fs.FailNth(1, io.ErrShortWrite)
	if n, err := file.WriteAt(make([]byte, 10), 1000); n != 5 || err == nil || len(fs.Files()["f"]) != 1005 {
		t.Errorf("wrote %d bytes with error %v", n, err)
	}
}
