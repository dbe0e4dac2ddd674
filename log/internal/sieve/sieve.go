// Package sieve decides what one pass of compaction keeps. It does no I/O.
//
// A pass first shows the sieve the batches that were never compacted, until its key map is full. Then it sifts every
// batch from the log's start on, oldest first. A record goes if the map has a later offset for its key. A tombstone
// gets a delete horizon in its first pass, and goes in the first pass after that time.
package sieve

import (
	"math"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/log/internal/keymap"
)

const noHorizon = -1

// Progress is what compaction has done to a log, and what it has left for later.
type Progress struct {
	End int64 // below it no key occurs twice

	// Tombstones are left in the log, and the next can go at this time or once every replica is past this offset.
	// Each is math.MaxInt64 if no tombstone waits for it.
	TombstoneTimeMs, TombstoneOffset int64
}

// Untouched is the progress of a log that was never compacted.
var Untouched = Progress{TombstoneTimeMs: math.MaxInt64, TombstoneOffset: math.MaxInt64}

// Options describe a pass.
type Options struct {
	From, To            int64 // the offsets whose keys it should learn
	NowMs               int64
	DeleteRetentionMs   int64
	CompactedEverywhere int64 // tombstones at or above it stay
}

// Sieve is one pass.
type Sieve struct {
	options  Options
	keys     *keymap.Map
	progress Progress
}

// New starts a pass, and clears keys for it.
func New(keys *keymap.Map, o Options) *Sieve {
	keys.Clear()
	s := &Sieve{options: o, keys: keys, progress: Untouched}
	s.progress.End = o.To
	return s
}

// Progress returns how far the pass reaches, and what it has learnt of the tombstones sifted so far.
func (s *Sieve) Progress() Progress { return s.progress }

// holdsData reports whether a batch's records replace others and can be replaced. A marker's key is no user's key.
func holdsData(b batch.Batch) bool { return !b.Control() }

// Learn notes the keys of a batch. It reports false once the map is full, and then the pass ends at that record.
func (s *Sieve) Learn(b batch.Batch) (more bool, err error) {
	if !holdsData(b) {
		return true, nil
	}
	more = true
	err = b.Walk(func(r batch.Record) bool {
		if r.Offset >= s.options.From && r.Key != nil && !s.keys.Put(r.Key, r.Offset) {
			s.progress.End, more = r.Offset, false
		}
		return more
	})
	return more, err
}

// Sift returns what is left of a batch, which may be no record, and whether that differs from b.
func (s *Sieve) Sift(b batch.Batch) (_ batch.Batch, changed bool, err error) {
	if !holdsData(b) || b.BaseOffset() >= s.progress.End {
		return b, false, nil
	}
	// The clock starts only when all that the batch's tombstones delete is gone.
	whole := b.LastOffset() < s.progress.End
	horizonMs, stamped := b.DeleteHorizon()
	expired := whole && stamped && horizonMs <= s.options.NowMs
	keep := func(r batch.Record) bool {
		switch {
		case r.Offset >= s.progress.End:
			return true
		case r.Key == nil: // from before the topic was compacted
			return false
		case r.Value == nil && expired && r.Offset < s.options.CompactedEverywhere:
			return false
		default:
			return r.Offset >= s.keys.Latest(r.Key)
		}
	}

	firstTombstone := int64(math.MaxInt64)
	err = b.Walk(func(r batch.Record) bool {
		switch {
		case changed && r.Value != nil: // it can tell nothing new
		case !keep(r):
			changed = true
		case r.Value == nil:
			firstTombstone = min(firstTombstone, r.Offset)
		}
		return true
	})
	if err != nil {
		return nil, false, err
	}
	stamp := int64(noHorizon)
	switch {
	case firstTombstone == math.MaxInt64 || !whole:
	case expired:
		s.progress.TombstoneOffset = min(s.progress.TombstoneOffset, firstTombstone)
	case !stamped:
		horizonMs = s.options.NowMs + s.options.DeleteRetentionMs
		stamp, changed = horizonMs, true
		fallthrough
	default:
		s.progress.TombstoneTimeMs = min(s.progress.TombstoneTimeMs, horizonMs)
	}
	if changed {
		b, err = b.Filter(keep, stamp)
	}
	return b, changed, err
}
