package log

import (
	"errors"
	"io/fs"
	"maps"

	"github.com/klamm/klamm/log/internal/checkpoint"
)

// recoveryPoints is the file that says, from outside their folders, how far the logs were synced. It tells a lost
// folder from one that was never made.
//
// It names no topic ids. So a deleted log's entry must be gone from the disk before its folder is, and before
// another folder takes the name.
type recoveryPoints struct {
	offsets          map[checkpoint.Partition]int64
	changes, written int64 // the file is out of date while these differ
	lastRemoval      int64 // the value of changes after it
}

func (p *recoveryPoints) remove(name checkpoint.Partition) {
	if _, ok := p.offsets[name]; ok {
		delete(p.offsets, name)
		p.changes++
		p.lastRemoval = p.changes
	}
}

func (d *Dir) setRecoveryPoint(name checkpoint.Partition, offset int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.points.offsets[name] != offset {
		d.points.offsets[name] = offset
		d.points.changes++
	}
}

// lowerRecoveryPoint durably takes back what the file says of offsets from end on, before they are removed.
func (d *Dir) lowerRecoveryPoint(name checkpoint.Partition, end int64) error {
	d.writeMu.Lock()
	defer d.writeMu.Unlock()
	d.mu.Lock()
	higher := d.points.offsets[name] > end
	d.mu.Unlock()
	if !higher {
		return nil
	}
	d.setRecoveryPoint(name, end)
	return d.writeRecoveryPoints(false)
}

func (d *Dir) readRecoveryPoints() error {
	d.points.offsets = map[checkpoint.Partition]int64{}
	data, err := d.root.ReadFile(checkpoint.RecoveryPointsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	offsets, err := checkpoint.DecodeOffsets(data)
	if err != nil {
		// Each log's manifest knows nearly as much.
		d.logger.Warn("a file is garbled and is ignored", "file", d.root.Path(checkpoint.RecoveryPointsFile), "cause", err)
		d.points.changes++
		return nil
	}
	d.points.offsets = offsets
	return nil
}

// writeRecoveryPoints brings the file up to date, or with removalsOnly does so only if it has entries that must go.
// The caller holds d.writeMu.
func (d *Dir) writeRecoveryPoints(removalsOnly bool) error {
	d.mu.Lock()
	changes := d.points.changes
	if d.points.written == changes || removalsOnly && d.points.written >= d.points.lastRemoval {
		d.mu.Unlock()
		return nil
	}
	offsets := maps.Clone(d.points.offsets)
	d.mu.Unlock()
	if err := d.root.Replace(checkpoint.RecoveryPointsFile, checkpoint.EncodeOffsets(offsets)); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.points.written = changes
	return nil
}
