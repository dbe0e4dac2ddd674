// Package disktest is a disk in memory that fails on demand and forgets what was not synced.
//
// It promises no more than POSIX does. After a power cut each unsynced page of a file is old or new, its size is
// anything between old and new, and each unsynced change to a folder has happened or not, all independently. As on
// Linux, a sync that fails leaves the pages readable and marked clean, so that no later sync writes them.
package disktest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/klamm/klamm/internal/disk"
)

// Op is a kind of disk call.
type Op string

// The calls that a hook sees.
const (
	Open     Op = "open"
	Size     Op = "size"
	Read     Op = "read"
	Write    Op = "write"
	Truncate Op = "truncate"
	Sync     Op = "sync"
	Rename   Op = "rename"
	Remove   Op = "remove"
	Mkdir    Op = "mkdir"
	List     Op = "list"
	SyncDir  Op = "syncdir"
	SyncAll  Op = "syncall"
	Lock     Op = "lock"
)

// Call is a disk call that is about to happen.
type Call struct {
	N     int // counts from 1 since the hook was set
	Op    Op
	Path  string
	Bytes int // of a read or write
}

// FS is a disk.FS. It is safe for concurrent use. Relative and absolute paths start at the same root.
type FS struct {
	mu             sync.Mutex
	root           *node
	hook           func(Call) error
	calls          int
	open, mostOpen int
}

var _ disk.FS = (*FS)(nil)

// New returns an empty disk.
func New() *FS { return &FS{root: newFolder()} }

// SetHook has hook, which may be nil, run before every call. It may block, or use Kill and PowerCut. If it returns an
// error the call fails with that and does nothing, except that io.ErrShortWrite lets half of a write through.
func (d *FS) SetHook(hook func(Call) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hook, d.calls = hook, 0
}

// FailNth fails the nth call from now with err.
func (d *FS) FailNth(n int, err error) {
	d.SetHook(func(call Call) error {
		if call.N == n {
			return err
		}
		return nil
	})
}

// Descriptors returns how many files are open, and the most that ever were.
func (d *FS) Descriptors() (open, most int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.open, d.mostOpen
}

// Kill returns a copy of the disk as the next process would find it: unlocked, with the page cache as it is.
func (d *FS) Kill() *FS {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &FS{root: d.root.clone(map[*node]*node{})}
}

// PowerCut returns a copy of the disk as it might be after a power cut. Seed 0 loses all that was not synced.
func (d *FS) PowerCut(seed uint64) *FS {
	d.mu.Lock()
	defer d.mu.Unlock()
	f := &fate{seed: seed, dice: map[string]*rand.Rand{}}
	if seed != 0 {
		f.odds = []float64{0.5, 0.8, 0.95}[seed%3]
	}
	return &FS{root: d.root.survivor("", f)}
}

// Files returns the content of every file by its path from the root, with slashes. It is no call.
func (d *FS) Files() map[string][]byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	files := map[string][]byte{}
	d.root.collect("", files)
	return files
}

// Tamper durably gives a file other content, or with nil removes a file or folder. It is no call.
func (d *FS) Tamper(path string, data []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	parent, name := d.parent(path)
	switch file := parent.entries[name]; {
	case data == nil:
		parent.change(change{remove: name})
	case file == nil:
		parent.change(change{add: name, node: newFile(data)})
	default:
		*file = *newFile(data)
	}
	parent.syncFolder()
}

func (d *FS) announce(op Op, path string, bytes int) error {
	d.mu.Lock()
	d.calls++
	hook, call := d.hook, Call{N: d.calls, Op: op, Path: filepath.ToSlash(path), Bytes: bytes}
	d.mu.Unlock()
	if hook == nil {
		return nil
	}
	return pathError(op, path, hook(call))
}

func pathError(op Op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(op), Path: path, Err: err}
}

// at makes a call on the name that path ends with, in the folder that has or would have it.
func (d *FS) at(op Op, path string, call func(parent *node, name string) error) error {
	if err := d.announce(op, path, 0); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	parent, name := d.parent(path)
	if parent == nil {
		return pathError(op, path, fs.ErrNotExist)
	}
	return pathError(op, path, call(parent, name))
}

// on makes a call on something that must exist.
func (d *FS) on(op Op, path string, call func(*node) error) error {
	return d.at(op, path, func(parent *node, name string) error {
		if name == "" || name == "." {
			return call(parent)
		}
		if parent.entries[name] == nil {
			return fs.ErrNotExist
		}
		return call(parent.entries[name])
	})
}

func (d *FS) parent(path string) (*node, string) {
	parts := strings.Split(strings.TrimPrefix(filepath.ToSlash(filepath.Clean(path)), "/"), "/")
	folder := d.root
	for _, part := range parts[:len(parts)-1] {
		if folder = folder.entries[part]; folder == nil || folder.entries == nil {
			return nil, ""
		}
	}
	return folder, parts[len(parts)-1]
}

// Open implements disk.FS.
func (d *FS) Open(path string, flag int) (disk.File, error) {
	var opened disk.File
	err := d.at(Open, path, func(parent *node, name string) error {
		if parent.entries[name] == nil {
			if flag&os.O_CREATE == 0 {
				return fs.ErrNotExist
			}
			parent.change(change{add: name, node: newFile(nil)})
		}
		if flag&os.O_TRUNC != 0 {
			parent.entries[name].resize(0)
		}
		opened = &file{disk: d, node: parent.entries[name], path: path}
		d.open++
		d.mostOpen = max(d.mostOpen, d.open)
		return nil
	})
	return opened, err
}

// Size implements disk.FS.
func (d *FS) Size(path string) (size int64, err error) {
	err = d.on(Size, path, func(n *node) error {
		size = int64(len(n.data))
		return nil
	})
	return size, err
}

// Rename implements disk.FS, within one folder.
func (d *FS) Rename(from, to string) error {
	return d.at(Rename, from, func(parent *node, name string) error {
		if filepath.Dir(from) != filepath.Dir(to) {
			return errors.ErrUnsupported
		}
		if parent.entries[name] == nil {
			return fs.ErrNotExist
		}
		parent.change(change{remove: name, add: filepath.Base(to), node: parent.entries[name]})
		return nil
	})
}

// Remove implements disk.FS.
func (d *FS) Remove(path string) error {
	err := d.at(Remove, path, func(parent *node, name string) error {
		parent.removeAll(name)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Mkdir implements disk.FS.
func (d *FS) Mkdir(path string) error {
	return d.at(Mkdir, path, func(parent *node, name string) error {
		if parent.entries[name] != nil {
			return fs.ErrExist
		}
		parent.change(change{add: name, node: newFolder()})
		return nil
	})
}

// List implements disk.FS.
func (d *FS) List(path string) (names []string, err error) {
	err = d.on(List, path, func(n *node) error {
		names = slices.Sorted(maps.Keys(n.entries))
		return nil
	})
	return names, err
}

// SyncDir implements disk.FS.
func (d *FS) SyncDir(path string) error {
	return d.on(SyncDir, path, func(n *node) error {
		n.syncFolder()
		return nil
	})
}

// Lock implements disk.FS.
func (d *FS) Lock(path string) (io.Closer, error) {
	held := &lock{disk: d}
	err := d.at(Lock, path, func(parent *node, name string) error {
		if parent.entries[name] == nil {
			parent.change(change{add: name, node: newFile(nil)})
		}
		if held.node = parent.entries[name]; held.node.locked {
			return disk.ErrLocked
		}
		held.node.locked = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	return held, nil
}

type lock struct {
	disk *FS
	node *node
}

func (l *lock) Close() error {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	l.node.locked = false
	return nil
}

// Capacity is the size that Space reports. Writes are not held to it.
const Capacity = 1 << 40

// Space counts the bytes of all files against Capacity.
func (d *FS) Space(string) (total, usable int64, err error) {
	usable = Capacity
	for _, data := range d.Files() {
		usable -= int64(len(data))
	}
	return Capacity, usable, nil
}
