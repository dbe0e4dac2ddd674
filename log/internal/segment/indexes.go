package segment

import (
	"errors"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/log/internal/index"
)

type indexes struct{ offsets, times *index.Index }

func (s *Segment) newIndexes(open func(*disk.Folder, string, index.Kind) *index.Index) indexes {
	return indexes{
		offsets: open(s.files, s.name(indexSuffix), index.Offsets),
		times:   open(s.files, s.name(timeIndexSuffix), index.Times),
	}
}

// add accounts for the batch that follows those of summary, with entries where Kafka puts them.
func (x indexes) add(summary *Summary, header batch.Batch, interval int64) {
	if summary.Size == 0 {
		summary.FirstTimestamp = header.MaxTimestamp()
	}
	if header.MaxTimestamp() > summary.MaxTimestamp {
		summary.MaxTimestamp, summary.MaxTimestampOffset = header.MaxTimestamp(), header.LastOffset()
	}
	if summary.Unindexed > interval {
		x.offsets.Add(index.Entry{Key: header.LastOffset() - summary.Base, Value: int32(summary.Size)})
		x.addTime(summary)
		summary.Unindexed = 0
	}
	summary.Unindexed += int64(header.Size())
	summary.Size += int64(header.Size())
	summary.End = header.LastOffset() + 1
}

func (x indexes) addTime(summary *Summary) {
	x.times.Add(index.Entry{Key: summary.MaxTimestamp, Value: int32(summary.MaxTimestampOffset - summary.Base)})
	summary.Offsets, summary.Times = x.offsets.Check(), x.times.Check()
}

func (x indexes) flush(all bool) error {
	if err := x.offsets.Flush(all); err != nil {
		return err
	}
	return x.times.Flush(all)
}

// loadIndexes makes s.indexes usable. It writes nothing. The caller holds s.indexMu.
func (s *Segment) loadIndexes() error {
	if s.indexes != (indexes{}) {
		return nil
	}
	var loaded indexes
	var err error
	if loaded.offsets, err = index.Load(s.files, s.name(indexSuffix), index.Offsets, s.summary.Offsets); err == nil {
		loaded.times, err = index.Load(s.files, s.name(timeIndexSuffix), index.Times, s.summary.Times)
	}
	if errors.Is(err, index.ErrWrong) {
		return s.rebuildIndexes(err)
	}
	if err == nil {
		s.indexes = loaded
	}
	return err
}

// rebuildIndexes replaces s.indexes from a scan. It writes nothing. The caller holds s.indexMu.
func (s *Segment) rebuildIndexes(cause error) error {
	rebuilt, summary := s.newIndexes(index.Blank), emptyAt(s.base)
	scan := s.scan(s.summary, index.None, longWindow)
	defer scan.close()
	for scan.next() && scan.verify() {
		rebuilt.add(&summary, scan.header(), s.home.IndexInterval.Load())
	}
	if scan.err != nil {
		return scan.err
	}
	rebuilt.addTime(&summary)
	summary.End, summary.WrittenMs = s.summary.End, s.summary.WrittenMs
	s.indexes = rebuilt
	s.setSummary(summary)
	s.home.Rebuilt.Store(true)
	s.home.Logger.Warn("rebuilt the indexes of a segment", "segment", s.file.Path(), "cause", cause)
	return nil
}

func (s *Segment) setSummary(summary Summary) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.summary = summary
}

// floor looks a key up in one of the indexes.
func (s *Segment) floor(kind index.Kind, key int64) (index.Entry, error) {
	return s.lookUp(func(x indexes) (index.Entry, error) { return x.of(kind).Floor(key) })
}

// lookUp loads or rebuilds the indexes as needed.
func (s *Segment) lookUp(search func(indexes) (index.Entry, error)) (index.Entry, error) {
	x, err := s.usableIndexes(indexes{}, nil)
	if err != nil {
		return index.None, err
	}
	entry, err := search(x)
	if !errors.Is(err, index.ErrWrong) {
		return entry, err
	}
	if x, err = s.usableIndexes(x, err); err != nil {
		return index.None, err
	}
	return search(x)
}

// usableIndexes returns other indexes than those found wrong, if any were.
func (s *Segment) usableIndexes(wrong indexes, cause error) (indexes, error) {
	s.indexMu.Lock()
	defer s.indexMu.Unlock()
	if s.indexes != wrong {
		return s.indexes, nil
	}
	var err error
	if cause == nil {
		err = s.loadIndexes()
	} else {
		err = s.rebuildIndexes(cause)
	}
	if err != nil {
		return indexes{}, err
	}
	if err := s.indexes.flush(false); err != nil {
		// A full disk must not stop readers.
		s.home.Logger.Warn("an index could not be written, and stays in memory", "error", err)
	}
	return s.indexes, nil
}

func (x indexes) of(kind index.Kind) *index.Index {
	if kind == index.Offsets {
		return x.offsets
	}
	return x.times
}

// Seal completes the index files, as Kafka does when it rolls or closes a segment: the time index ends with the
// largest timestamp. Appends may still follow.
func (s *Segment) Seal() error {
	if err := s.FlushAborts(true); err != nil {
		return err
	}
	s.indexMu.Lock()
	defer s.indexMu.Unlock()
	if s.indexes == (indexes{}) {
		return nil // unchanged since it was opened
	}
	summary := s.summary
	s.indexes.addTime(&summary)
	s.mu.Lock()
	s.summary, s.recent = summary, nil
	s.mu.Unlock()
	return s.indexes.flush(true)
}

// SyncIndexes writes the index entries that are still in memory, so that a Summary taken earlier matches the files.
func (s *Segment) SyncIndexes() error {
	if err := s.syncAborts(); err != nil {
		return err
	}
	s.indexMu.Lock()
	x := s.indexes
	var err error
	if x != (indexes{}) {
		err = x.flush(true) // under the lock, or it might overwrite what a rebuild wrote
	}
	s.indexMu.Unlock()
	if err != nil || x == (indexes{}) {
		return err
	}
	return errors.Join(x.offsets.Sync(), x.times.Sync())
}
