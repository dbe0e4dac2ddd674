package log

import (
	"errors"
	"io/fs"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

// SetAside closes a damaged log and durably renames its folder, which is then never opened or removed. Its name can be
// opened again, as an empty log. After an error the call can be repeated.
func (d *Dir) SetAside(l *Log) error {
	if open, err := d.isOpen(l); !open {
		return err
	}
	l.shut(errcode.New(kerr.KafkaStorageError, "log %s was set aside", l.name), func() {})

	d.writeMu.Lock()
	defer d.writeMu.Unlock()
	// The folder goes first. Without its recovery point, its damage could pass for a torn tail and be cut off.
	if l.home != nil {
		path := d.pathAside(l.name, "damaged")
		if err := l.home.Folder.Move(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return l.storageError(err)
		}
		if err := d.root.Sync(); err != nil {
			return l.storageError(err)
		}
		d.logger.Warn("set a log aside; its folder stays until somebody removes it", "log", l.name.String(), "folder", path)
	}
	d.mu.Lock()
	d.points.remove(l.name)
	d.mu.Unlock()
	if err := d.writeRecoveryPoints(true); err != nil {
		return l.storageError(err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.logs[l.name] == l {
		delete(d.logs, l.name)
	}
	return nil
}
