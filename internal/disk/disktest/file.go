package disktest

import (
	"errors"
	"io"
	"io/fs"
	"syscall"
)

type file struct {
	disk   *FS
	node   *node
	path   string
	closed bool
}

// call gives do the hook's error, since some failed calls still have an effect.
func (f *file) call(op Op, bytes int, do func(injected error) error) error {
	injected := f.disk.announce(op, f.path, bytes)
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.closed {
		return pathError(op, f.path, fs.ErrClosed)
	}
	return do(injected)
}

func (f *file) ReadAt(dst []byte, position int64) (n int, err error) {
	err = f.call(Read, len(dst), func(injected error) error {
		if injected != nil {
			return injected
		}
		if n = copy(dst, f.node.data[min(int(position), len(f.node.data)):]); n < len(dst) {
			return io.EOF
		}
		return nil
	})
	return n, err
}

func (f *file) WriteAt(data []byte, position int64) (n int, err error) {
	if len(data) == 0 {
		return 0, nil // as with an os.File, no call is made
	}
	err = f.call(Write, len(data), func(injected error) error {
		if injected == nil {
			n = len(data)
		} else if errors.Is(injected, io.ErrShortWrite) {
			n = len(data) / 2
		}
		f.node.write(data[:n], int(position))
		return injected
	})
	return n, err
}

func (f *file) Truncate(size int64) error {
	return f.call(Truncate, 0, func(injected error) error {
		if injected == nil {
			f.node.resize(int(size))
		}
		return injected
	})
}

func (f *file) Sync() error {
	return f.call(Sync, 0, func(injected error) error {
		if f.node.lostWrite {
			f.node.lostWrite, injected = false, pathError(Sync, f.path, syscall.EIO)
		}
		f.node.syncFile(injected == nil)
		return injected
	})
}

func (f *file) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.closed {
		return fs.ErrClosed
	}
	f.closed = true
	f.disk.open--
	return nil
}
