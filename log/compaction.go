package log

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/log/internal/keymap"
	"github.com/klamm/klamm/log/internal/segment"
	"github.com/klamm/klamm/log/internal/sieve"
)

// compactionWrite is how many bytes of batches share a write.
const compactionWrite = 256 << 10

// errOvertaken ends a pass whose log was truncated, deleted, shortened by retention or given another policy.
var errOvertaken = errors.New("the log changed during its compaction")

// compact compacts the log if that is due, in as many passes as its keys need. Only one may run on a log at a time.
func (l *Log) compact(ctx context.Context, keys func() *keymap.Map, now time.Time) error {
	l.mu.Lock()
	compactable, cuts := l.compactable(), l.cuts.Load()
	l.mu.Unlock()
	if !compactable {
		return nil
	}
	if err := l.rollIfOverdue(now); err != nil {
		return err
	}
	horizon, stable := l.stableHorizon()
	to, due := l.plan(now.UnixMilli(), stable, horizon.CompactedEverywhere)
	for began := time.Now(); due; due = l.Compacted() < to {
		horizon = l.horizon()
		p := &pass{log: l, cuts: cuts, committed: horizon.Committed, aborts: abortFinder{log: l}, unended: map[int64]bool{}}
		// Each pass has its own time, or a long compaction would use up the stay of the tombstones that it stamps last.
		options := sieve.Options{To: to, NowMs: now.Add(time.Since(began)).UnixMilli(), CompactedEverywhere: horizon.CompactedEverywhere}
		switch err := p.run(ctx, keys(), options); {
		case errors.Is(err, errOvertaken) || ctx.Err() != nil || l.cuts.Load() != cuts:
			return nil
		case err != nil:
			if _, damage := errors.AsType[*segment.Damage](err); damage {
				return l.readFailedSince(cuts, err)
			}
			return err
		}
		l.dir.cleaner.compactions.Add(1)
	}
	return nil
}

// pass goes over a log once. It holds no lock while it reads and writes segments, and checks before each swap that
// nothing has overtaken it.
type pass struct {
	log             *Log
	cuts, committed int64
	config          Config
	sieve           *sieve.Sieve

	aborts abortFinder

	keepFrom map[int64]lastOfProducer
	last     int64          // the batch that has this offset stays too, since it takes a consumer to the end
	unended  map[int64]bool // the producers that have kept a transactional batch since their last marker
}

func (p *pass) run(ctx context.Context, keys *keymap.Map, o sieve.Options) error {
	l := p.log
	l.mu.Lock()
	if p.overtaken() || o.To <= l.start {
		l.mu.Unlock()
		return errOvertaken
	}
	segments, producers := slices.Clone(l.segments[:l.segmentAt(o.To)]), l.producers.States()
	for _, seg := range segments {
		seg.Hold()
	}
	p.config, o.From, o.DeleteRetentionMs = l.config, max(l.compaction.End, l.start), l.config.DeleteRetention.Milliseconds()
	l.mu.Unlock()
	defer func() { release(segments) }()

	p.sieve, p.keepFrom = sieve.New(keys, o), lastOfProducers(producers, p.committed)
	if err := p.learn(ctx, segments, o.From); err != nil {
		return err
	}
	for len(segments) > 1 && segments[len(segments)-1].Base() >= p.sieve.Progress().End {
		segments[len(segments)-1].Release()
		segments = segments[:len(segments)-1]
	}
	p.last = segments[len(segments)-1].Summary().End - 1
	for len(segments) > 0 {
		n := mergeable(segments, p.config)
		if err := p.clean(ctx, segments[:n]); err != nil {
			return err
		}
		release(segments[:n]) // so that the disk never holds more than one segment twice
		segments = segments[n:]
	}
	return p.finish()
}

// overtaken is asked with l.mu held.
func (p *pass) overtaken() bool { return !p.log.compactable() || p.log.cuts.Load() != p.cuts }

// batches yields those of some segments from an offset on.
func (p *pass) batches(ctx context.Context, segments []*segment.Segment, from int64) iter.Seq2[batch.Batch, error] {
	return func(yield func(batch.Batch, error) bool) {
		for _, seg := range segments {
			if seg.Summary().End <= from {
				continue
			}
			for b, err := range seg.Batches(from, p.log.EpochAt) {
				p.log.dir.cleaner.bytesRead.Add(int64(len(b)))
				if !yield(b, errors.Join(err, ctx.Err())) {
					return
				}
			}
		}
	}
}

func (p *pass) learn(ctx context.Context, segments []*segment.Segment, from int64) error {
	for b, err := range p.batches(ctx, segments, from) {
		if err != nil {
			return err
		}
		p.noteLast(b)
		if _, aborted, err := p.aborts.of(b); err != nil {
			return err
		} else if aborted {
			continue
		}
		if more, err := p.sieve.Learn(b); err != nil || !more {
			return inBatch(b, err)
		}
	}
	return nil
}

// clean replaces some segments by one. A single one that would stay the same is not written again.
func (p *pass) clean(ctx context.Context, group []*segment.Segment) error {
	if len(group) == 1 {
		unended := maps.Clone(p.unended)
		if changes, err := p.changes(ctx, group); !changes {
			return err
		}
		p.unended = unended // the segment is sifted again
	}
	cleaned, err := p.log.stage(group[0].Base(), group[0].Transactions().OpenSince)
	if err != nil {
		return err
	}
	if err = p.copy(ctx, group, cleaned); err == nil {
		err = cleaned.finish(p.log.home.Folder, group[len(group)-1].Summary().End)
	}
	if err != nil {
		cleaned.discard()
		return err
	}
	return p.swap(group, cleaned)
}

func (p *pass) changes(ctx context.Context, group []*segment.Segment) (bool, error) {
	for b, err := range p.batches(ctx, group, 0) {
		if err != nil {
			return false, err
		}
		if _, changed, err := p.sift(b); changed || err != nil {
			return changed, err
		}
	}
	return false, nil
}

func (p *pass) copy(ctx context.Context, group []*segment.Segment, to staged) error {
	var pending []byte
	writtenMs := group[len(group)-1].Summary().WrittenMs
	flush := func() error {
		p.log.dir.cleaner.bytesWritten.Add(int64(len(pending)))
		err := to.Append(pending, writtenMs)
		pending = pending[:0]
		return err
	}
	for b, err := range p.batches(ctx, group, 0) {
		if err == nil {
			b, _, err = p.sift(b)
		}
		if err == nil && b != nil && b.Control() {
			err = p.copyAbort(b, to)
		}
		if err != nil {
			return err
		}
		if b != nil && !to.Summary().Holds(b, len(pending)) {
			return fmt.Errorf("with its delete horizons the segment at offset %d would pass 2 GiB", to.Base())
		}
		if pending = append(pending, b...); len(pending) >= compactionWrite {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

// copyAbort keeps an aborted transaction's index entry exactly as long as its marker. Without the marker, a reader
// would take the producer's later records for aborted.
func (p *pass) copyAbort(marker batch.Batch, to staged) error {
	abort, aborted, err := p.aborts.of(marker)
	if !aborted {
		return err
	}
	to.AddAbort(abort)
	return to.FlushAborts(false)
}

func (p *pass) swap(group []*segment.Segment, cleaned staged) error {
	l := p.log
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	i, overtaken := slices.Index(l.segments, group[0]), p.overtaken()
	l.mu.Unlock()
	if i < 0 || overtaken {
		cleaned.discard()
		return errOvertaken
	}
	return l.replace(i, len(group), cleaned, 0)
}

// finish records the pass. After a crash before this, the next pass does the same again.
func (p *pass) finish() error {
	l := p.log
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	if p.overtaken() {
		l.mu.Unlock()
		return errOvertaken
	}
	l.compaction = p.sieve.Progress()
	l.mu.Unlock()
	return l.checkpointNow()
}
