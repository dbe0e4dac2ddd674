// Package segment holds one stretch of a log: a .log file of batches back to back, and its indexes.
//
// One caller at a time may change a segment, and any number may read it meanwhile. Bytes below Summary().Size never
// change, though Cut may take some away. Offsets rise but may leave gaps. A reader that may outlast the owner's Close
// takes a Hold first.
package segment

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/log/internal/index"
)

// The suffixes of a segment's files.
const (
	LogSuffix       = ".log"
	indexSuffix     = ".index"
	timeIndexSuffix = ".timeindex"
)

const (
	nameDigits  = 20
	noTimestamp = -1
	maxRelative = math.MaxInt32 // the largest offset, from the base, and position that an index holds
)

// FileName names a file after an offset.
func FileName(offset int64, suffix string) string {
	return fmt.Sprintf("%0*d%s", nameDigits, offset, suffix)
}

// ParseName undoes FileName.
func ParseName(name, suffix string) (offset int64, ok bool) {
	digits, ok := strings.CutSuffix(name, suffix)
	n, err := strconv.ParseUint(digits, 10, 63)
	return int64(n), ok && err == nil && len(digits) == nameDigits
}

// Home is what the segments of one log share.
type Home struct {
	Folder        *disk.Folder
	Logger        *slog.Logger
	IndexInterval atomic.Int64 // bytes between index entries
	Rebuilt       atomic.Bool  // set when an index is rebuilt, since saved summaries may no longer match it
	Unreadable    func(error)  // told when a Range cannot be read
}

// Summary is all that must be remembered to use a segment again without reading it.
type Summary struct {
	Base, End          int64 // it holds offsets in [Base, End)
	Size               int64
	FirstTimestamp     int64 // the largest of the first batch, from which the segment's age counts
	MaxTimestamp       int64
	MaxTimestampOffset int64 // the last offset of the first batch that has MaxTimestamp
	Unindexed          int64 // bytes from the last index entry's batch on
	WrittenMs          int64 // when its last batch was appended, by the broker's clock
	Offsets, Times     index.Check
	Transactions       Transactions
}

// NewestMs is the time of the segment's newest record, or of its last write if no record has a timestamp.
func (s Summary) NewestMs() int64 { return s.timeOr(s.MaxTimestamp) }

// OldestMs is NewestMs for the first batch.
func (s Summary) OldestMs() int64 { return s.timeOr(s.FirstTimestamp) }

func (s Summary) timeOr(timestamp int64) int64 {
	if timestamp < 0 {
		return s.WrittenMs
	}
	return timestamp
}

// emptyAt returns the summary of a segment without batches.
func emptyAt(base int64) Summary {
	return Summary{Base: base, End: base, FirstTimestamp: noTimestamp, MaxTimestamp: noTimestamp}
}

// Segment is an open segment.
type Segment struct {
	home  *Home
	base  int64
	files *disk.Folder // a view that follows its files when they are renamed
	file  *disk.Handle
	cut   atomic.Bool // a Range may reach beyond the file's end

	indexMu sync.Mutex // held across disk calls, and for every change of summary
	indexes indexes    // zero until first needed

	abortsMu sync.Mutex   // held across disk calls; taken after indexMu
	aborts   *index.Index // nil until first needed

	mu           sync.Mutex // never held across a disk call
	summary      Summary    // but for its Transactions
	transactions Transactions
	recent       recent
}

// Open returns the segment that summary describes, without a disk call.
func Open(home *Home, summary Summary) *Segment { return open(home, summary, "") }

func open(home *Home, summary Summary, suffix string) *Segment {
	s := &Segment{home: home, base: summary.Base, files: home.Folder.Suffixed(suffix), summary: summary, transactions: summary.Transactions}
	s.file = s.files.Handle(s.name(LogSuffix), func(position int64, err error) {
		if !s.cut.Load() {
			home.Unreadable(s.readError(position, s.base, err))
		}
	})
	return s
}

// Create makes the files of an empty segment. Nothing is durable yet. For openSince see Transactions.
func Create(home *Home, base, openSince int64) (*Segment, error) {
	return create(home, base, openSince, "")
}

func openEmpty(home *Home, base, openSince int64, suffix string) *Segment {
	summary := emptyAt(base)
	summary.Transactions.OpenSince = openSince
	return open(home, summary, suffix)
}

func create(home *Home, base, openSince int64, suffix string) (*Segment, error) {
	s := openEmpty(home, base, openSince, suffix)
	for _, name := range fileNames(base)[1:] {
		if err := s.files.WriteFile(name, nil); err != nil {
			return nil, err
		}
	}
	s.indexes = s.newIndexes(index.Empty)
	return s, nil
}

// fileNames puts the .txnindex first, which may be absent, and the .log last: a segment is there, or gone, once that
// file is.
func fileNames(base int64) []string {
	return []string{FileName(base, AbortsSuffix), FileName(base, indexSuffix), FileName(base, timeIndexSuffix), FileName(base, LogSuffix)}
}

// BaseOf returns the base of the segment that a file belongs to.
func BaseOf(name string) (base int64, ok bool) {
	base, ok = ParseName(name[:min(len(name), nameDigits)], "")
	return base, ok && slices.Contains(fileNames(base), name)
}

// Remove removes the files of a segment that is not open.
func Remove(folder *disk.Folder, base int64) error {
	for _, name := range fileNames(base) {
		if err := folder.Remove(name); err != nil {
			return err
		}
	}
	return nil
}

func (s *Segment) name(suffix string) string { return FileName(s.base, suffix) }

// Base returns the offset that names the segment.
func (s *Segment) Base() int64 { return s.base }

// Summary describes the segment as it is now.
func (s *Segment) Summary() Summary {
	s.mu.Lock()
	defer s.mu.Unlock()
	summary := s.summary
	summary.Transactions = s.transactions
	return summary
}

// IndexesFull reports whether an index has reached the given size.
func (s Summary) IndexesFull(bytes int) bool {
	return int(s.Offsets.Entries) >= bytes/int(index.Offsets) ||
		int(s.Times.Entries) >= bytes/int(index.Times)-1 // Seal needs the last
}

// Holds reports whether the offsets and positions of the segment's indexes have room for b, after pending more bytes.
func (s Summary) Holds(b batch.Batch, pending int) bool {
	return s.Size+int64(pending)+int64(len(b)) <= maxRelative && b.LastOffset()-s.Base <= maxRelative
}

// Append adds whole batches, which the segment Holds, in one write. If it fails the segment is as before, except that
// the file may have grown.
func (s *Segment) Append(batches []byte, nowMs int64) error {
	s.indexMu.Lock()
	defer s.indexMu.Unlock()
	// Earlier entries are written before the batch, so that nothing can fail after it.
	if err := s.loadIndexes(); err != nil {
		return err
	}
	if err := s.indexes.flush(false); err != nil {
		return err
	}
	if err := s.file.WriteAt(batches, s.summary.Size); err != nil {
		return err
	}
	for b := range batch.All(batches) {
		s.extend(b, nowMs)
	}
	return nil
}

// extend takes in the batch that the file holds at the segment's end.
func (s *Segment) extend(header batch.Batch, nowMs int64) {
	summary := s.summary
	summary.WrittenMs = nowMs
	s.indexes.add(&summary, header, s.home.IndexInterval.Load())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent.add(s.summary.End-s.base, s.summary.Size)
	s.summary = summary
}

// Sync makes the batches durable.
func (s *Segment) Sync() error { return s.file.Sync() }

// Range returns bytes of the .log file, which stay readable until they are released.
func (s *Segment) Range(position int64, length int) disk.Range { return s.file.Range(position, length) }

// Hold keeps the segment readable until Release.
func (s *Segment) Hold() { s.file.Hold() }

// Release undoes Hold.
func (s *Segment) Release() { s.file.Release() }

// Close ends the owner's use. It calls closed once the last reader has gone too; then the files may be removed.
func (s *Segment) Close(closed func()) { s.file.Close(closed) }
