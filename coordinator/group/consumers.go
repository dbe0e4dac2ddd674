package group

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/consumer"
	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
)

// The requests and results of the consumer protocol.
type (
	// ConsumerHeartbeat is a ConsumerGroupHeartbeat.
	ConsumerHeartbeat = consumer.Heartbeat
	// Sight limits the topics that its regular expression matches.
	Sight = consumer.Sight
	// ConsumerAnswer answers it.
	ConsumerAnswer = consumer.Answer
	// Partition is a partition of the topic with that id.
	Partition = record.Partition
)

// ByTopic yields the indexes of sorted partitions for each topic.
func ByTopic(sorted []Partition) iter.Seq2[uuid.UUID, []int32] {
	return func(yield func(uuid.UUID, []int32) bool) {
		for _, run := range record.ByTopic(sorted) {
			if !yield(run[0].Topic, record.Indexes(run)) {
				return
			}
		}
	}
}

// ConsumerHeartbeat serves a member of the consumer protocol, and waits until what it is told is safe.
func (c *Coordinator) ConsumerHeartbeat(ctx context.Context, groupID string, req ConsumerHeartbeat) (ConsumerAnswer, error) {
	if err := c.checkHeartbeat(groupID, req); err != nil {
		return ConsumerAnswer{}, err
	}
	pattern, err := c.prepareRegex(ctx, groupID, req)
	if err != nil {
		return ConsumerAnswer{}, err
	}
	var answer ConsumerAnswer
	var safe *receipt
	err = c.withShard(ctx, groupID, func(s *shard) (err error) {
		event := func(members *consumer.Group, env consumer.Env) (err error) {
			answer, err = members.Heartbeat(env, req, pattern)
			return err
		}
		switch g := s.groups[groupID]; {
		case g != nil && g.consumers != nil:
			safe, err = s.advance(g, event)
		case req.Epoch == consumer.JoinEpoch:
			safe, err = s.upgrade(groupID, event)
		default:
			err = noConsumerGroup(groupID, g)
		}
		return err
	})
	if err == nil {
		err = safe.await(ctx)
	}
	if err != nil {
		return ConsumerAnswer{}, err
	}
	return answer, nil
}

func noConsumerGroup(id string, g *group) error {
	if g == nil {
		return noGroup(id)
	}
	return errcode.New(kerr.GroupIDNotFound, "group %q speaks the classic protocol", id)
}

func (c *Coordinator) checkHeartbeat(groupID string, req ConsumerHeartbeat) error {
	blank := func(text *string) bool { return text != nil && strings.TrimSpace(*text) == "" }
	tooLong := func(text *string) bool { return text != nil && len(*text) > maxStringBytes }
	joins := req.Epoch == consumer.JoinEpoch
	switch {
	case blank(&groupID), blank(req.InstanceID), blank(req.RackID), !joins && blank(&req.MemberID):
		return errcode.New(kerr.InvalidRequest, "a group, member, instance or rack id is empty")
	case tooLong(&groupID), tooLong(req.InstanceID), tooLong(req.RackID), tooLong(&req.MemberID):
		return errcode.New(kerr.InvalidRequest, "a group, member, instance or rack id has more than %d bytes", maxStringBytes)
	case joins && (req.RebalanceTimeoutMs == -1 || req.Topics == nil && req.Regex == nil):
		return errcode.New(kerr.InvalidRequest, "a member that joins must send its rebalance timeout, and topics or a regular expression")
	case joins && (req.Owned == nil || len(req.Owned) > 0):
		return errcode.New(kerr.InvalidRequest, "a member that joins must send an empty list of owned partitions")
	case req.Epoch == consumer.PauseEpoch && req.InstanceID == nil:
		return errcode.New(kerr.InvalidRequest, "only a member with an instance id can leave with epoch %d", req.Epoch)
	case req.Epoch < consumer.PauseEpoch:
		return errcode.New(kerr.InvalidRequest, "%d is no member epoch", req.Epoch)
	case req.Assignor != nil && !slices.Contains(c.consumer.Assignors, *req.Assignor):
		return errcode.New(kerr.UnsupportedAssignor, "there is no assignor %q; this broker has %s", *req.Assignor, strings.Join(c.consumer.Assignors, ", "))
	}
	return nil
}

// prepareRegex does the slow part of a subscription by pattern without holding up the shard's other groups.
func (c *Coordinator) prepareRegex(ctx context.Context, groupID string, req ConsumerHeartbeat) (*consumer.Pattern, error) {
	if req.Regex == nil || req.Epoch < 0 {
		return nil, nil
	}
	pattern, err := consumer.Compile(*req.Regex)
	if pattern == nil {
		return nil, err
	}
	var topics *metadata.Image
	if err := c.withShard(ctx, groupID, func(s *shard) error { topics = s.topics; return nil }); err != nil {
		return nil, err
	}
	pattern.Match(topics)
	return pattern, nil
}

// consumerEvent is something that happens to a group of the consumer protocol. If it fails, it is undone.
type consumerEvent func(*consumer.Group, consumer.Env) error

func (s *shard) env(groupID string) consumer.Env {
	env := consumer.Env{Now: time.Now(), Topics: s.topics, Timing: s.c.timing}
	if own := s.image.GroupConfigs(groupID); own != nil {
		env.Timing = timing(s.c.config.Settings.ForGroup(own))
	}
	return env
}

func timing(v config.Values) consumer.Timing {
	return consumer.Timing{
		SessionTimeout:     config.ConsumerSession.Within(v),
		HeartbeatInterval:  config.ConsumerHeartbeat.Within(v),
		AssignmentInterval: config.ConsumerAssignmentInterval.Within(v),
	}
}

// advance runs an event and stores what it changed. No member may hear of the outcome before the receipt is in.
func (s *shard) advance(g *group, event consumerEvent) (*receipt, error) {
	if err := s.runEvent(g, event, nil); err != nil {
		return nil, err
	}
	s.downgradeIfAllClassic(g)
	return g.lastWrite, nil
}

// runEvent writes the event's records in one batch, behind those of first.
func (s *shard) runEvent(g *group, event consumerEvent, first []record.Record) error {
	members, env := g.consumers, s.env(g.id)
	err := event(members, env)
	change := members.Change()
	if err == nil && change.Asked {
		err = s.admit(g, g.bytes()-g.charged)
	}
	if err == nil {
		records := slices.Concat(first, change.Records)
		if len(records) == 0 && g.lastWrite.failed() { // the member may be about to hear what that write said
			records = append(records, members.Barrier())
		}
		err = s.writeMembers(g, records)
	}
	if err != nil {
		if members.Undo(env); errors.Is(err, kerr.GroupMaxSizeReached) {
			s.c.warn("refused a member", g.id, err)
		}
	} else if members.Keep(); change.Rebalance != nil {
		s.logRebalance(g, change.Rebalance)
	}
	s.charge(g)
	s.setTimer(g)
	return err
}

func (s *shard) writeMembers(g *group, records []record.Record) error {
	if len(records) == 0 {
		return nil
	}
	r := &receipt{done: make(chan struct{})}
	settled := func(err error) {
		s.warnOfWrite("cannot store a group's members", g.id, err)
		r.err = err
		close(r.done)
	}
	if err := s.journal.Write(records, settled); err != nil {
		settled(err)
		return err
	}
	g.lastWrite = r
	return nil
}

// applyConsumer has work only during a load: a serving shard changes its members in memory first.
func (s *shard) applyConsumer(r record.Consumer) {
	if s.unavailable == nil || r.Value == nil && s.groups[r.Group] == nil {
		return
	}
	g := s.groupOrNew(r.Group)
	if g.loaded == nil {
		g.loaded = consumer.Stored{}
	}
	if g.loaded.Apply(r); g.unused() && g.members.ProtocolType() == "" {
		s.forget(g)
	}
}

func (s *shard) resumeConsumers(g *group) {
	g.consumers, g.members = consumer.Restore(&s.c.consumer, g.id, s.env(g.id), g.loaded), nil
	s.charge(g)
	s.setTimer(g)
	s.downgradeIfAllClassic(g)
}
