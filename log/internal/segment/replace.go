package segment

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/log/internal/index"
)

// These follow a number at the end of the names of files that are not yet part of the log, or no longer.
const (
	stagedSuffix  = ".cleaned"
	retiredSuffix = ".deleted"
)

// StagedSuffix ends the names of the files that Stage made with a token.
func StagedSuffix(token uint64) string { return fmt.Sprintf(".%x%s", token, stagedSuffix) }

// Transient reports whether a file belongs to a staged or a retired segment.
func Transient(name string) bool {
	return strings.HasSuffix(name, stagedSuffix) || strings.HasSuffix(name, retiredSuffix)
}

// Stage is Create for a segment whose files have other names until Install, since it may replace one of the same base.
func Stage(home *Home, base, openSince int64, token uint64) (*Segment, error) {
	return create(home, base, openSince, StagedSuffix(token))
}

// Install gives a staged segment its proper names.
func (s *Segment) Install() error { return s.files.Resuffix("", fileNames(s.base)...) }

// InstallStaged is Install for a segment that is not open.
func InstallStaged(folder *disk.Folder, base int64, token uint64) error {
	return folder.Suffixed(StagedSuffix(token)).Resuffix("", fileNames(base)...)
}

// Retire frees the segment's names for another. Its readers go on.
func (s *Segment) Retire() error {
	return s.files.Resuffix(fmt.Sprintf(".%x%s", rand.Uint64(), retiredSuffix), fileNames(s.base)...)
}

// Remove removes the files of a staged or retired segment that is closed.
func (s *Segment) Remove() error { return Remove(s.files, s.base) }

// EndAt has a sealed segment cover the offsets up to end, where the next begins, though it has no batch for them.
func (s *Segment) EndAt(end int64) {
	s.indexMu.Lock()
	defer s.indexMu.Unlock()
	summary := s.summary
	summary.End = end
	s.setSummary(summary)
}

// Front is a segment as it would be without its last batches.
type Front struct {
	Summary Summary
	indexes indexes
	aborts  *index.Index
}

// Front reads the batches that lie wholly below end. Its summary ends there, or where a batch that spans end begins.
// It takes the segment's aborts, by marker.
func (s *Segment) Front(end int64, aborts []index.Abort) (Front, error) {
	whole := s.Summary()
	f := Front{Summary: emptyAt(s.base), indexes: s.newIndexes(index.Blank)}
	for header, err := range s.Headers() {
		if err != nil {
			return Front{}, err
		}
		if header.LastOffset() >= end {
			end = min(end, header.BaseOffset())
			break
		}
		f.indexes.add(&f.Summary, header, s.home.IndexInterval.Load())
	}
	f.indexes.addTime(&f.Summary)
	f.Summary.End, f.Summary.WrittenMs = end, whole.WrittenMs
	f.aborts = s.BlankAborts()
	for _, a := range aborts {
		if a.Marker < end {
			f.aborts.AddAbort(a)
		}
	}
	f.Summary.Transactions = Transactions{OpenSince: whole.Transactions.OpenSince, Aborts: f.aborts.Check()}
	return f, nil
}

// Cut makes the segment its front, in memory; Trim and Seal then do so on disk. It must take no more appends.
func (s *Segment) Cut(f Front) {
	s.cut.Store(true)
	s.indexMu.Lock()
	defer s.indexMu.Unlock()
	s.indexes = f.indexes
	s.abortsMu.Lock()
	if s.aborts != nil { // or it never had a file
		s.useAborts(f.aborts)
	}
	s.abortsMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.summary, s.recent = f.Summary, nil
}
