package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// SyncAll calls syncfs once for each file system, since a partition's folder may be a link to another disk.
func (osFS) SyncAll(folders []string) error {
	byDevice := map[any]string{}
	for _, path := range folders {
		var stat unix.Stat_t
		if err := unix.Stat(path, &stat); err != nil {
			return &os.PathError{Op: "stat", Path: path, Err: err}
		}
		byDevice[stat.Dev] = path
	}
	for _, path := range byDevice {
		folder, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(syncFileSystem(int(folder.Fd())), folder.Close()); err != nil {
			return &os.PathError{Op: "syncfs", Path: path, Err: err}
		}
	}
	return nil
}

// syncFileSystem trusts only local file systems. On others, such as FUSE, syncfs may succeed and do nothing.
func syncFileSystem(fd int) error {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(fd, &stat); err != nil {
		return err
	}
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC:
		return unix.Syncfs(fd)
	default:
		return errors.ErrUnsupported
	}
}
