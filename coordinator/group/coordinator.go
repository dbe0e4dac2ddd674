// Package group coordinates consumer groups and keeps their committed offsets.
//
// A group belongs to one partition of __consumer_offsets, and the broker that leads that partition is its coordinator.
// The state of a partition is a shard: one lock, the groups, and a journal through which every durable change goes.
// The rules are elsewhere and do no I/O: internal/classic is the group protocol, internal/offsets the offsets, and
// internal/record their format in the log.
//
//   - A commit is acknowledged, and visible, only once its record is as safe as acks=all makes it.
//   - An assignment is stored before any member gets it.
//   - A shard answers nothing until it has replayed its whole partition, and forgets everything when it resigns.
//   - An offset counts only while the topic that it was committed in exists, and not for a new topic of that name.
//
// A shard without groups has no goroutine and no timer. All methods are safe for concurrent use. Errors carry Kafka's
// codes. Requests may be reused after a call, and the byte slices of results must not be changed.
package group

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/coordinator/internal/javahash"
	"github.com/klamm/klamm/coordinator/internal/journal"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/replica"
)

// Options is what a Coordinator is built from.
type Options struct {
	BrokerID int32
	Replicas *replica.Manager
	Logger   *slog.Logger
	Config   Config
}

// Config holds the broker's settings for groups.
type Config struct {
	MinSessionTimeout      time.Duration // group.min.session.timeout.ms
	MaxSessionTimeout      time.Duration // group.max.session.timeout.ms
	InitialRebalanceDelay  time.Duration // group.initial.rebalance.delay.ms
	OffsetRetention        time.Duration // offsets.retention.minutes
	RetentionCheckInterval time.Duration // offsets.retention.check.interval.ms
	CommitTimeout          time.Duration // offsets.commit.timeout.ms
	MaxSize                int           // group.max.size
	MaxMetadataBytes       int           // offset.metadata.max.bytes

	MaxGroups int64 // on this broker; 0 for 200,000
	MaxBytes  int64 // of memory for this broker's groups, members and offsets; 0 for 256 MiB
}

// Coordinator serves the groups whose partitions this broker leads.
type Coordinator struct {
	brokerID int32
	config   Config
	classic  classic.Config
	logger   *slog.Logger
	openLog  func(partition, leaderEpoch int32) journal.Log
	budget   budget
	warnings warnings

	shards  atomic.Pointer[[]*shard] // by partition, and nil where another broker leads
	workers sync.WaitGroup

	mu     sync.Mutex // orders Apply and Close
	closed bool
}

// New returns a Coordinator that serves no group until Apply gives it partitions.
func New(options Options) *Coordinator {
	c := &Coordinator{
		brokerID: options.BrokerID,
		config:   options.Config,
		logger:   options.Logger,
		classic: classic.Config{
			InitialRebalanceDelay: options.Config.InitialRebalanceDelay,
			MaxMembers:            min(options.Config.MaxSize, maxMembers),
			MaxPending:            maxPendingMembers,
			NewID:                 newMemberSuffix,
		},
		openLog: func(partition, leaderEpoch int32) journal.Log {
			return journal.Partition{Replicas: options.Replicas, Topic: metadata.OffsetsTopic, Index: partition, LeaderEpoch: leaderEpoch}
		},
	}
	c.budget.setLimits(options.Config)
	c.shards.Store(new([]*shard))
	return c
}

// PartitionFor returns the partition of __consumer_offsets that holds a group.
func PartitionFor(groupID string, partitions int32) int32 {
	return javahash.Partition(groupID, partitions)
}

// term is one spell of leading a partition. Anything may have been written between two of them.
type term struct {
	topic       uuid.UUID
	leaderEpoch int32
}

// Apply takes over and gives up partitions, and deletes the offsets of deleted topics. The replicas must have applied
// the delta first, and requests may see its image only afterwards. It does not wait for loading or replication.
func (c *Coordinator) Apply(delta metadata.Delta) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	topic := delta.After.Topic(metadata.OffsetsTopic)
	var shards []*shard
	if topic != nil {
		shards = make([]*shard, topic.PartitionCount())
	}
	deleted := deletedTopics(delta)
	for _, s := range *c.shards.Load() {
		if s == nil {
			continue
		}
		if now, leading := c.termOf(topic, s.partition); leading && now == s.term {
			s.follow(delta.After, deleted)
			shards[s.partition] = s
		} else {
			s.resign()
		}
	}
	for partition := range int32(len(shards)) {
		if now, leading := c.termOf(topic, partition); leading && shards[partition] == nil {
			shards[partition] = c.takeOver(partition, now, delta.After)
		}
	}
	c.shards.Store(&shards)
}

func (c *Coordinator) termOf(topic *metadata.Topic, partition int32) (_ term, leading bool) {
	if topic == nil {
		return term{}, false
	}
	p := topic.Partition(partition)
	if p == nil || p.Leader != c.brokerID {
		return term{}, false
	}
	return term{topic: topic.ID, leaderEpoch: p.LeaderEpoch}, true
}

// deletedTopics includes those that were made again within the delta.
func deletedTopics(delta metadata.Delta) map[string]bool {
	deleted := map[string]bool{}
	for _, name := range delta.Topics {
		if before := delta.Before.Topic(name); before != nil && delta.After.TopicByID(before.ID) == nil {
			deleted[name] = true
		}
	}
	return deleted
}

// Close answers every waiting request with NOT_COORDINATOR, and waits for the coordinator's goroutines.
func (c *Coordinator) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, s := range *c.shards.Swap(new([]*shard)) {
		if s != nil {
			s.resign()
		}
	}
	c.workers.Wait()
}

func (c *Coordinator) shardOf(groupID string) (*shard, error) {
	if shards := *c.shards.Load(); len(shards) > 0 {
		if s := shards[PartitionFor(groupID, int32(len(shards)))]; s != nil {
			return s, nil
		}
	}
	return nil, kerr.NotCoordinator
}
