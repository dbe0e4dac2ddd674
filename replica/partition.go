package replica

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/replica/internal/isr"
)

// AnyEpoch skips the check of a request's leader epoch.
const AnyEpoch int32 = -1

// Partition is this broker's replica of a partition.
type Partition struct {
	manager  *Manager
	id       log.PartitionID
	topic    string
	log      *log.Log
	traffic  *traffic
	settings atomic.Pointer[settings]
	leads    atomic.Bool // tracker != nil, for those who only look
	repeats  repeats

	// These belong to Apply.
	fetcher    *fetcher
	followedIn int32 // the partition epoch that the fetcher knows of

	mu            sync.Mutex
	state         *metadata.Partition // nil once the replica is deleted
	tracker       *isr.Tracker        // nil unless it leads
	highWatermark int64
	watchers      []*Watcher
	moved         chan struct{} // for those who await; nil while nobody does

	startedOver bool              // this empty log has replaced one that the metadata still calls damaged
	leaderless  time.Time         // since when it has been ready for an election
	deleted     metadata.Position // the last DeleteRecords of this leader epoch
}

// Topic returns the name of the partition's topic.
func (p *Partition) Topic() string { return p.topic }

func (p *Partition) apply(state *metadata.Partition, settings *settings) {
	if old := p.settings.Swap(settings); old != nil && old.log != settings.log {
		p.log.SetConfig(settings.log)
	}

	m, now := p.manager, time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.state
	p.state = state
	if old == nil || old.LeaderEpoch != state.LeaderEpoch {
		p.tracker, p.leaderless, p.deleted = nil, time.Time{}, metadata.Position{}
		if state.Leader == m.self.ID {
			p.lead(old)
		}
		p.leads.Store(p.tracker != nil)
	} else if p.tracker != nil {
		m.counts.isrChange(old.ISR, state.ISR)
	}
	p.startedOver = p.startedOver && slices.Contains(state.Damaged, m.self.ID)
	if p.tracker != nil {
		p.tracker.Update(state, m.live, now)
		p.advance()
	}
	if old == nil || old.Epoch != state.Epoch || old.Deleted != state.Deleted {
		p.notify(everyone)
	}
	p.review(now)
}

// lead begins an epoch, under the lock.
func (p *Partition) lead(old *metadata.Partition) {
	m := p.manager
	if old != nil && old.Leader != m.self.ID {
		m.counts.elections.Add(1)
		if old.Leader == metadata.NoBroker && !old.Trusted(m.self.ID) {
			m.counts.uncleanElections.Add(1)
			m.logger.Warn("leading after an unclean election; committed records may be lost", "topic", p.topic, "partition", p.id.Index)
		}
	}
	p.log.BeginEpoch(p.state.LeaderEpoch)
	if deleted := p.state.Deleted; deleted.Offset > 0 {
		// Records of later epochs lie below that offset only after an unclean election, and nobody deleted those.
		_ = p.log.DeleteBefore(min(deleted.Offset, p.log.EndOfEpoch(deleted.Epoch).End)) // a failure closes the log
	}
	bounds := p.log.Bounds()
	p.highWatermark = max(p.highWatermark, bounds.Start)
	p.tracker = isr.Lead(p.highWatermark, bounds.End, m.timing.maxLag)
}

// mustStartOver reports whether the replica is to make way for an empty one. A damaged log stays until there is a
// leader to heal from, or until an unclean election has picked it and it cannot be read.
func (p *Partition) mustStartOver(state *metadata.Partition) bool {
	self := p.manager.self.ID
	if !slices.Contains(state.Damaged, self) || state.Leader == metadata.NoBroker {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.startedOver && (state.Leader != self || p.log.Damaged())
}

func (p *Partition) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state, p.tracker = nil, nil
	p.leads.Store(false)
	p.notify(everyone)
}

// notLeader tells a client of a damaged log why, since the partition may have no other leader to go to.
func (p *Partition) notLeader() error {
	if p.log.Damaged() {
		return p.log.ReadErr()
	}
	return kerr.NotLeaderForPartition
}

// inEpoch checks, under the lock, that the replica is in the epoch that a request believes in.
func (p *Partition) inEpoch(epoch int32) error {
	switch {
	case p.state == nil:
		return kerr.NotLeaderForPartition
	case epoch != AnyEpoch && epoch < p.state.LeaderEpoch:
		return kerr.FencedLeaderEpoch
	case epoch > p.state.LeaderEpoch:
		return kerr.UnknownLeaderEpoch
	}
	return nil
}

// leading checks, under the lock, that this broker was elected in that epoch.
func (p *Partition) leading(epoch int32) error {
	if err := p.inEpoch(epoch); err != nil || p.tracker != nil {
		return err
	}
	return kerr.NotLeaderForPartition
}

var errNoLease = errcode.New(kerr.NotLeaderForPartition, "this broker has lost touch with the cluster, and may no longer be the leader")

// serving is leading for clients: the broker must also have recent word that nobody has replaced it.
func (p *Partition) serving(epoch int32) error {
	if err := p.leading(epoch); err != nil || len(p.state.Replicas) == 1 {
		return err
	}
	if m, now := p.manager, time.Now(); !m.leased(now) && !p.tracker.Vouched(now.Add(-m.leaseTime)) {
		return errNoLease
	}
	return nil
}

// Serving returns nil if this broker leads in that epoch, and holds a lease.
func (p *Partition) Serving(leaderEpoch int32) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.serving(leaderEpoch)
}

// advance takes over the tracker's high watermark, under the lock.
func (p *Partition) advance() {
	if p.tracker.HighWatermark > p.highWatermark {
		p.commit(p.tracker.HighWatermark)
	}
}

func (p *Partition) commit(highWatermark int64) {
	p.highWatermark = highWatermark
	p.log.Stable(highWatermark) // so that the log can forget the transactions that have ended below it
	p.notify(everyone)
}

// await waits, without the lock, until a condition holds or fails. The condition runs under the lock, and only while
// this broker leads in that epoch.
func (p *Partition) await(ctx context.Context, leaderEpoch int32, condition func() (bool, error)) error {
	for {
		p.mu.Lock()
		holds, err := false, error(kerr.NotLeaderForPartition)
		if p.leading(leaderEpoch) == nil {
			holds, err = condition()
		}
		if holds || err != nil {
			p.mu.Unlock()
			return err
		}
		if p.moved == nil {
			p.moved = make(chan struct{})
		}
		moved := p.moved
		p.mu.Unlock()
		select {
		case <-moved:
		case <-ctx.Done():
			return errcode.New(kerr.RequestTimedOut, "the followers did not catch up in time")
		}
	}
}

// AwaitCommitted waits until all that the log held at the election is committed.
func (p *Partition) AwaitCommitted(ctx context.Context, leaderEpoch int32) error {
	return p.await(ctx, leaderEpoch, func() (bool, error) { return p.highWatermark >= p.tracker.EpochStart, nil })
}
