// Package sieve decides what one pass of compaction keeps. It does no I/O.
//
// A pass first shows the sieve the batches that were never compacted, until its key map is full. Then it sifts every
// batch from the log's start on, oldest first. A record goes if the map has a later offset for its key. A tombstone
// gets a delete horizon in its first pass, and goes in the first pass after that time. So does a marker, once
// nothing is left of its transaction.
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

	// Tombstones or markers are left in the log, and the next can go at this time or once every replica is past this offset.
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
	CompactedEverywhere int64 // tombstones and markers at or above it stay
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

// Learn notes the keys of a batch that was not aborted. It reports false once the map is full, and then the pass ends at
// that record.
func (s *Sieve) Learn(b batch.Batch) (more bool, err error) {
	if b.Control() { // a marker's key is no user's key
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

// SiftMarker is Sift for a marker whose transaction has no batch left. It returns nil once the marker's time
// is over, unless it is pinned.
func (s *Sieve) SiftMarker(b batch.Batch, pinned bool) (_ batch.Batch, changed bool, err error) {
	horizonMs, stamped := b.DeleteHorizon()
	switch {
	case b.BaseOffset() >= s.progress.End:
	case !stamped:
		horizonMs, changed = s.options.NowMs+s.options.DeleteRetentionMs, true
		b, err = b.Filter(func(batch.Record) bool { return true }, horizonMs)
		fallthrough
	case horizonMs > s.options.NowMs:
		s.progress.TombstoneTimeMs = min(s.progress.TombstoneTimeMs, horizonMs)
	case pinned:
	case b.BaseOffset() >= s.options.CompactedEverywhere:
		s.progress.TombstoneOffset = min(s.progress.TombstoneOffset, b.BaseOffset())
	default:
		return nil, true, nil
	}
	return b, changed, err
}

// Sift returns what is left of a batch of records, which may be none, and whether that differs from b.
func (s *Sieve) Sift(b batch.Batch, aborted bool) (_ batch.Batch, changed bool, err error) {
	if b.BaseOffset() >= s.progress.End {
		return b, false, nil
	}
	if aborted {
		emptied, err := b.Filter(func(batch.Record) bool { return false }, noHorizon)
		return emptied, b.RecordCount() > 0, err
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
