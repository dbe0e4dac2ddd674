package disk

import (
	"container/list"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
)

// Handle is an existing file that is opened on demand. It is safe for concurrent use.
//
// It counts holds: one for its owner until Close, one for each Range, and one for each Hold. Every call needs one.
type Handle struct {
	folder     *Folder
	name       string
	unreadable func(position int64, err error)

	holds   atomic.Int32
	closed  func()
	opening sync.Mutex

	// Guarded by the cache's lock.
	file  File
	place *list.Element
	users int  // calls in progress
	used  bool // since the last CloseIdle
}

// Handle returns a handle on one of the folder's files, without a disk call.
// A Range that cannot be read tells unreadable, which may be nil, since whoever sends it does not know its owner.
func (f *Folder) Handle(name string, unreadable func(position int64, err error)) *Handle {
	h := &Handle{folder: f, name: name, unreadable: unreadable}
	h.holds.Store(1)
	return h
}

// Path returns where the file is now.
func (h *Handle) Path() string { return h.folder.Path(h.name) }

// Hold keeps the handle usable until Release, even if its owner closes it.
func (h *Handle) Hold() { h.holds.Add(1) }

// Release undoes Hold.
func (h *Handle) Release() {
	if h.holds.Add(-1) > 0 {
		return
	}
	c := h.folder.cache
	var file File
	c.mu.Lock()
	if h.file != nil {
		file = c.detach(h)
	}
	c.mu.Unlock()
	if file != nil {
		c.discard(file)
	}
	h.closed()
}

// Close gives up the owner's hold. Whoever releases the last hold calls closed; then the file may be removed.
func (h *Handle) Close(closed func()) {
	h.closed = closed
	h.Release()
}

// ReadAt fills dst. A file that ends too early gives an error that matches io.EOF.
func (h *Handle) ReadAt(dst []byte, position int64) error {
	return h.use(func(file File) error {
		if n, err := file.ReadAt(dst, position); n < len(dst) {
			return h.readError(position+int64(n), err)
		}
		return nil
	})
}

func (h *Handle) readError(position int64, err error) error {
	return &fs.PathError{Op: fmt.Sprintf("at byte %d of", position), Path: h.Path(), Err: err}
}

// WriteAt writes all of data, or fails having written any part of it.
func (h *Handle) WriteAt(data []byte, position int64) error {
	return h.use(func(file File) error {
		_, err := file.WriteAt(data, position)
		return err
	})
}

// Truncate cuts the file to size.
func (h *Handle) Truncate(size int64) error {
	return h.use(func(file File) error { return file.Truncate(size) })
}

// Sync makes the file's bytes durable.
func (h *Handle) Sync() error { return h.use(File.Sync) }

func (h *Handle) use(call func(File) error) error {
	file := h.borrow()
	if file == nil {
		var err error
		if file, err = h.open(); err != nil {
			return err
		}
	}
	defer h.giveBack()
	return call(file)
}

// borrow returns nil if the file is not open.
func (h *Handle) borrow() File {
	c := h.folder.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if h.file != nil {
		h.users++
		h.used = true
		c.recent.MoveToFront(h.place)
	}
	return h.file
}

func (h *Handle) giveBack() {
	c := h.folder.cache
	c.mu.Lock()
	h.users--
	c.mu.Unlock()
	c.freed.Broadcast()
}

// open opens the file and borrows it.
func (h *Handle) open() (File, error) {
	h.opening.Lock()
	defer h.opening.Unlock()
	if file := h.borrow(); file != nil {
		return file, nil
	}
	file, err := h.folder.open(h.name, os.O_RDWR)
	if err != nil {
		return nil, err
	}
	c := h.folder.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	h.file, h.place, h.users, h.used = file, c.recent.PushFront(h), 1, true
	return file, nil
}
