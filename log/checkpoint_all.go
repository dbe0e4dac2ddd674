package log

import (
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/log/internal/manifest"
	"github.com/klamm/klamm/log/internal/producer"
)

// manyLogs is from how many checkpoints on it pays to sync the whole file system, with what others have written to it.
const manyLogs = 64

// lastCheckpoint is one log's part in checkpointAll.
type lastCheckpoint struct {
	log    *Log
	state  *state
	before saved
	failed bool
}

type checkpointStep func(*lastCheckpoint) error

// checkpointAll makes the last checkpoints of many logs in step, so that they share three syncs of the file system
// where each would need up to nine of its own. It is only a short cut: a log that it skips or gives up on is still
// changed, and finish saves it. It returns the error of a segment that could not be synced.
func (d *Dir) checkpointAll(logs []*Log, atLeast int) error {
	logs = slices.DeleteFunc(slices.Clone(logs), func(l *Log) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.appendErr != nil || !l.changed()
	})
	if len(logs) < atLeast {
		return nil
	}
	all := make([]*lastCheckpoint, len(logs))
	for i, l := range logs {
		l.syncMu.Lock()
		defer l.syncMu.Unlock()
		all[i] = &lastCheckpoint{log: l}
	}
	var failure error
	for _, step := range []checkpointStep{(*lastCheckpoint).write, (*lastCheckpoint).nameSnapshot, (*lastCheckpoint).nameManifest} {
		failure = errors.Join(failure, takeStep(all, step))
		folders := []*disk.Folder{d.root}
		for _, c := range all {
			if !c.failed {
				folders = append(folders, c.log.home.Folder)
			}
		}
		if err := d.files.SyncAll(folders); err != nil {
			if !errors.Is(err, errors.ErrUnsupported) {
				d.logger.Warn("the file system could not be synced at once, so each log is synced alone", "error", err)
			}
			for _, c := range all {
				c.giveUp()
			}
			return failure
		}
	}
	return errors.Join(failure, takeStep(all, (*lastCheckpoint).end))
}

// takeStep gives up on the logs whose step fails. It returns an error that has closed its log, which finish would
// not report.
func takeStep(all []*lastCheckpoint, step checkpointStep) error {
	var group errgroup.Group
	group.SetLimit(closers)
	for _, c := range all {
		group.Go(func() error {
			if c.failed {
				return nil
			}
			if err := step(c); err != nil {
				c.giveUp()
				if errors.Is(err, c.log.Err()) {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// giveUp puts back what write took from the log.
func (c *lastCheckpoint) giveUp() {
	l := c.log
	l.mu.Lock()
	defer l.mu.Unlock()
	c.failed, l.namesUnsynced = true, true
	l.home.Rebuilt.Store(true)
}

// write puts the snapshot and the manifest under temporary names.
func (c *lastCheckpoint) write() error {
	l := c.log
	l.mu.Lock()
	err := l.appendErr
	if err == nil {
		err = l.active().Seal()
		c.state, c.before, l.rolled, l.namesUnsynced = l.capture(), l.saved, nil, false
	}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	if err := c.state.syncIndexes(c.before); err != nil {
		return err
	}
	if len(c.state.producers) > 0 {
		if err := l.home.Folder.Draft(snapshotName(c.state.manifest.End()), producer.EncodeSnapshot(c.state.producers)); err != nil {
			return err
		}
	}
	return l.home.Folder.Draft(manifest.FileName, c.state.manifest.Encode())
}

// nameSnapshot still syncs the segments, which by now have nothing to write: only a file's own sync is sure to tell
// of a write to it that failed earlier.
func (c *lastCheckpoint) nameSnapshot() error {
	end := c.state.manifest.End()
	if err := c.log.syncBelow(end); err != nil || len(c.state.producers) == 0 {
		return err
	}
	return c.log.home.Folder.Adopt(snapshotName(end))
}

func (c *lastCheckpoint) nameManifest() error { return c.log.home.Folder.Adopt(manifest.FileName) }

func (c *lastCheckpoint) end() error {
	l := c.log
	if err := l.removeOldSnapshot(c.state, c.before); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.saved = c.state.saved()
	return nil
}
