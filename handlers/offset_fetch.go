package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/wire"
)

// offsetFetch serves OffsetFetch.
//
//	v2 null topics mean all, and an error for the whole group    v5 leader epochs    v7 stable offsets only
//	v8 several groups    v9 the member and its epoch (KIP-848)   v10 topic ids, not names
func (h *Handlers) offsetFetch(ctx context.Context, call *wire.Call, req *kmsg.OffsetFetchRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.OffsetFetchResponse)
	room, how := newGroupAnswerRoom(h.logger, call), group.Fetch{Stable: req.RequireStable}
	if req.Version >= 8 {
		for _, asked := range req.Groups {
			topics, err := h.fetchGroupOffsets(ctx, asked, how, req.Version >= 10, room)
			resp.Groups = append(resp.Groups, kmsg.OffsetFetchResponseGroup{Group: asked.Group, Topics: topics, ErrorCode: errcode.Of(err)})
		}
		return resp
	}

	asked := kmsg.OffsetFetchRequestGroup{Group: req.Group, MemberEpoch: -1}
	if req.Topics != nil || req.Version < 2 {
		asked.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
		for i, t := range req.Topics {
			asked.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions}
		}
	}
	topics, err := h.fetchGroupOffsets(ctx, asked, how, false, room)
	resp.ErrorCode = errcode.Of(err)
	if err != nil && req.Version < 2 { // has no other place for the error
		for _, t := range asked.Topics {
			topics = append(topics, failedOffsets(t, err))
		}
	}
	resp.Topics = each(topics, ofSingleGroup)
	return resp
}

// ofSingleGroup puts a topic as the versions below 8 have it.
func ofSingleGroup(t kmsg.OffsetFetchResponseGroupTopic) kmsg.OffsetFetchResponseTopic {
	topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic, Partitions: make([]kmsg.OffsetFetchResponseTopicPartition, len(t.Partitions))}
	for i, p := range t.Partitions {
		topic.Partitions[i] = kmsg.OffsetFetchResponseTopicPartition(p)
	}
	return topic
}

func (h *Handlers) fetchGroupOffsets(ctx context.Context, asked kmsg.OffsetFetchRequestGroup, how group.Fetch, byID bool, room *groupAnswerRoom) (topics []kmsg.OffsetFetchResponseGroupTopic, err error) {
	if err := room.take(0); err != nil {
		return nil, err
	}
	if asked.MemberID != nil || asked.MemberEpoch >= 0 {
		how.Member = &group.Fetcher{ID: emptyIfNull(asked.MemberID), Epoch: asked.MemberEpoch}
	}
	if asked.Topics == nil {
		topics, err = h.fetchAllOffsets(ctx, asked.Group, how)
	} else {
		topics, err = h.fetchNamedOffsets(ctx, asked, how, byID)
	}
	if err != nil {
		return nil, err
	}
	size := 0
	for _, t := range topics {
		size += groupAnswerEntryBytes + len(t.Topic)
		for _, p := range t.Partitions {
			size += groupAnswerEntryBytes + len(*p.Metadata)
		}
	}
	if err := room.take(size); err != nil {
		return nil, err
	}
	return topics, nil
}

func (h *Handlers) fetchAllOffsets(ctx context.Context, groupID string, how group.Fetch) ([]kmsg.OffsetFetchResponseGroupTopic, error) {
	offsets, err := h.groups.AllOffsets(ctx, groupID, how)
	var topics []kmsg.OffsetFetchResponseGroupTopic
	for i, o := range offsets {
		if i == 0 || o.Topic != offsets[i-1].Topic {
			topics = append(topics, kmsg.OffsetFetchResponseGroupTopic{Topic: o.Topic, TopicID: o.TopicID})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, fetchedOffset(o))
	}
	return topics, err
}

// fetchNamedOffsets lists unknown topic ids last, as Kafka does. An unknown name merely has no offsets.
func (h *Handlers) fetchNamedOffsets(ctx context.Context, asked kmsg.OffsetFetchRequestGroup, how group.Fetch, byID bool) ([]kmsg.OffsetFetchResponseGroupTopic, error) {
	image := h.cluster.Image()
	var known, unknown []kmsg.OffsetFetchResponseGroupTopic
	var partitions []group.TopicPartition
	for _, t := range asked.Topics {
		if byID {
			topic := image.TopicByID(t.TopicID)
			if topic == nil {
				unknown = append(unknown, failedOffsets(t, kerr.UnknownTopicID))
				continue
			}
			t.Topic = topic.Name
		}
		known = append(known, kmsg.OffsetFetchResponseGroupTopic{
			Topic: t.Topic, TopicID: t.TopicID, Partitions: make([]kmsg.OffsetFetchResponseGroupTopicPartition, len(t.Partitions)),
		})
		for _, partition := range t.Partitions {
			partitions = append(partitions, group.TopicPartition{Topic: t.Topic, Partition: partition})
		}
	}
	offsets, err := h.groups.Offsets(ctx, asked.Group, partitions, how)
	if err != nil {
		return nil, err
	}
	for _, t := range known {
		for i := range t.Partitions {
			t.Partitions[i], offsets = fetchedOffset(offsets[0]), offsets[1:]
		}
	}
	return append(known, unknown...), nil
}

// fetchedOffset never has null metadata, which some clients cannot decode.
func fetchedOffset(o group.Offset) kmsg.OffsetFetchResponseGroupTopicPartition {
	return kmsg.OffsetFetchResponseGroupTopicPartition{
		Partition: o.Partition, Offset: o.Offset, LeaderEpoch: o.LeaderEpoch, Metadata: new(o.Metadata), ErrorCode: errcode.Of(o.Err),
	}
}

func failedOffsets(t kmsg.OffsetFetchRequestGroupTopic, err error) kmsg.OffsetFetchResponseGroupTopic {
	topic := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, TopicID: t.TopicID}
	for _, partition := range t.Partitions {
		topic.Partitions = append(topic.Partitions, fetchedOffset(group.Offset{Partition: partition, Offset: -1, LeaderEpoch: -1, Err: err}))
	}
	return topic
}
