package replica

import (
	"context"
	"sync"
	"time"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/log"
)

// A failure is mostly a leader that is a moment behind with the metadata, so retries begin at once and then slow down.
const firstBackoff, lastBackoff = 5 * time.Millisecond, time.Second

func longer(backoff time.Duration) time.Duration {
	return min(max(2*backoff, firstBackoff), lastBackoff)
}

// fetcher pulls the partitions that one broker leads, in one fetch session. A fetch names only those that changed.
type fetcher struct {
	manager *Manager
	leader  int32
	stop    context.CancelFunc
	wake    chan struct{} // there is something to ask for
	nudge   chan struct{} // and the leader may be holding a fetch

	mu       sync.Mutex // never held while a partition's lock is taken
	followed map[log.PartitionID]*Partition
	changed  map[log.PartitionID]struct{}
	fetching bool
}

// assignFetchers gives each replica to the fetcher of its leader.
func (m *Manager) assignFetchers(topics []*topic) {
	for _, t := range topics {
		for index, state := range t.state.Partitions() {
			if p := t.partitions[index]; p != nil && (p.fetcher == nil || p.followedIn != state.Epoch) {
				p.followedIn = state.Epoch
				m.follow(p, state.Leader)
			}
		}
	}
	for leader, f := range m.fetchers {
		f.mu.Lock()
		if len(f.followed) == 0 {
			f.stop()
			delete(m.fetchers, leader)
		} else if len(f.changed) > 0 {
			f.hurry()
		}
		f.mu.Unlock()
	}
}

func (m *Manager) follow(p *Partition, leader int32) {
	if old := p.fetcher; old != nil && old.leader != leader {
		old.set(p.id, nil)
		p.fetcher = nil
	}
	if leader == metadata.NoBroker || leader == m.self.ID {
		return
	}
	if m.fetchers[leader] == nil {
		m.fetchers[leader] = m.startFetcher(leader)
	}
	p.fetcher = m.fetchers[leader]
	p.fetcher.set(p.id, p)
}

func (m *Manager) startFetcher(leader int32) *fetcher {
	ctx, stop := context.WithCancel(m.ctx)
	f := &fetcher{
		manager: m, leader: leader, stop: stop, wake: make(chan struct{}, 1), nudge: make(chan struct{}, 1),
		followed: map[log.PartitionID]*Partition{}, changed: map[log.PartitionID]struct{}{},
	}
	m.workers.Go(func() { f.run(ctx) })
	m.workers.Go(func() { f.sendNudges(ctx) })
	return f
}

func (f *fetcher) set(id log.PartitionID, p *Partition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.followed[id] = p; p == nil {
		delete(f.followed, id)
	}
	f.changed[id] = struct{}{}
}

// hurry has the changes sent now, and not when the leader has next had records or has waited. The caller holds f.mu.
func (f *fetcher) hurry() {
	signal := f.wake
	if f.fetching {
		signal = f.nudge
	}
	select {
	case signal <- struct{}{}:
	default:
	}
}

// resume asks for partitions again after a pause.
func (f *fetcher) resume(ids []log.PartitionID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, id := range ids {
		f.changed[id] = struct{}{}
	}
	f.hurry()
}

func (f *fetcher) dial(ctx context.Context) (*peer.Conn, error) {
	const answerWithin = 30 * time.Second // a leader that is silent for long is replaced, which ends ctx
	return f.manager.dialer.Dial(ctx, f.manager.image.Load(), f.leader, answerWithin)
}

func (f *fetcher) sendNudges(ctx context.Context) {
	var conn *peer.Conn
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-f.nudge:
			// A nudge that fails costs one fetch's wait, and the fetcher reports what is wrong.
			if conn != nil && conn.Nudge(f.manager.self) == nil {
				continue
			} else if conn != nil {
				conn.Close()
			}
			if conn, _ = f.dial(ctx); conn != nil {
				_ = conn.Nudge(f.manager.self)
			}
		}
	}
	if conn != nil {
		conn.Close()
	}
}

// run logs an outage once, when it has outlasted the quick retries.
func (f *fetcher) run(ctx context.Context) {
	var backoff time.Duration
	for worked, warned := time.Now(), false; ; {
		conn, err := f.dial(ctx)
		if err == nil {
			began := time.Now()
			err = f.newSession(conn).run(ctx)
			if conn.Close(); time.Since(began) > lastBackoff {
				backoff, worked, warned = 0, time.Now(), false
			}
		}
		if !warned && time.Since(worked) > lastBackoff && ctx.Err() == nil {
			warned = true
			f.manager.logger.Warn("cannot fetch from a leader; will keep trying", "leader", f.leader, "error", err)
		}
		backoff = longer(backoff)
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff):
		}
	}
}
