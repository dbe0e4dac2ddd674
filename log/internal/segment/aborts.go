package segment

import (
	"github.com/klamm/klamm/log/internal/index"
)

// AbortsSuffix ends the name of the index of aborted transactions, which a segment has only once it needs it.
const AbortsSuffix = ".txnindex"

// Transactions is the part of a Summary that the segment's own batches do not tell.
type Transactions struct {
	OpenSince int64 // no transaction that ends in this segment or later starts before it
	Aborts    index.Check
}

// Transactions is cheaper than Summary.
func (s *Segment) Transactions() Transactions {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.transactions
}

// LoadAborts must pass before AddAbort. It writes nothing. After index.ErrWrong the owner calls SetAborts.
func (s *Segment) LoadAborts() error {
	_, err := s.loadAborts()
	return err
}

func (s *Segment) loadAborts() (*index.Index, error) {
	s.abortsMu.Lock()
	defer s.abortsMu.Unlock()
	if check := s.Transactions().Aborts; s.aborts == nil && check.Entries > 0 {
		loaded, err := index.Load(s.files, s.name(AbortsSuffix), index.Aborts, check)
		if err != nil {
			return nil, err
		}
		s.aborts = loaded
	}
	return s.aborts, nil
}

// AddAbort notes, in memory, the transaction that the segment's latest marker aborted.
func (s *Segment) AddAbort(a index.Abort) {
	s.abortsMu.Lock()
	defer s.abortsMu.Unlock()
	x := s.aborts
	if x == nil {
		x = s.BlankAborts()
	}
	x.AddAbort(a)
	s.useAborts(x)
}

// BlankAborts returns an empty index for SetAborts.
func (s *Segment) BlankAborts() *index.Index {
	return index.Blank(s.files, s.name(AbortsSuffix), index.Aborts)
}

// SetAborts replaces a wrong index, in memory. No marker may be appended while the new one is made.
func (s *Segment) SetAborts(rebuilt *index.Index, cause error) {
	s.abortsMu.Lock()
	defer s.abortsMu.Unlock()
	s.useAborts(rebuilt)
	s.home.Rebuilt.Store(true)
	s.home.Logger.Warn("rebuilt the index of a segment's aborted transactions", "segment", s.file.Path(), "cause", cause)
}

// useAborts is called with s.abortsMu held.
func (s *Segment) useAborts(x *index.Index) {
	s.aborts = x
	s.mu.Lock()
	defer s.mu.Unlock()
	s.transactions.Aborts = x.Check()
}

// FlushAborts writes the entries that the file lacks, as index.Index.Flush does.
func (s *Segment) FlushAborts(all bool) error {
	s.abortsMu.Lock()
	defer s.abortsMu.Unlock()
	if s.aborts == nil {
		return nil
	}
	return s.aborts.Flush(all)
}

func (s *Segment) syncAborts() error {
	if err := s.FlushAborts(true); err != nil {
		return err
	}
	s.abortsMu.Lock()
	x := s.aborts
	s.abortsMu.Unlock()
	if x == nil {
		return nil
	}
	return x.Sync()
}

// Aborts appends those that overlap the offsets in [from, to). It may fail with index.ErrWrong.
func (s *Segment) Aborts(found []index.Abort, from, to int64) ([]index.Abort, error) {
	x, err := s.loadAborts()
	if x == nil {
		return found, err
	}
	return x.Overlapping(found, from, to)
}
