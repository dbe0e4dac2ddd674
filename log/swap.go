package log

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/log/internal/checkpoint"
	"github.com/klamm/klamm/log/internal/segment"
)

// Retention, compaction and truncation all change the list of segments in the same steps, holding l.syncMu:
//
//  1. A new segment, if there is one, is written and synced under temporary names.
//  2. A manifest with the new list is saved. This is the moment of the change: after a crash Open does the rest.
//  3. The log takes the new list, and readers find it from then on.
//  4. The old segments' files get temporary names, and the new one's its proper ones.
//  5. Each old segment's files are removed when its last reader has gone.

// staged is a new segment, and the number by which the manifest tells its files from those of a failed attempt.
type staged struct {
	*segment.Segment
	token uint64
}

func (l *Log) stage(base, openSince int64) (staged, error) {
	token := rand.Uint64()
	seg, err := segment.Stage(l.home, base, openSince, token)
	return staged{seg, token}, err
}

// finish makes the segment durable, as one that ends at end.
func (s staged) finish(folder *disk.Folder, end int64) error {
	if err := s.Seal(); err != nil {
		return err
	}
	s.EndAt(end)
	for _, sync := range []func() error{s.SyncIndexes, s.Sync, folder.Sync} {
		if err := sync(); err != nil {
			return err
		}
	}
	return nil
}

// discard removes a segment that no manifest can have named.
func (s staged) discard() {
	s.Close(func() { _ = s.Remove() }) // the next start removes what is left
}

// replace changes the n segments from index i on into the staged one, or into none, and moves the log's start
// up to start. They must not include the last. The caller holds l.syncMu.
func (l *Log) replace(i, n int, with staged, start int64) error {
	edit := func(segments []*segment.Segment) []*segment.Segment {
		if with.Segment == nil {
			return slices.Concat(segments[:i], segments[i+n:])
		}
		return slices.Concat(segments[:i], []*segment.Segment{with.Segment}, segments[i+n:])
	}
	l.mu.Lock()
	old, s := l.segments[i:i+n], l.captureWith(edit(l.segments))
	l.rolled = nil
	l.mu.Unlock()
	s.manifest.Start = max(s.manifest.Start, start)
	if with.Segment != nil {
		s.manifest.Staged = with.token
	}
	if err := l.save(s); err != nil {
		if with.Segment != nil {
			with.Close(func() {}) // its files stay, since the manifest may have reached the disk
		}
		return err
	}

	l.mu.Lock()
	l.segments, l.start, l.staged = edit(l.segments), s.manifest.Start, s.manifest.Staged
	l.epochs.DropBefore(l.segments[0].Base() - 1) // LastEpoch may ask for that offset
	if l.rolled != nil {                          // meanwhile, with the old list
		l.rolled = l.capture()
	}
	l.mu.Unlock()
	return l.settle(old, with)
}

// settle brings the folder in line with a manifest that was just saved. The caller holds l.syncMu.
func (l *Log) settle(old []*segment.Segment, with staged) error {
	err := l.saveStart()
	for i := 0; i < len(old) && err == nil; i++ {
		err = old[i].Retire()
	}
	if err == nil && with.Segment != nil {
		if err = with.Install(); err == nil {
			err = l.home.Folder.Sync()
		}
	}
	for _, seg := range old {
		l.closeSegment(seg, err == nil)
	}
	if err != nil {
		return l.swapFailed(err)
	}
	return nil
}

// swapFailed freezes a log whose folder is between two states, even for want of a descriptor: only Open can go on.
func (l *Log) swapFailed(cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.syncFailed(errors.New(cause.Error()))
}

// closeSegment lets go of a segment that the log no longer has.
func (l *Log) closeSegment(seg *segment.Segment, remove bool) {
	l.lingering.Add(1)
	seg.Close(func() {
		if remove {
			l.dir.chores.add(func() {
				if err := seg.Remove(); err != nil {
					l.dir.logger.Warn("an old segment stays on disk until the next start", "log", l.name.String(), "error", err)
				}
			})
		}
		l.leave()
	})
}

// saveStart brings the start file up to date. The log has a manifest, and the caller holds l.syncMu.
func (l *Log) saveStart() error {
	l.mu.Lock()
	start := l.start
	if start == l.segments[0].Base() {
		start = 0 // the segment's name says as much, and so retention need not write the file each time
	}
	l.mu.Unlock()
	if l.hasStartFile && start == l.startInFile {
		return nil
	}
	if err := l.home.Folder.Replace(checkpoint.StartFile, checkpoint.EncodeStart(start)); err != nil {
		return err
	}
	l.hasStartFile, l.startInFile = true, start
	return nil
}

// finishSwap does what a crash kept the log from doing after it had saved its manifest.
func (c *contents) finishSwap() (err error) {
	for _, name := range c.names {
		base, ok := segment.ParseName(name, segment.LogSuffix+segment.StagedSuffix(c.manifest.Staged))
		if !ok {
			continue
		}
		if err := c.folder.Sync(); err != nil { // the manifest must not be lost once files depend on it
			return err
		}
		if err := c.trimBefore(base); err != nil {
			return err
		}
		if err := segment.InstallStaged(c.folder, base, c.manifest.Staged); err != nil {
			return err
		}
		c.names, err = c.folder.List()
		return errors.Join(err, c.folder.Sync())
	}
	return nil
}

// trimBefore cuts the segment before the staged one, which a truncation may have left too long. It may look right
// and still be too long on the disk.
func (c *contents) trimBefore(base int64) error {
	i := slices.IndexFunc(c.manifest.Segments, func(s segment.Summary) bool { return s.Base == base })
	if i < 1 {
		return nil
	}
	want := c.manifest.Segments[i-1]
	name := segment.FileName(want.Base, segment.LogSuffix)
	if size, err := c.folder.Size(name); err != nil || size < want.Size {
		return err
	}
	return c.folder.With(name, os.O_RDWR, func(file disk.File) error {
		return errors.Join(file.Truncate(want.Size), file.Sync())
	})
}
