package replica

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/replica/internal/isr"
)

// horizon tells the log how far retention and compaction may go. A replica that is away holds tombstones back for as
// long as it takes, and costs only disk.
func (p *Partition) horizon() log.Horizon {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == nil {
		return log.Horizon{}
	}
	h := log.Horizon{Committed: p.highWatermark, CompactedEverywhere: math.MaxInt64}
	if len(p.state.Replicas) > 1 {
		for _, id := range p.state.Replicas {
			h.CompactedEverywhere = min(h.CompactedEverywhere, p.state.Compacted[id])
		}
	}
	return h
}

// CompactNow compacts this replica's log as far as it may be.
func (p *Partition) CompactNow(ctx context.Context) error {
	if !p.settings.Load().log.Compact {
		return errcode.New(kerr.PolicyViolation, "cleanup.policy does not include compact")
	}
	return p.log.CompactNow(ctx)
}

// Deletion is a DeleteRecords that the other replicas have yet to follow.
type Deletion struct {
	// LogStart is the first offset that is left.
	LogStart int64

	partition   *Partition
	leaderEpoch int32
}

// DeleteRecords makes the records below an offset unreadable. The offset Latest stands for the high watermark.
func (p *Partition) DeleteRecords(offset int64) (Deletion, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if offset == Latest {
		offset = p.highWatermark
	}
	switch settings, err := p.settings.Load().log, p.serving(AnyEpoch); {
	case err != nil:
		return Deletion{}, err
	case settings.Compact && !settings.Delete:
		return Deletion{}, errcode.New(kerr.PolicyViolation, "cleanup.policy does not include delete")
	case offset < 0 || offset > p.highWatermark:
		return Deletion{}, errcode.New(kerr.OffsetOutOfRange, "offset %d is not from 0 to the high watermark, %d", offset, p.highWatermark)
	}
	if err := p.log.DeleteBefore(offset); err != nil {
		return Deletion{}, err
	}
	d := Deletion{LogStart: p.LogStart(), partition: p, leaderEpoch: p.state.LeaderEpoch}
	if len(p.state.Replicas) > 1 { // whatever the metadata holds: an earlier epoch's offset may be of a lost history
		p.deleted = metadata.Position{Epoch: p.state.LeaderEpoch, Offset: d.LogStart}
		p.review(time.Now())
	}
	p.notify(everyone)
	return d, nil
}

// Wait returns nil once the records are gone for good: from the ISR, and by the metadata's word from any later leader.
func (d Deletion) Wait(ctx context.Context) error {
	p := d.partition
	return p.await(ctx, d.leaderEpoch, func() (bool, error) {
		behind := slices.ContainsFunc(p.tracker.Followers(), func(f isr.Follower) bool {
			return max(f.LogStart, 0) < d.LogStart && slices.Contains(p.state.ISR, f.ID)
		})
		recorded := p.state.Deleted.Epoch == d.leaderEpoch && p.state.Deleted.Offset >= d.LogStart
		return !behind && (recorded || p.deleted.Offset == 0), nil
	})
}
