// Package replica holds the partitions on this broker: which it leads, which it follows, what is committed, and who
// waits for more.
//
// A Manager follows the metadata image, opening and deleting logs as it changes. A Partition has one lock, under
// which its role, its appends and its high watermark move together. On a leader, always
//
//	log start <= high watermark <= log end
//
// and consumers see nothing at or above the high watermark. A replica changes the metadata only by a report, and
// acts on the outcome only when an image shows it. Errors carry Kafka's codes.
package replica

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log"
)

// Options configure a Manager.
type Options struct {
	Self     metadata.Incarnation
	Dir      *log.Dir
	Settings config.Values
	Logger   *slog.Logger
	Dialer   peer.Dialer

	// Report has the cluster hear reports. If it returns nil, Apply has been given their outcome.
	Report func(context.Context, []metadata.Report) error
	// Leased reports whether the metadata store confirmed this run less than LeaseTime ago.
	Leased    func(now time.Time) bool
	LeaseTime time.Duration
}

// Manager knows every topic, and has a Partition for each replica on this broker.
type Manager struct {
	self      metadata.Incarnation
	dir       *log.Dir
	logger    *slog.Logger
	dialer    peer.Dialer
	leased    func(time.Time) bool
	leaseTime time.Duration
	timing    timing

	image    atomic.Pointer[metadata.Image] // the one being applied, or else the last
	reporter reporter
	counts   counts

	leaderThrottle, followerThrottle throttle

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	workers sync.WaitGroup

	// These belong to Apply.
	values     config.Values
	defaults   *settings
	fetchers   map[int32]*fetcher // by leader
	watermarks map[log.PartitionID]int64

	mu     sync.RWMutex // only Apply writes
	byName map[string]*topic
	byID   map[uuid.UUID]*topic
}

// topic is not modified once it is in the maps.
type topic struct {
	state      *metadata.Topic
	settings   *settings
	partitions []*Partition // nil where this broker has no replica
	traffic    *traffic
	replicated bool // a partition here has other replicas
}

// NewManager returns a manager that has no partitions until the first Apply.
func NewManager(o Options) *Manager {
	m := &Manager{
		self: o.Self, dir: o.Dir, logger: o.Logger, dialer: o.Dialer, leased: o.Leased, leaseTime: o.LeaseTime, timing: timingOf(o.Settings),
		reporter: reporter{send: o.Report, due: map[*Partition]struct{}{}, wake: make(chan struct{}, 1)},
		fetchers: map[int32]*fetcher{}, watermarks: o.Dir.Watermarks(),
		byName: map[string]*topic{}, byID: map[uuid.UUID]*topic{},
	}
	m.adopt(o.Settings)
	m.ctx, m.stop = context.WithCancel(context.Background())
	return m
}

// Start follows the first Apply. It returns once the cluster knows which logs were found damaged, so that none of
// them is elected.
func (m *Manager) Start(ctx context.Context) error {
	if err := m.reporter.sendDue(ctx); err != nil {
		return err
	}
	m.workers.Go(func() { m.reporter.run(m.ctx) })
	m.workers.Go(m.tick)
	return nil
}

// Close stops following leaders, and follows the last Apply. The logs stay open.
func (m *Manager) Close() {
	m.stop()
	m.workers.Wait()
}

// Leader returns a partition that this broker leads.
func (m *Manager) Leader(name string, index int32) (*Partition, error) {
	return leader(m.Replica(name, index))
}

// LeaderByID is Leader for requests that name a topic by its id.
func (m *Manager) LeaderByID(id uuid.UUID, index int32) (*Partition, error) {
	return leader(m.ReplicaByID(id, index))
}

func leader(p *Partition, err error) (*Partition, error) {
	if err == nil && !p.leads.Load() {
		return nil, p.notLeader()
	}
	return p, err
}

// Replica returns a partition that this broker leads or follows.
func (m *Manager) Replica(name string, index int32) (*Partition, error) {
	m.mu.RLock()
	t := m.byName[name]
	m.mu.RUnlock()
	if t == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	return t.replica(index)
}

// ReplicaByID is Replica for requests that name a topic by its id.
func (m *Manager) ReplicaByID(id uuid.UUID, index int32) (*Partition, error) {
	m.mu.RLock()
	t := m.byID[id]
	m.mu.RUnlock()
	if t == nil {
		return nil, kerr.UnknownTopicID
	}
	return t.replica(index)
}

func (t *topic) replica(index int32) (*Partition, error) {
	if index < 0 || int(index) >= len(t.partitions) {
		return nil, kerr.UnknownTopicOrPartition
	}
	if p := t.partitions[index]; p != nil {
		return p, nil
	}
	return nil, kerr.NotLeaderForPartition
}

func (m *Manager) topics() []*topic {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Values(m.byName))
}

func (m *Manager) live(run metadata.Incarnation) bool { return m.image.Load().LiveRun(run) }
