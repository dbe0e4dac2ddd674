package replica

import (
	"iter"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/klamm/klamm/log"
)

// Stats describes a replica on this broker.
type Stats struct {
	Topic     string
	Partition int32
	Leader    bool
	// Offline says that the log cannot be read.
	Offline                               bool
	Size, LogStart, LogEnd, HighWatermark int64
}

// Traffic counts what this broker, as a leader, has appended to a topic and sent from it.
type Traffic struct {
	Topic                        string
	BytesIn, RecordsIn, BytesOut int64
}

type traffic struct{ bytesIn, recordsIn, bytesOut atomic.Int64 }

func (m *Manager) topics() []*topic {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Values(m.byName))
}

// Stats yields every replica on this broker. Those of one topic come together, in order.
func (m *Manager) Stats() iter.Seq[Stats] {
	return func(yield func(Stats) bool) {
		for _, t := range m.topics() {
			for index, p := range t.partitions {
				if p != nil && !yield(p.stats(int32(index))) {
					return
				}
			}
		}
	}
}

func (p *Partition) stats(index int32) Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	bounds := p.log.Bounds()
	return Stats{
		Topic: p.topic, Partition: index, Leader: p.leading(AnyEpoch) == nil, Offline: p.log.ReadErr() != nil,
		Size: p.log.Size(), LogStart: bounds.Start, LogEnd: bounds.End, HighWatermark: p.highWatermark,
	}
}

// Traffic yields each topic's counts since the broker started.
func (m *Manager) Traffic() iter.Seq[Traffic] {
	return func(yield func(Traffic) bool) {
		for _, t := range m.topics() {
			if !yield(Traffic{t.state.Name, t.traffic.bytesIn.Load(), t.traffic.recordsIn.Load(), t.traffic.bytesOut.Load()}) {
				return
			}
		}
	}
}

// Producers returns the idempotent producers that the partition remembers.
func (p *Partition) Producers() ([]log.Producer, error) {
	if _, err := p.committed(AnyEpoch); err != nil {
		return nil, err
	}
	return p.log.Producers(), nil
}
