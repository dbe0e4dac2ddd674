package disk_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/internal/disk/disktest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// handles makes n files that hold their own names.
func handles(t *testing.T, folder *disk.Folder, n int) []*disk.Handle {
	t.Helper()
	all := make([]*disk.Handle, n)
	for i := range all {
		name := fmt.Sprintf("%04d", i)
		must(t, folder.WriteFile(name, []byte(name)))
		all[i] = folder.Handle(name, nil)
	}
	return all
}

func readName(h *disk.Handle, i int) error {
	got := make([]byte, 4)
	if err := h.ReadAt(got, 0); err != nil || string(got) != fmt.Sprintf("%04d", i) {
		return fmt.Errorf("file %d holds %q: %w", i, got, err)
	}
	return nil
}

func TestCacheStaysUnderItsCap(t *testing.T) {
	fs := disktest.New()
	folder := disk.NewCache(fs, 3).Folder("")
	all := handles(t, folder, 40)
	var readers sync.WaitGroup
	for reader := range 8 {
		readers.Go(func() {
			for n := range 500 {
				i := n * (reader + 1) % len(all)
				_, err := folder.ReadFile("0000")
				if err := errors.Join(err, readName(all[i], i)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	readers.Wait()
	if _, most := fs.Descriptors(); most != 3 {
		t.Errorf("%d descriptors were open at once, want 3", most)
	}
}

func TestIdleDescriptorsAreClosed(t *testing.T) {
	fs := disktest.New()
	cache := disk.NewCache(fs, 10)
	all := handles(t, cache.Folder(""), 2)
	must(t, errors.Join(readName(all[0], 0), readName(all[1], 1)))
	cache.CloseIdle()
	must(t, readName(all[1], 1))
	for _, want := range []int{1, 0} {
		cache.CloseIdle()
		if open, _ := fs.Descriptors(); open != want {
			t.Errorf("%d descriptors are open, want %d", open, want)
		}
	}
}

func TestCacheGivesWayWhenTheProcessRunsOutOfDescriptors(t *testing.T) {
	fs := disktest.New()
	all := handles(t, disk.NewCache(fs, 100).Folder(""), 5)
	allowed := 2
	fs.SetHook(func(call disktest.Call) error {
		if open, _ := fs.Descriptors(); call.Op == disktest.Open && open >= allowed {
			return syscall.EMFILE
		}
		return nil
	})
	for i, h := range all {
		must(t, readName(h, i))
	}
	allowed = 0
	if err := readName(all[0], 0); !disk.OutOfDescriptors(err) {
		t.Errorf("got %v, want EMFILE", err)
	}
}

func TestRangeOutlivesItsOwnerAndFollowsAMove(t *testing.T) {
	fs := disktest.New()
	folder := disk.NewCache(fs, 1).Folder("old")
	must(t, folder.Make())
	h := handles(t, folder, 8)[7]
	r, closed := h.Range(2, 2), false
	h.Close(func() { closed = true })
	must(t, folder.Move("new"))
	if open, _ := fs.Descriptors(); open != 0 {
		t.Errorf("a range that waits holds %d descriptors", open)
	}
	got := make([]byte, r.Len())
	must(t, r.ReadInto(got))
	if string(got) != "07" || closed {
		t.Errorf("read %q, closed %t", got, closed)
	}
	r.Release()
	if open, _ := fs.Descriptors(); open != 0 || !closed {
		t.Errorf("after the release %d descriptors are open, closed %t", open, closed)
	}
}

func TestReplaceLeavesTheOldFileOrTheNew(t *testing.T) {
	fs := disktest.New()
	folder := disk.NewCache(fs, 1).Folder(".")
	before, after := noise(300), noise(700)[300:]
	must(t, folder.Replace("f", before))
	fs.SetHook(func(call disktest.Call) error {
		for seed := range uint64(20) {
			if got := fs.PowerCut(seed).Files()["f"]; !bytes.Equal(got, before) && !bytes.Equal(got, after) {
				t.Errorf("a power cut with seed %d before %v tore the file", seed, call)
			}
		}
		return nil
	})
	must(t, folder.Replace("f", after))
	if !bytes.Equal(fs.PowerCut(0).Files()["f"], after) {
		t.Error("the new file is not durable")
	}
}

func TestMakeAllIsDurable(t *testing.T) {
	fs := disktest.New()
	must(t, disk.MakeAll(fs, "/a/b/c"))
	_, err := fs.PowerCut(0).List("/a/b/c")
	must(t, err)
}

func TestLockKeepsOutASecondHolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".lock")
	first, err := disk.OS.Lock(path)
	must(t, err)
	if _, err := disk.OS.Lock(path); !errors.Is(err, disk.ErrLocked) {
		t.Errorf("got %v, want ErrLocked", err)
	}
	must(t, first.Close())
	second, err := disk.OS.Lock(path)
	must(t, err)
	must(t, second.Close())
}

func connect(t testing.TB) (server, client net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	client, err = net.Dial("tcp", listener.Addr().String())
	must(t, err)
	server, err = listener.Accept()
	must(t, errors.Join(err, listener.Close()))
	t.Cleanup(func() { _, _ = server.Close(), client.Close() })
	return server, client
}

// wrapped hides the socket, as TLS does.
type wrapped struct{ net.Conn }

func fileOf(t testing.TB, fsys disk.FS, data []byte, unreadable func(int64, error)) (*disk.Handle, *disk.Folder) {
	t.Helper()
	path := t.TempDir()
	must(t, disk.MakeAll(fsys, path))
	folder := disk.NewCache(fsys, 1).Folder(path)
	must(t, folder.WriteFile("f", data))
	h := folder.Handle("f", unreadable)
	t.Cleanup(func() { h.Close(func() {}) })
	return h, folder
}

func TestSendWritesPrefixThenRange(t *testing.T) {
	data := noise(6 << 20) // more than a socket buffers
	for name, way := range map[string]struct {
		fs   disk.FS
		wrap bool
	}{"socket": {disk.OS, false}, "wrapped socket": {disk.OS, true}, "fake disk": {disktest.New(), false}} {
		t.Run(name, func(t *testing.T) {
			h, _ := fileOf(t, way.fs, data, nil)
			for _, size := range [][2]int{{0, 0}, {9, 0}, {0, 9}, {80, 20_000}, {5 << 20, 5 << 20}} {
				server, client := connect(t)
				if way.wrap {
					server = wrapped{server}
				}
				prefix, r, sent := data[1:][:size[0]], h.Range(100, size[1]), make(chan error)
				go func() { sent <- errors.Join(r.Send(server, prefix), server.Close()) }()
				got, err := io.ReadAll(client)
				must(t, errors.Join(err, <-sent))
				r.Release()
				if !bytes.Equal(got, append(bytes.Clone(prefix), data[100:][:size[1]]...)) {
					t.Errorf("sizes %v: the %d bytes that arrived are wrong", size, len(got))
				}
			}
		})
	}
}

func TestSendBlamesTheFileOnlyForItsOwnErrors(t *testing.T) {
	var blamed []error
	h, _ := fileOf(t, disk.OS, noise(100), func(_ int64, err error) { blamed = append(blamed, err) })
	whole, beyond := h.Range(0, 100), h.Range(0, 200)
	defer whole.Release()
	defer beyond.Release()

	server, _ := connect(t)
	if err := beyond.Send(server, nil); !errors.Is(err, io.EOF) || len(blamed) != 1 {
		t.Errorf("a short file gave %v, and was blamed for %v", err, blamed)
	}
	must(t, server.SetWriteDeadline(time.Now().Add(-time.Second)))
	if err := whole.Send(server, nil); !errors.Is(err, os.ErrDeadlineExceeded) || len(blamed) != 1 {
		t.Errorf("a passed deadline gave %v, and the file was blamed for %v", err, blamed)
	}
}

func TestStalledClientHoldsNoDescriptor(t *testing.T) {
	h, folder := fileOf(t, disk.OS, make([]byte, 32<<20), nil)
	server, client := connect(t)
	r, sent := h.Range(0, 32<<20), make(chan error)
	defer r.Release()
	go func() { sent <- r.Send(server, nil) }()
	_, err := client.Read(make([]byte, 1))
	must(t, err)

	must(t, folder.WriteFile("other", nil)) // needs the cache's only descriptor
	must(t, client.Close())
	if <-sent == nil {
		t.Error("all was sent to a client that read one byte")
	}
}
