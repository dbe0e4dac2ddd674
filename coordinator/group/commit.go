package group

import (
	"context"
	"math"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/consumer"
	"github.com/klamm/klamm/coordinator/group/internal/offsets"
	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/uuid"
)

var noTopicID uuid.UUID

// CommitRequest is an OffsetCommit. A client that is no member sends generation -1 and no ids.
type CommitRequest struct {
	Identity
	Generation int32
	// RetentionMs is how long to keep these offsets, or -1 to leave that to the broker.
	RetentionMs int64
	Offsets     []Offset
	// KnowsEpochs says that the version is one that members of the consumer protocol may use.
	KnowsEpochs bool
	// Transaction is set for a TxnOffsetCommit.
	Transaction *Transaction
}

// Offset is a group's position in one partition.
type Offset struct {
	Topic       string
	TopicID     uuid.UUID
	Partition   int32
	Offset      int64
	LeaderEpoch int32
	Metadata    string
	// CommitMs is when it was committed. In a request, -1 means now.
	CommitMs int64
	// Err is why a fetch withholds it.
	Err error
}

// Commit stores offsets, and waits until they are safe. An error applies to all of them; without one, refused holds
// nil for each offset that was stored and the reason for each that was not. A member of a group that does not exist
// gets GROUP_ID_NOT_FOUND.
func (c *Coordinator) Commit(ctx context.Context, groupID string, req CommitRequest) (refused []error, err error) {
	if len(groupID) > maxStringBytes {
		return nil, kerr.InvalidGroupID
	}
	outcome := make(chan error, 1)
	err = c.withShard(ctx, groupID, func(s *shard) error {
		g, err := s.committingGroup(groupID, req)
		if err != nil {
			return err
		}
		var records []record.Record
		var growth int64
		records, refused, growth = s.offsetRecords(g, req)
		if err := s.admit(g, growth); err != nil {
			return err
		}
		s.writeOffsets(g, records, req.Transaction, outcome)
		return nil
	})
	if err == nil {
		err = await[error](ctx, outcome, kerr.NotCoordinator)
	}
	if err != nil {
		return nil, err
	}
	return refused, nil
}

func (s *shard) committingGroup(groupID string, req CommitRequest) (*group, error) {
	g := s.groups[groupID]
	switch {
	case g != nil && g.consumers != nil:
		return g, g.consumers.AllowCommit(consumer.Commit{
			Identity: req.Identity, Epoch: req.Generation, Partitions: req.partitions, Transactional: req.Transaction != nil, KnowsEpochs: req.KnowsEpochs,
		})
	case g != nil && req.Transaction != nil:
		return g, g.members.AllowTransactionalCommit(req.Identity, req.Generation)
	case g != nil:
		defer s.setTimer(g)
		return g, g.members.AllowCommit(time.Now(), req.Identity, req.Generation)
	case req.Generation < 0:
		return s.createGroup(groupID)
	default:
		return nil, kerr.GroupIDNotFound
	}
}

func (req CommitRequest) partitions(yield func(Partition) bool) {
	for _, o := range req.Offsets {
		if !yield(Partition{Topic: o.TopicID, Index: o.Partition}) {
			return
		}
	}
}

func (s *shard) offsetRecords(g *group, req CommitRequest) (records []record.Record, refused []error, growth int64) {
	nowMs := time.Now().UnixMilli()
	records, refused = make([]record.Record, 0, len(req.Offsets)), make([]error, len(req.Offsets))
	for i, o := range req.Offsets {
		if refused[i] = s.checkOffset(o); refused[i] != nil {
			continue
		}
		commit := record.Commit{
			Offset: o.Offset, LeaderEpoch: o.LeaderEpoch, Metadata: o.Metadata,
			CommitMs: o.CommitMs, ExpireMs: record.NoExpiry, TopicID: o.TopicID,
		}
		if o.CommitMs == -1 {
			commit.CommitMs = nowMs
		}
		if req.RetentionMs != -1 {
			commit.ExpireMs = expiryTime(nowMs, req.RetentionMs)
		}
		r := record.Offset{Group: g.id, TopicPartition: record.TopicPartition{Topic: o.Topic, Partition: o.Partition}, Commit: &commit}
		if req.Transaction != nil {
			records, growth = append(records, record.Pending{Offset: r, ProducerID: req.Transaction.ProducerID}), growth+offsets.HeldBytes(r)
			continue
		}
		records = append(records, r)
		growth += max(g.offsets.Growth(r), 0) // a request may repeat a partition, but frees its room only once
	}
	return records, refused, growth
}

// expiryTime does not wrap around, so that the longest retention does not become the shortest.
func expiryTime(nowMs, retentionMs int64) int64 {
	return nowMs + min(retentionMs, math.MaxInt64-nowMs)
}

func (s *shard) checkOffset(o Offset) error {
	switch {
	case !s.exists(o.Topic, o.TopicID): // deleted since the handler looked
		return kerr.UnknownTopicOrPartition
	case len(o.Metadata) > maxStringBytes || javaLength(o.Metadata) > s.c.config.MaxMetadataBytes:
		return kerr.OffsetMetadataTooLarge
	}
	return nil
}

// javaLength counts UTF-16 units, which is what Kafka holds against offset.metadata.max.bytes.
func javaLength(text string) int {
	units := 0
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	return units
}

func (s *shard) writeOffsets(g *group, records []record.Record, t *Transaction, outcome chan<- error) {
	settled := func(err error) {
		s.warnOfWrite("cannot store offsets", g.id, err)
		outcome <- err
	}
	if len(records) == 0 {
		settled(nil)
	} else if err := s.journal.WriteIn(t, records, settled); err != nil {
		settled(err)
	}
}

// exists reports whether the topic of that name is still the one with that id.
func (s *shard) exists(name string, id uuid.UUID) bool {
	topic := s.image.Topic(name)
	return topic != nil && topic.ID == id
}
