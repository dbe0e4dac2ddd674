package replica

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/log"
)

// AnyEpoch skips the check of a request's leader epoch.
const AnyEpoch int32 = -1

// Partition is this broker's replica of a partition.
type Partition struct {
	brokerID int32
	topic    string
	log      *log.Log
	traffic  *traffic
	settings atomic.Pointer[settings]

	mu            sync.Mutex
	state         *metadata.Partition // nil once the replica is deleted
	highWatermark int64
	watchers      []*Watcher
}

// Topic returns the name of the partition's topic.
func (p *Partition) Topic() string { return p.topic }

func (p *Partition) apply(state *metadata.Partition, settings *settings) {
	if old := p.settings.Swap(settings); old != nil && old.log != settings.log {
		p.log.SetConfig(settings.log)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	newEpoch := p.state == nil || p.state.LeaderEpoch != state.LeaderEpoch
	p.state = state
	if !newEpoch {
		return
	}
	if state.Leader == p.brokerID {
		p.log.BeginEpoch(state.LeaderEpoch)
		p.advance(p.log.Bounds().End)
	}
	p.notify()
}

func (p *Partition) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = nil
	p.notify()
}

// leading checks, under the lock, that this broker leads in the epoch that a request believes in.
func (p *Partition) leading(epoch int32) error {
	switch {
	case p.state == nil:
		return kerr.NotLeaderForPartition
	case epoch != AnyEpoch && epoch < p.state.LeaderEpoch:
		return kerr.FencedLeaderEpoch
	case epoch > p.state.LeaderEpoch:
		return kerr.UnknownLeaderEpoch
	case p.state.Leader != p.brokerID:
		return kerr.NotLeaderForPartition
	}
	return nil
}

// advance notes, under the lock, that the leader holds everything below end as durably as the topic demands.
// The high watermark is the lowest such end in the ISR, whose only member is the leader.
func (p *Partition) advance(end int64) {
	if end > p.highWatermark {
		p.highWatermark = end
		p.notify()
	}
}

// Watcher hears when a read of a partition may give a new answer.
type Watcher struct {
	// Changed runs under the partition's lock, so it must not block or call the partition.
	Changed func()
}

// Watch tells w of every change until Unwatch.
func (p *Partition) Watch(w *Watcher) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers = append(p.watchers, w)
}

// Unwatch undoes Watch.
func (p *Partition) Unwatch(w *Watcher) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.watchers, w); i >= 0 {
		p.watchers = slices.Delete(p.watchers, i, i+1)
	}
}

func (p *Partition) notify() {
	for _, w := range p.watchers {
		w.Changed()
	}
}
