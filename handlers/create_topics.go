package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/wire"
)

// useDefault, as a number of partitions or replicas, leaves it to the broker.
const useDefault = -1

func (h *Handlers) createTopics(ctx context.Context, _ *wire.Call, req *kmsg.CreateTopicsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.CreateTopicsResponse)
	var topics []controller.NewTopic
	partitions := 0
	for asked, repeated := range distinct(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic }) {
		t, err := h.requestedTopic(asked)
		if repeated {
			err = errcode.New(kerr.InvalidRequest, "the request names this topic more than once")
		}
		if err != nil {
			resp.Topics = append(resp.Topics, h.createdTopic(t, err))
			continue
		}
		topics = append(topics, t)
		partitions += int(max(t.Partitions, 0))
	}

	ctx, cancel := adminContext(ctx, req.TimeoutMillis)
	defer cancel()
	errs := make([]error, len(topics))
	switch {
	case partitions > controller.MaxNewPartitions:
		for i := range errs {
			errs[i] = errcode.New(kerr.PolicyViolation, "a request creates at most %d partitions", controller.MaxNewPartitions)
		}
	case req.ValidateOnly:
		errs = h.cluster.CommitEach(ctx, changesFor(topics, func(d *metadata.Draft, t controller.NewTopic) error {
			_, err := controller.PlanTopic(&d.Image, t)
			return err
		}))
	default:
		errs = h.create(ctx, topics)
	}
	for i, t := range topics {
		resp.Topics = append(resp.Topics, h.createdTopic(t, errs[i]))
	}
	return resp
}

// EnsureTopic creates a topic unless it exists. A count of 0 takes the broker's default.
func (h *Handlers) EnsureTopic(ctx context.Context, name string, partitions, replicas int, settings map[string]string) error {
	if partitions < 0 || partitions > controller.MaxNewPartitions || replicas < 0 || replicas > math.MaxInt16 {
		return fmt.Errorf("it takes from 1 to %d partitions, and no more replicas than there are brokers", controller.MaxNewPartitions)
	}
	t := h.defaultTopic(h.cluster.Image(), name)
	t.Partitions, t.ReplicationFactor = cmp.Or(int32(partitions), t.Partitions), cmp.Or(int16(replicas), t.ReplicationFactor)
	maps.Copy(t.Configs, settings)
	if err := h.create(ctx, []controller.NewTopic{t})[0]; !errors.Is(err, kerr.TopicAlreadyExists) {
		return err
	}
	return nil
}

// requestedTopic fills in what a request leaves to the broker.
func (h *Handlers) requestedTopic(asked kmsg.CreateTopicsRequestTopic) (controller.NewTopic, error) {
	t := h.plainTopic(asked.Topic)
	for _, c := range asked.Configs {
		if c.Value == nil {
			return t, errcode.New(kerr.InvalidConfig, "the value for %q is null", c.Name)
		}
		t.Configs[c.Name] = *c.Value
	}
	for _, a := range asked.ReplicaAssignment {
		if asked.NumPartitions != useDefault || asked.ReplicationFactor != useDefault {
			return t, errcode.New(kerr.InvalidRequest, "with an assignment, the partitions and the replication factor must both be -1")
		}
		t.Assignments = append(t.Assignments, controller.Assignment{Partition: a.Partition, Replicas: a.Replicas})
		t.Partitions, t.ReplicationFactor = int32(len(t.Assignments)), int16(len(a.Replicas))
	}
	if asked.NumPartitions != useDefault {
		t.Partitions = asked.NumPartitions
	}
	if asked.ReplicationFactor != useDefault {
		t.ReplicationFactor = asked.ReplicationFactor
	}
	return h.fitted(t), nil
}

// fitted lets a program that was written for a larger cluster run on this one, if the settings allow.
func (h *Handlers) fitted(t controller.NewTopic) controller.NewTopic {
	if config.FitReplication.Of(h.settings) && t.Assignments == nil {
		if brokers := len(h.cluster.Image().Brokers()); int(t.ReplicationFactor) > brokers {
			h.logger.Warn("a topic gets fewer replicas than it asks for, as there are no more brokers",
				"topic", t.Name, "asked", t.ReplicationFactor, "replicas", brokers)
			t.ReplicationFactor = int16(brokers)
		}
	}
	return t
}

func (h *Handlers) plainTopic(name string) controller.NewTopic {
	return controller.NewTopic{
		Name: name, ID: uuid.New(), Creator: h.cluster.Self(), Configs: map[string]string{},
		Partitions: config.NumPartitions.Of(h.settings), ReplicationFactor: config.ReplicationFactor.Of(h.settings),
	}
}

// defaultTopic is the topic that the broker makes when one of that name is needed. An internal topic takes the
// brokers that there are, so that a lone broker never waits for three.
func (h *Handlers) defaultTopic(image *metadata.Image, name string) controller.NewTopic {
	t := h.plainTopic(name)
	switch name {
	case metadata.OffsetsTopic:
		t.Partitions, t.ReplicationFactor = config.OffsetsTopicPartitions.Of(h.settings), config.OffsetsTopicReplication.Of(h.settings)
		t.Configs = map[string]string{
			"cleanup.policy":   "compact",
			"compression.type": "producer",
			"segment.bytes":    strconv.Itoa(config.OffsetsTopicSegmentBytes.Of(h.settings)),
		}
	case metadata.TransactionsTopic:
		t.Partitions, t.ReplicationFactor = config.TransactionsTopicPartitions.Of(h.settings), config.TransactionsTopicReplication.Of(h.settings)
		t.Configs = map[string]string{
			"cleanup.policy":                 "compact",
			"compression.type":               "uncompressed",
			"min.insync.replicas":            strconv.Itoa(config.TransactionsTopicMinISR.Of(h.settings)),
			"segment.bytes":                  strconv.Itoa(config.TransactionsTopicSegmentBytes.Of(h.settings)),
			"unclean.leader.election.enable": "false",
		}
	default:
		return h.fitted(t)
	}
	t.ReplicationFactor = int16(min(int(t.ReplicationFactor), len(image.LiveBrokers())))
	return t
}

// create commits topics, and returns the outcome for each.
func (h *Handlers) create(ctx context.Context, topics []controller.NewTopic) []error {
	errs := h.commitEach(ctx, changesFor(topics, controller.CreateTopic))
	for i, t := range topics {
		if errs[i] != nil {
			if left := h.cluster.Image().TopicOrHidden(t.Name); left != nil && left.ID == t.ID && ctx.Err() == nil {
				_ = h.cluster.Commit(ctx, func(d *metadata.Draft) error { return controller.AbandonTopic(d, t) }) // or else it goes at the next start
			}
			continue
		}
		h.logger.Info("created a topic", "topic", t.Name, "partitions", t.Partitions, "replicas", t.ReplicationFactor)
		if ignored := config.IgnoredAmong(config.Topic, t.Configs); len(ignored) > 0 && !metadata.Internal(t.Name) {
			h.logger.Warn("ignoring topic settings", "topic", t.Name, "settings", ignored)
		}
	}
	return errs
}

// bareTopic is an answer that says nothing about the topic.
func bareTopic(name string, err error) kmsg.CreateTopicsResponseTopic {
	topic := kmsg.NewCreateTopicsResponseTopic()
	topic.Topic, topic.ErrorCode, topic.ErrorMessage = name, errcode.Of(err), errcode.Message(err)
	topic.Configs = []kmsg.CreateTopicsResponseTopicConfig{}
	return topic
}

func (h *Handlers) createdTopic(t controller.NewTopic, err error) kmsg.CreateTopicsResponseTopic {
	topic := bareTopic(t.Name, err)
	if err != nil {
		return topic
	}
	topic.TopicID, topic.NumPartitions, topic.ReplicationFactor = t.ID, t.Partitions, t.ReplicationFactor
	for _, s := range h.values(h.cluster.Image()).ForTopic(t.Configs).Describe(config.Topic) {
		if text, own := t.Configs[s.Name]; own {
			s.Value = &text // Kafka repeats it here as it was spelled
		}
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: s.Name, Value: s.Value, Source: int8(s.Source)})
	}
	return topic
}
