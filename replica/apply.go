package replica

import (
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/log"
)

// parallelOpens is how many logs are recovered at once.
const parallelOpens = 8

// Apply brings the partitions in line with an image. It has one caller at a time.
func (m *Manager) Apply(delta metadata.Delta) {
	m.image.Store(delta.After)
	values := m.values.WithDynamic(delta.After.BrokerConfigs(m.self.ID), delta.After.BrokerConfigs(metadata.EveryBroker))
	newDefaults := !maps.Equal(values.Broker, m.values.Broker) || !maps.Equal(values.Cluster, m.values.Cluster)
	if newDefaults {
		m.adopt(values)
	}
	everything := newDefaults || delta.BrokersChanged()
	if everything {
		delta = delta.After.Since(delta.Before)
	}

	var opening errgroup.Group
	opening.SetLimit(parallelOpens)
	var updated []*topic
	for _, name := range delta.Topics {
		old, state := m.byName[name], delta.After.Topic(name)
		if old != nil && (state == nil || state.ID != old.state.ID) {
			m.removeTopic(old)
			old = nil
		}
		if state != nil {
			t := m.successor(old, state, newDefaults)
			m.update(t, old, everything, &opening)
			updated = append(updated, t)
		}
	}
	_ = opening.Wait() // a log that cannot be opened is reported there, and stays offline
	m.watermarks = nil

	m.mu.Lock()
	for _, t := range updated {
		m.byName[t.state.Name], m.byID[t.state.ID] = t, t
	}
	m.mu.Unlock()
	m.assignFetchers(updated)
	m.warnOfOrphans(delta)
}

func (m *Manager) adopt(values config.Values) {
	m.values, m.defaults = values, resolve(values)
	m.leaderThrottle.setRate(config.LeaderThrottle.Of(values))
	m.followerThrottle.setRate(config.FollowerThrottle.Of(values))
}

func (m *Manager) successor(old *topic, state *metadata.Topic, newDefaults bool) *topic {
	t := &topic{state: state, settings: m.defaults, partitions: make([]*Partition, state.PartitionCount()), traffic: &traffic{}}
	if old != nil {
		t.traffic = old.traffic
		copy(t.partitions, old.partitions)
	}
	if old != nil && !newDefaults && maps.Equal(old.state.Configs, state.Configs) {
		t.settings = old.settings
	} else if len(state.Configs) > 0 {
		t.settings = resolve(m.values.ForTopic(state.Configs))
	}
	return t
}

func (m *Manager) update(t, old *topic, everything bool, opening *errgroup.Group) {
	for index, state := range t.state.Partitions() {
		p, assigned := t.partitions[index], slices.Contains(state.Replicas, m.self.ID)
		t.replicated = t.replicated || assigned && len(state.Replicas) > 1
		switch {
		case !assigned && p != nil:
			m.remove(p)
			t.partitions[index] = nil
		case !assigned:
		case p == nil || p.mustStartOver(state):
			if p != nil {
				m.follow(p, metadata.NoBroker)
			}
			opening.Go(func() error {
				t.partitions[index] = m.renew(t, index, p)
				return nil
			})
		case everything || t.settings != old.settings || state != old.state.Partition(index):
			p.apply(state, t.settings)
		}
	}
}

// renew opens a replica if p is nil, and replaces a damaged one with an empty one when the time has come.
func (m *Manager) renew(t *topic, index int32, p *Partition) *Partition {
	state := t.state.Partition(index)
	if p == nil {
		if p = m.open(t, index); p == nil {
			return nil
		}
		p.highWatermark = min(m.watermarks[p.id], p.log.Bounds().End)
	}
	if p.mustStartOver(state) {
		p.stop()
		if err := m.dir.SetAside(p.log); err != nil {
			m.logger.Error("cannot set a damaged log aside", "topic", p.topic, "partition", index, "error", err)
			return p
		}
		if p = m.open(t, index); p == nil {
			return nil
		}
		p.startedOver = true
	}
	// While it was no replica, nobody kept the tombstones for it.
	if slices.Contains(state.Adding, m.self.ID) && !state.Trusted(m.self.ID) && t.settings.log.Compact && p.log.Bounds().End > 0 {
		_ = p.log.Reset(0) // a failure closes the log, which says why
		p.highWatermark = 0
	}
	p.apply(state, t.settings)
	return p
}

func (m *Manager) open(t *topic, index int32) *Partition {
	p := &Partition{manager: m, id: log.PartitionID{Topic: t.state.ID, Index: index}, topic: t.state.Name, traffic: t.traffic}
	p.mu.Lock() // the log's callbacks may come before Open returns
	defer p.mu.Unlock()
	var err error
	p.log, err = m.dir.Open(log.Options{
		Topic: p.topic, TopicID: t.state.ID, Partition: index, Revision: t.state.Created, Config: t.settings.log,
		Horizon: p.horizon, Failed: func() { m.reporter.add(p) },
	})
	if err != nil {
		m.logger.Error("cannot open a log", "topic", p.topic, "partition", index, "error", err)
		return nil
	}
	return p
}

func (m *Manager) removeTopic(t *topic) {
	m.mu.Lock()
	delete(m.byName, t.state.Name)
	delete(m.byID, t.state.ID)
	m.mu.Unlock()
	for _, p := range t.partitions {
		if p != nil {
			m.remove(p)
		}
	}
}

func (m *Manager) remove(p *Partition) {
	p.stop()
	m.follow(p, metadata.NoBroker)
	if err := m.dir.Delete(p.log); err != nil {
		m.logger.Error("cannot delete a log", "topic", p.topic, "partition", p.id.Index, "error", err)
	}
}

// warnOfOrphans names the way out for partitions here that have just lost their last trusted replica.
func (m *Manager) warnOfOrphans(delta metadata.Delta) {
	orphaned := func(p *metadata.Partition) bool {
		return p != nil && p.Leader == metadata.NoBroker && len(p.Eligible)+len(p.LastKnown) == 0 && slices.Contains(p.Replicas, m.self.ID)
	}
	for _, name := range delta.Topics {
		t, before := delta.After.Topic(name), delta.Before.Topic(name)
		if t == nil {
			continue
		}
		var orphans []int32
		for index, p := range t.Partitions() {
			if orphaned(p) && (before == nil || !orphaned(before.Partition(index))) {
				orphans = append(orphans, index)
			}
		}
		if len(orphans) > 0 {
			m.logger.Error("partitions are offline, since no replica is known to hold their records; to go on without those, run "+
				"kafka-leader-election --election-type unclean --topic TOPIC --partition PARTITION --bootstrap-server HOST:PORT",
				"topic", name, "partitions", len(orphans), "first", orphans[0])
		}
	}
}
