// Package group coordinates consumer groups and keeps their committed offsets.
//
// A group belongs to one partition of __consumer_offsets, and the broker that leads that partition is its coordinator.
// The state of a partition is a shard: one lock, the groups, and a journal through which every durable change goes.
// The rules are elsewhere and do no I/O: internal/classic and internal/consumer are the two group protocols,
// internal/assignor assigns for the second, internal/offsets is the offsets, and internal/record their format in the log.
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
	"slices"
	"sync"
	"time"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/coordinator/group/internal/consumer"
	"github.com/klamm/klamm/coordinator/internal/javahash"
	"github.com/klamm/klamm/coordinator/internal/journal"
	"github.com/klamm/klamm/coordinator/internal/shards"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/replica"
)

// Options is what a Coordinator is built from.
type Options struct {
	BrokerID int32
	Replicas *replica.Manager
	Logger   *slog.Logger // should limit its own rate, since each refused retry is a line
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

	// Settings gives those of the consumer protocol, on top of which a group may have its own.
	Settings config.Values

	MaxGroups int64 // on this broker; 0 for 50,000
	MaxBytes  int64 // of memory for this broker's groups, members and offsets; 0 for 64 MiB
}

// Coordinator serves the groups whose partitions this broker leads.
type Coordinator struct {
	config   Config
	classic  classic.Config
	consumer consumer.Config
	timing   consumer.Timing // of a group without settings
	logger   *slog.Logger
	openLog  func(partition, leaderEpoch int32) journal.Log
	budget   budget

	upgrades, downgrades bool // of groups that have members

	shards  shards.Table[shard]
	workers sync.WaitGroup
}

// New returns a Coordinator that serves no group until Apply gives it partitions.
func New(options Options) *Coordinator {
	settings := options.Config.Settings
	policy := config.ConsumerMigration.Of(settings)
	c := &Coordinator{
		config: options.Config,
		logger: options.Logger,
		classic: classic.Config{
			InitialRebalanceDelay: options.Config.InitialRebalanceDelay,
			MaxMembers:            min(options.Config.MaxSize, maxMembers),
			MaxPending:            maxPendingMembers,
			NewID:                 newMemberSuffix,
		},
		consumer: consumer.Config{
			MaxMembers:  min(config.ConsumerMaxSize.Of(settings), maxMembers),
			Assignors:   config.ConsumerAssignors.Of(settings),
			NewID:       func() string { return uuid.New().String() },
			Authorizing: config.Authorizer.Of(settings) != "",
		},
		timing:     timing(settings),
		upgrades:   policy == "bidirectional" || policy == "upgrade",
		downgrades: policy == "bidirectional" || policy == "downgrade",
		openLog: func(partition, leaderEpoch int32) journal.Log {
			return journal.Partition{Replicas: options.Replicas, Topic: metadata.OffsetsTopic, Index: partition, LeaderEpoch: leaderEpoch}
		},
	}
	c.budget.setLimits(options.Config)
	c.shards = shards.Table[shard]{Topic: metadata.OffsetsTopic, BrokerID: options.BrokerID, TakeOver: c.takeOver, Resign: (*shard).resign}
	return c
}

// PartitionFor returns the partition of __consumer_offsets that holds a group.
func PartitionFor(groupID string, partitions int32) int32 {
	return javahash.Partition(groupID, partitions)
}

// Apply takes over and gives up partitions, and deletes the offsets of deleted topics. The replicas must have applied
// the delta first, and requests may see its image only afterwards. It does not wait for loading or replication.
func (c *Coordinator) Apply(delta metadata.Delta) {
	deleted, reshaped := deletedTopics(delta), reshapesTopics(delta)
	c.shards.Apply(delta.After, func(s *shard) { s.follow(delta.After, deleted, reshaped) })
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

// reshapesTopics reports whether a topic came, went or grew.
func reshapesTopics(delta metadata.Delta) bool {
	return slices.ContainsFunc(delta.Topics, func(name string) bool {
		before, after := delta.Before.Topic(name), delta.After.Topic(name)
		return before == nil || after == nil || before.ID != after.ID || before.PartitionCount() != after.PartitionCount()
	})
}

// Close answers every waiting request with NOT_COORDINATOR, and waits for the coordinator's goroutines.
func (c *Coordinator) Close() {
	c.shards.Close()
	c.workers.Wait()
}
