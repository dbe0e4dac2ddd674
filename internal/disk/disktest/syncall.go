package disktest

import (
	"errors"
	"syscall"
)

// SyncAll implements disk.FS, for the named folders only. If the hook fails it with EIO, it loses their files' unsynced
// pages, and as on Linux each file's next sync says so.
func (d *FS) SyncAll(folders []string) error {
	injected := d.announce(SyncAll, "", 0)
	if injected != nil && !errors.Is(injected, syscall.EIO) {
		return injected
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, path := range folders {
		parent, name := d.parent(path)
		if parent == nil || parent.entries[name] == nil {
			return pathError(SyncAll, path, syscall.ENOENT)
		}
		folder := parent.entries[name]
		for _, file := range folder.entries {
			if file.entries == nil {
				file.lostWrite = file.lostWrite || injected != nil && len(file.dirty) > 0
				file.syncFile(injected == nil)
			}
		}
		if injected == nil {
			folder.syncFolder()
		}
	}
	return injected
}
