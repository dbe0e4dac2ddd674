package log

import (
	"errors"

	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log/internal/checkpoint"
	"github.com/klamm/klamm/log/internal/epoch"
	"github.com/klamm/klamm/log/internal/manifest"
	"github.com/klamm/klamm/log/internal/producer"
	"github.com/klamm/klamm/log/internal/segment"
)

// state is a log at one moment: all that a start would otherwise have to scan for.
type state struct {
	manifest  manifest.Manifest
	producers []producer.State
	segments  []*segment.Segment
}

// saved describes the manifest on disk.
type saved struct {
	exists   bool // and so the folder and its small files are durable
	end      int64
	snapshot bool
}

func (s *state) saved() saved {
	return saved{exists: true, end: s.manifest.End(), snapshot: len(s.producers) > 0}
}

// capture returns the present state of a log that has segments. The caller holds l.mu.
func (l *Log) capture() *state { return l.captureWith(l.segments) }

func (l *Log) captureWith(segments []*segment.Segment) *state {
	l.home.Rebuilt.Store(false)
	s := newState(l.topicID, segments, &l.producers)
	s.manifest.Start, s.manifest.Staged, s.manifest.Compaction = l.start, l.staged, l.compaction
	return s
}

func newState(topicID uuid.UUID, segments []*segment.Segment, producers *producer.Table) *state {
	s := &state{manifest: manifest.Manifest{TopicID: topicID, Past: producers.Past()}, producers: producers.States(), segments: segments}
	for _, seg := range segments {
		s.manifest.Segments = append(s.manifest.Segments, seg.Summary())
	}
	for _, p := range s.producers {
		s.manifest.Producers = append(s.manifest.Producers, p.Notes)
	}
	return s
}

// saveRolled makes the checkpoint that the latest roll asked for.
func (l *Log) saveRolled() {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	s := l.rolled
	l.rolled = nil
	l.mu.Unlock()
	if s != nil {
		_ = l.save(s) // a failure is logged, and closes the log
	}
}

// wantsCheckpoint is asked now and then. As in Kafka a growing segment is left to the page cache, so it says yes only
// for a folder that was never synced, a log that syncs anyway, and a rebuilt index.
func (l *Log) wantsCheckpoint() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.appendErr == nil && l.changed() && (!l.saved.exists || l.recoveryPoint > l.saved.end || l.home.Rebuilt.Load())
}

func (l *Log) checkpoint() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	return l.checkpointNow()
}

// changed reports whether the manifest on disk is out of date. The caller holds l.mu.
func (l *Log) changed() bool {
	return l.end > 0 && (!l.saved.exists || l.end > l.saved.end || l.home.Rebuilt.Load())
}

// checkpointNow syncs and saves the whole log. The caller holds l.syncMu.
func (l *Log) checkpointNow() error {
	l.mu.Lock()
	if l.syncErr != nil {
		defer l.mu.Unlock()
		return l.syncErr
	}
	s := l.capture()
	l.rolled = nil
	l.mu.Unlock()
	return l.save(s)
}

// save syncs the log up to s and then describes it in the manifest. The caller holds l.syncMu.
func (l *Log) save(s *state) error {
	l.mu.Lock()
	before, logEnd, err := l.saved, l.end, l.syncErr
	l.mu.Unlock()
	if err != nil {
		return err
	}
	if !before.exists {
		if err := l.syncNewFolder(); err != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			return l.syncFailed(err)
		}
	}
	after := s.saved()
	if err := l.syncBelow(min(after.end, logEnd)); err != nil { // Reset may save a later end
		return err
	}
	err = l.writeState(s, before)

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		return l.writeFailed(err)
	}
	l.saved = after
	return nil
}

func (l *Log) syncNewFolder() error {
	for _, name := range []string{checkpoint.TopicIDFile, epoch.FileName} {
		if err := l.home.Folder.SyncFile(name); err != nil {
			return err
		}
	}
	return l.dir.root.Sync()
}

// writeState writes the manifest after all that it refers to.
func (l *Log) writeState(s *state, before saved) error {
	folder, end := l.home.Folder, s.manifest.End()
	if err := s.syncIndexes(before); err != nil {
		return err
	}
	if len(s.producers) > 0 {
		if err := folder.Replace(snapshotName(end), producer.EncodeSnapshot(s.producers)); err != nil {
			return err
		}
	}
	if err := folder.Replace(manifest.FileName, s.manifest.Encode()); err != nil {
		return err
	}
	return l.removeOldSnapshot(s, before)
}

func (s *state) syncIndexes(before saved) error {
	for i, seg := range s.segments {
		if s.manifest.Segments[i].End < before.end {
			continue
		}
		if err := seg.SyncIndexes(); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) removeOldSnapshot(s *state, before saved) error {
	if before.snapshot && (before.end != s.manifest.End() || len(s.producers) == 0) {
		return l.home.Folder.Remove(snapshotName(before.end))
	}
	return nil
}

func snapshotName(end int64) string { return segment.FileName(end, producer.SnapshotSuffix) }

// finish ends appends and makes the last checkpoint. It reports whether the next start can do without recovery, and
// any error that has not been reported before.
func (l *Log) finish(reason error) (clean bool, err error) {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	healthy, due := l.appendErr == nil, l.syncErr == nil && l.changed()
	if due && healthy {
		if err = l.active().Seal(); err != nil {
			err = l.writeFailed(err)
		}
	}
	l.appendErr = reason
	l.mu.Unlock()
	if due {
		// After a failed write this still saves what was acknowledged before it.
		err = errors.Join(err, l.checkpointNow())
	}
	return healthy && err == nil, err
}

func (l *Log) expireProducers(idleSinceMs int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.producers.Expire(idleSinceMs)
	l.countProducers()
}
