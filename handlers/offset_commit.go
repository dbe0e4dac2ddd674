package handlers

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/wire"
)

// offsetCommit serves OffsetCommit, and waits until the offsets are stored.
//
//	v1 a commit time (gone from Kafka 4)   v2-4 a retention time       v6 leader epochs   v7 static members
//	v9 GROUP_ID_NOT_FOUND, member epochs   v10 topic ids, not names
func (h *Handlers) offsetCommit(ctx context.Context, _ *wire.Call, req *kmsg.OffsetCommitRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.OffsetCommitResponse)
	resp.Topics = h.commitOffsets(req.Topics, req.Version >= 10, func(offsets []group.Offset) ([]error, error) {
		refused, err := h.groups.Commit(ctx, req.Group, group.CommitRequest{
			Identity:   group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID},
			Generation: req.Generation, RetentionMs: req.RetentionTimeMillis, Offsets: offsets, KnowsEpochs: req.Version >= 9,
		})
		if req.Version < 9 && errors.Is(err, kerr.GroupIDNotFound) {
			err = kerr.IllegalGeneration
		}
		return refused, err
	})
	return resp
}

// commitOffsets commits those whose partitions exist. As in Kafka, the answer lists the unknown ones first.
func (h *Handlers) commitOffsets(
	topics []kmsg.OffsetCommitRequestTopic, byID bool, commit func([]group.Offset) (refused []error, err error),
) []kmsg.OffsetCommitResponseTopic {
	answer := commitAnswer{resp: &kmsg.OffsetCommitResponse{}, places: map[commitTopic]int{}}
	known := h.knownOffsets(topics, byID, answer)
	if len(known) == 0 {
		return answer.resp.Topics
	}
	refused, err := commit(slices.Concat(known...))
	allKnown := len(answer.resp.Topics) == 0
	for _, offsets := range known {
		if allKnown { // the response then mirrors the request, even one that repeats a topic
			clear(answer.places)
		}
		for _, o := range offsets {
			outcome := err
			if err == nil {
				outcome, refused = refused[0], refused[1:]
			}
			answer.add(commitTopic{name: o.Topic, id: o.TopicID}, o.Partition, outcome)
		}
	}
	return answer.resp.Topics
}

// knownOffsets returns, topic by topic, the offsets whose partitions exist, and answers the rest.
func (h *Handlers) knownOffsets(topics []kmsg.OffsetCommitRequestTopic, byID bool, answer commitAnswer) [][]group.Offset {
	image := h.cluster.Image()
	var known [][]group.Offset
	for _, t := range topics {
		topic, unknown := image.Topic(t.Topic), kerr.UnknownTopicOrPartition
		if byID {
			topic, unknown = image.TopicByID(t.TopicID), kerr.UnknownTopicID
		}
		if topic == nil {
			asked := commitTopic{name: t.Topic, id: t.TopicID}
			answer.topic(asked)
			for _, p := range t.Partitions {
				answer.add(asked, p.Partition, unknown)
			}
			continue
		}
		var offsets []group.Offset
		for _, p := range t.Partitions {
			if topic.Partition(p.Partition) == nil {
				answer.add(commitTopic{name: topic.Name, id: topic.ID}, p.Partition, kerr.UnknownTopicOrPartition)
				continue
			}
			offsets = append(offsets, group.Offset{
				Topic: topic.Name, TopicID: topic.ID, Partition: p.Partition,
				Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: emptyIfNull(p.Metadata), CommitMs: p.Timestamp,
			})
		}
		if len(offsets) > 0 {
			known = append(known, offsets)
		}
	}
	return known
}

type commitTopic struct {
	name string
	id   uuid.UUID
}

// commitAnswer gathers the outcomes of partitions under their topics.
type commitAnswer struct {
	resp   *kmsg.OffsetCommitResponse
	places map[commitTopic]int
}

func (a commitAnswer) topic(t commitTopic) *kmsg.OffsetCommitResponseTopic {
	place, ok := a.places[t]
	if !ok {
		place = len(a.resp.Topics)
		a.places[t] = place
		a.resp.Topics = append(a.resp.Topics, kmsg.OffsetCommitResponseTopic{Topic: t.name, TopicID: t.id})
	}
	return &a.resp.Topics[place]
}

func (a commitAnswer) add(t commitTopic, partition int32, outcome error) {
	topic := a.topic(t)
	topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: partition, ErrorCode: errcode.Of(outcome)})
}
