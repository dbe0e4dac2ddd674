// Package disk is the log's only way to the file system, so that tests can fail any call and cut the power.
//
// FS holds the bare calls. A Cache caps the descriptors that are open at once. A Folder names files relative to a
// path that may move. A Handle is one file that has a descriptor only while the cache can spare one, and a Range is
// a part of such a file on its way to a client.
//
// Written bytes are durable once their file is synced. A name that was made, changed or removed is durable once its
// folder is synced.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// FS is a file system. Its errors match fs.ErrNotExist and fs.ErrExist as the operating system's do.
type FS interface {
	// Open takes the flags of os.OpenFile.
	Open(path string, flag int) (File, error)
	Size(path string) (int64, error)
	Rename(from, to string) error
	// Remove removes a file, or a folder with all that it holds. A path that does not exist is no error.
	Remove(path string) error
	Mkdir(path string) error
	// List returns the names in a folder, in any order.
	List(path string) ([]string, error)
	SyncDir(path string) error
	// SyncAll makes every file and name in the folders durable, at once. It may fail with errors.ErrUnsupported.
	// A write that failed is still reported by its own file's next Sync.
	SyncAll(folders []string) error
	// Space returns the bytes of the file system that holds path, and how many of them this process may still use.
	Space(path string) (total, usable int64, err error)
	// Lock makes the file if need be and locks it until Close or the end of the process. It fails with ErrLocked.
	Lock(path string) (io.Closer, error)
}

// File is an open file. It is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

// ErrLocked says that somebody else holds a lock.
var ErrLocked = errors.New("the file is locked")

// OutOfDescriptors reports whether a file could not be opened for want of a descriptor.
// Unlike other errors this passes, and says nothing about the disk.
func OutOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// MakeAll durably makes a folder and the missing ones above it.
func MakeAll(fsys FS, path string) error {
	parent := filepath.Dir(path)
	err := fsys.Mkdir(path)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = MakeAll(fsys, parent); err == nil {
			err = fsys.Mkdir(path)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		_ = fsys.SyncDir(parent) // in case its maker died before this step; but the parent may not be ours to open
		return nil
	}
	if err != nil {
		return err
	}
	return fsys.SyncDir(parent)
}

// OS is the operating system's file system.
var OS FS = osFS{}

type osFS struct{}

func (osFS) Open(path string, flag int) (File, error) {
	file, err := os.OpenFile(path, flag, 0o644)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (osFS) Size(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (osFS) Rename(from, to string) error { return os.Rename(from, to) }
func (osFS) Remove(path string) error     { return os.RemoveAll(path) }
func (osFS) Mkdir(path string) error      { return os.Mkdir(path, 0o755) }

func (osFS) List(path string) ([]string, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	names, err := dir.Readdirnames(-1)
	return names, errors.Join(err, dir.Close())
}

func (osFS) SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // a folder cannot be synced there
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (osFS) Lock(path string) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	if err := lock(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
