// Package replica holds the partitions on this broker: which it leads, what is committed, and who waits for more.
//
// A Manager follows the metadata image, opening and deleting logs as it changes. A Partition has one lock, under
// which its role, its appends and its high watermark move together. Always
//
//	log start <= high watermark <= log end
//
// and consumers see nothing at or above the high watermark. Errors carry Kafka's codes.
package replica

import (
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log"
)

// parallelOpens is how many logs are recovered at once.
const parallelOpens = 8

// Options configure a Manager.
type Options struct {
	BrokerID int32
	Dir      *log.Dir
	Settings config.Values
	Logger   *slog.Logger
}

// Manager knows every topic, and has a Partition for each replica on this broker.
type Manager struct {
	brokerID int32
	dir      *log.Dir
	values   config.Values
	defaults *settings
	logger   *slog.Logger

	mu     sync.RWMutex // only Apply writes
	byName map[string]*topic
	byID   map[uuid.UUID]*topic
}

// topic is not modified once it is in the maps.
type topic struct {
	state      *metadata.Topic
	partitions []*Partition // nil where this broker has no replica
	traffic    *traffic
}

// NewManager returns a manager that has no partitions until the first Apply.
func NewManager(o Options) *Manager {
	return &Manager{
		brokerID: o.BrokerID, dir: o.Dir, values: o.Settings, defaults: resolve(o.Settings), logger: o.Logger,
		byName: map[string]*topic{}, byID: map[uuid.UUID]*topic{},
	}
}

// Leader returns a partition that this broker leads.
func (m *Manager) Leader(name string, index int32) (*Partition, error) {
	m.mu.RLock()
	t := m.byName[name]
	m.mu.RUnlock()
	if t == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	return t.leader(index)
}

// LeaderByID is Leader for requests that name a topic by its id.
func (m *Manager) LeaderByID(id uuid.UUID, index int32) (*Partition, error) {
	m.mu.RLock()
	t := m.byID[id]
	m.mu.RUnlock()
	if t == nil {
		return nil, kerr.UnknownTopicID
	}
	return t.leader(index)
}

func (t *topic) leader(index int32) (*Partition, error) {
	if index < 0 || int(index) >= len(t.partitions) {
		return nil, kerr.UnknownTopicOrPartition
	}
	if p := t.partitions[index]; p != nil && t.state.Partition(index).Leader == p.brokerID {
		return p, nil
	}
	return nil, kerr.NotLeaderForPartition
}

// Apply brings the partitions in line with an image. It has one caller at a time.
func (m *Manager) Apply(delta metadata.Delta) {
	var work errgroup.Group
	work.SetLimit(parallelOpens)
	var updated []*topic
	if m.adoptSettings(delta.After) {
		delta = delta.After.Since(delta.Before)
	}
	for _, name := range delta.Topics {
		old, state := m.byName[name], delta.After.Topic(name)
		if old != nil && (state == nil || state.ID != old.state.ID) {
			m.remove(old)
			old = nil
		}
		if state != nil {
			updated = append(updated, m.update(old, state, &work))
		}
	}
	_ = work.Wait() // a log that cannot be opened is reported there, and stays offline

	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range updated {
		m.byName[t.state.Name], m.byID[t.state.ID] = t, t
	}
}

// adoptSettings reports whether the defaults of every topic may have changed.
func (m *Manager) adoptSettings(image *metadata.Image) bool {
	values := m.values.WithDynamic(image.BrokerConfigs(m.brokerID), image.BrokerConfigs(metadata.EveryBroker))
	if maps.Equal(values.Broker, m.values.Broker) && maps.Equal(values.Cluster, m.values.Cluster) {
		return false
	}
	m.values, m.defaults = values, resolve(values)
	return true
}

func (m *Manager) update(old *topic, state *metadata.Topic, work *errgroup.Group) *topic {
	t := &topic{state: state, partitions: make([]*Partition, state.PartitionCount()), traffic: &traffic{}}
	if old != nil {
		t.traffic = old.traffic
		copy(t.partitions, old.partitions)
	}
	settings := m.defaults
	if len(state.Configs) > 0 {
		settings = resolve(m.values.ForTopic(state.Configs))
	}
	for index, assigned := range state.Partitions() {
		if p := t.partitions[index]; p != nil {
			p.apply(assigned, settings)
		} else if slices.Contains(assigned.Replicas, m.brokerID) {
			work.Go(func() error {
				t.partitions[index] = m.open(t, index, settings)
				return nil
			})
		}
	}
	return t
}

func (m *Manager) open(t *topic, index int32, settings *settings) *Partition {
	p := &Partition{brokerID: m.brokerID, topic: t.state.Name, traffic: t.traffic}
	var err error
	p.log, err = m.dir.Open(log.Options{
		Topic: p.topic, TopicID: t.state.ID, Partition: index, Revision: t.state.Created, Config: settings.log, Horizon: p.horizon,
	})
	if err != nil {
		m.logger.Error("cannot open a log", "topic", p.topic, "partition", index, "error", err)
		return nil
	}
	p.apply(t.state.Partition(index), settings)
	return p
}

func (m *Manager) remove(t *topic) {
	m.mu.Lock()
	delete(m.byName, t.state.Name)
	delete(m.byID, t.state.ID)
	m.mu.Unlock()

	for index, p := range t.partitions {
		if p == nil {
			continue
		}
		p.stop()
		if err := m.dir.Delete(p.log); err != nil {
			m.logger.Error("cannot delete a log", "topic", t.state.Name, "partition", index, "error", err)
		}
	}
}
