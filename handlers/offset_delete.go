package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/wire"
)

// offsetDelete serves OffsetDelete (KIP-496), and waits until the deletions are stored. An error of the whole group
// comes without topics. As in Kafka, the response lists unknown topics and partitions before the others.
func (h *Handlers) offsetDelete(ctx context.Context, _ *wire.Call, req *kmsg.OffsetDeleteRequest) kmsg.Response {
	answer := deletionAnswer{resp: req.ResponseKind().(*kmsg.OffsetDeleteResponse), places: map[string]int{}}
	image := h.cluster.Image()
	var known []group.TopicPartition
	for _, t := range req.Topics {
		topic := image.Topic(t.Topic)
		if topic == nil {
			answer.topic(t.Topic)
		}
		for _, p := range t.Partitions {
			if tp := (group.TopicPartition{Topic: t.Topic, Partition: p.Partition}); topic != nil && topic.Partition(p.Partition) != nil {
				known = append(known, tp)
			} else {
				answer.add(tp, kerr.UnknownTopicOrPartition)
			}
		}
	}
	refused, err := h.groups.DeleteOffsets(ctx, req.Group, known)
	if err != nil {
		answer.resp.ErrorCode, answer.resp.Topics = errcode.Of(err), nil
		return answer.resp
	}
	allKnown := len(answer.resp.Topics) == 0
	for i, tp := range known {
		if allKnown && i > 0 && tp.Topic != known[i-1].Topic { // the response then mirrors a request that returns to a topic
			clear(answer.places)
		}
		answer.add(tp, refused[i])
	}
	return answer.resp
}

// deletionAnswer gathers the outcomes of partitions under their topics.
type deletionAnswer struct {
	resp   *kmsg.OffsetDeleteResponse
	places map[string]int
}

func (a deletionAnswer) topic(name string) *kmsg.OffsetDeleteResponseTopic {
	place, ok := a.places[name]
	if !ok {
		place = len(a.resp.Topics)
		a.places[name] = place
		a.resp.Topics = append(a.resp.Topics, kmsg.OffsetDeleteResponseTopic{Topic: name})
	}
	return &a.resp.Topics[place]
}

func (a deletionAnswer) add(tp group.TopicPartition, outcome error) {
	topic := a.topic(tp.Topic)
	topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: tp.Partition, ErrorCode: errcode.Of(outcome)})
}
