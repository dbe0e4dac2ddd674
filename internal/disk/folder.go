package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// TempSuffix ends the name of a file that Replace has not finished.
const TempSuffix = ".tmp"

// maxSmallFile bounds what ReadFile takes into memory.
const maxSmallFile = 256 << 20

// Folder reaches the files of one folder by name, wherever the folder has moved. It is safe for concurrent use.
type Folder struct {
	cache *Cache

	mu     sync.RWMutex // held for reading from joining a path to using it
	path   string
	parent *Folder // in place of path, for a view from Suffixed
	suffix string
}

// Folder returns the folder at path, without a disk call.
func (c *Cache) Folder(path string) *Folder { return &Folder{cache: c, path: path} }

// Path returns where a file is now. The empty name means the folder.
func (f *Folder) Path(name string) string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.parent != nil {
		return f.parent.Path(name + f.suffix)
	}
	return filepath.Join(f.path, name)
}

func (f *Folder) at(name string, call func(path string) error) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.parent != nil {
		return f.parent.at(name+f.suffix, call)
	}
	return call(filepath.Join(f.path, name))
}

// Suffixed returns a view of the folder that adds suffix to every name. It is for files that are renamed together.
func (f *Folder) Suffixed(suffix string) *Folder {
	return &Folder{cache: f.cache, parent: f, suffix: suffix}
}

// Resuffix gives a view another suffix, and renames those of the named files that exist, in order. Its handles and
// ranges follow. After an error the view has its old suffix, and has lost the files that were renamed.
func (f *Folder) Resuffix(suffix string, names ...string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range names {
		err := f.parent.at(name, func(path string) error { return f.cache.fs.Rename(path+f.suffix, path+suffix) })
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	f.suffix = suffix
	return nil
}

// briefly is at for a call that opens and closes a descriptor.
func (f *Folder) briefly(name string, call func(path string) error) error {
	defer f.cache.refund()
	return f.cache.spend(func() error { return f.at(name, call) })
}

// open returns a descriptor that counts against the cache until it is refunded.
func (f *Folder) open(name string, flag int) (file File, err error) {
	err = f.cache.spend(func() error {
		return f.at(name, func(path string) (err error) {
			file, err = f.cache.fs.Open(path, flag)
			return err
		})
	})
	if err != nil {
		f.cache.refund()
	}
	return file, err
}

// Make makes the folder.
func (f *Folder) Make() error { return f.at("", f.cache.fs.Mkdir) }

// Move renames the folder. Its handles and ranges follow.
func (f *Folder) Move(path string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.cache.fs.Rename(f.path, path); err != nil {
		return err
	}
	f.path = path
	return nil
}

// Sync makes the names in the folder durable.
func (f *Folder) Sync() error { return f.briefly("", f.cache.fs.SyncDir) }

// Remove removes a file, or with the empty name the whole folder.
func (f *Folder) Remove(name string) error { return f.briefly(name, f.cache.fs.Remove) }

// List returns the names in the folder, in any order.
func (f *Folder) List() (names []string, err error) {
	err = f.briefly("", func(path string) (err error) {
		names, err = f.cache.fs.List(path)
		return err
	})
	return names, err
}

// Size returns the size of a file.
func (f *Folder) Size(name string) (size int64, err error) {
	err = f.at(name, func(path string) (err error) {
		size, err = f.cache.fs.Size(path)
		return err
	})
	return size, err
}

// Space returns the bytes of the folder's file system, and how many of them this process may still use.
func (f *Folder) Space() (total, usable int64, err error) { return f.cache.fs.Space(f.Path("")) }

// With opens a file with the flags of os.OpenFile for the length of use, which must not open another.
func (f *Folder) With(name string, flag int, use func(File) error) error {
	file, err := f.open(name, flag)
	if err != nil {
		return err
	}
	defer f.cache.refund()
	return errors.Join(use(file), file.Close())
}

// ReadFile returns the whole of a small file.
func (f *Folder) ReadFile(name string) ([]byte, error) {
	size, err := f.Size(name)
	if err != nil {
		return nil, err
	}
	if size > maxSmallFile {
		return nil, fmt.Errorf("%s has %d bytes, and no such file has more than %d", f.Path(name), size, maxSmallFile)
	}
	data := make([]byte, size)
	return data, f.With(name, os.O_RDONLY, func(file File) error {
		_, err := file.ReadAt(data, 0)
		return err
	})
}

// WriteFile makes or overwrites a file. Nothing is durable yet.
func (f *Folder) WriteFile(name string, data []byte) error {
	return f.With(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, func(file File) error {
		_, err := file.WriteAt(data, 0)
		return err
	})
}

// SyncFile makes a file's bytes durable.
func (f *Folder) SyncFile(name string) error { return f.With(name, os.O_RDWR, File.Sync) }

// Replace durably makes or replaces a file. A power cut leaves the old file or the new one, whole.
func (f *Folder) Replace(name string, data []byte) error {
	err := f.With(name+TempSuffix, os.O_RDWR|os.O_CREATE|os.O_TRUNC, func(file File) error {
		if _, err := file.WriteAt(data, 0); err != nil {
			return err
		}
		return file.Sync()
	})
	if err != nil {
		return err
	}
	if err := f.Adopt(name); err != nil {
		return err
	}
	return f.Sync()
}

// Draft and Adopt are the halves of Replace, for a caller who follows each with SyncAll.
func (f *Folder) Draft(name string, data []byte) error { return f.WriteFile(name+TempSuffix, data) }

// Adopt puts a file's draft in its place.
func (f *Folder) Adopt(name string) error {
	return f.at(name, func(path string) error { return f.cache.fs.Rename(path+TempSuffix, path) })
}

// SyncAll is FS.SyncAll, for folders that do not move meanwhile.
func (c *Cache) SyncAll(folders []*Folder) error {
	paths := make([]string, len(folders))
	for i, f := range folders {
		paths[i] = f.Path("")
	}
	defer c.refund()
	return c.spend(func() error { return c.fs.SyncAll(paths) })
}
