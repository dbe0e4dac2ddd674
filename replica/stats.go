package replica

import (
	"iter"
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
	Offline                                           bool
	Size, LogStart, LogEnd, HighWatermark, LastStable int64

	// The rest is set only on the leader. OutOfSync leaves out the replicas that a reassignment is still filling.
	OutOfSync   int
	UnderMinISR bool
	Followers   []FollowerStats
}

// FollowerStats is a follower as its leader sees it.
type FollowerStats struct {
	Broker int32
	// LogEnd is -1 until it has fetched in this leader epoch.
	LogEnd int64
}

// Events counts what has happened since the start to the partitions that this broker leads.
type Events struct{ ISRShrinks, ISRExpansions, Elections, UncleanElections int64 }

type counts struct{ isrShrinks, isrExpansions, elections, uncleanElections atomic.Int64 }

func (c *counts) isrChange(before, after []int32) {
	lacks := func(ids []int32) func(int32) bool { return func(id int32) bool { return !slices.Contains(ids, id) } }
	if slices.ContainsFunc(before, lacks(after)) {
		c.isrShrinks.Add(1)
	}
	if slices.ContainsFunc(after, lacks(before)) {
		c.isrExpansions.Add(1)
	}
}

// Events returns the counts so far.
func (m *Manager) Events() Events {
	c := &m.counts
	return Events{c.isrShrinks.Load(), c.isrExpansions.Load(), c.elections.Load(), c.uncleanElections.Load()}
}

// Traffic counts what this broker, as a leader, has appended to a topic and sent from it.
type Traffic struct {
	Topic                        string
	BytesIn, RecordsIn, BytesOut int64
}

type traffic struct{ bytesIn, recordsIn, bytesOut atomic.Int64 }

// Stats yields every replica on this broker. Those of one topic come together, in order.
func (m *Manager) Stats() iter.Seq[Stats] {
	return func(yield func(Stats) bool) {
		for _, t := range m.topics() {
			for _, p := range t.partitions {
				if p != nil && !yield(p.Stats()) {
					return
				}
			}
		}
	}
}

// Segments lists the files of this replica's log.
func (p *Partition) Segments() []log.Segment { return p.log.Segments() }

// Stats describes this replica.
func (p *Partition) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	bounds := p.log.Bounds()
	s := Stats{
		Topic: p.topic, Partition: p.id.Index, Leader: p.tracker != nil, Offline: p.log.ReadErr() != nil,
		Size: p.log.Size(), LogStart: bounds.Start, LogEnd: bounds.End, HighWatermark: p.highWatermark, LastStable: p.log.Stable(p.highWatermark),
	}
	if s.Leader {
		s.UnderMinISR = len(p.state.ISR) < p.state.MinISR
		for _, f := range p.tracker.Followers() {
			if !slices.Contains(p.state.ISR, f.ID) && !slices.Contains(p.state.Adding, f.ID) {
				s.OutOfSync++
			}
			s.Followers = append(s.Followers, FollowerStats{Broker: f.ID, LogEnd: f.End})
		}
	}
	return s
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
	if _, _, err := p.committed(AnyEpoch); err != nil {
		return nil, err
	}
	return p.log.Producers(), nil
}
