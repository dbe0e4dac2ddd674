package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

func (h *Handlers) deleteRecords(_ context.Context, _ *wire.Call, req *kmsg.DeleteRecordsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DeleteRecordsResponse)
	set := newPartitionSet[kmsg.DeleteRecordsRequestTopicPartition]()
	for _, t := range req.Topics {
		for _, asked := range t.Partitions {
			set.add(t.Topic, asked.Partition, asked)
		}
	}
	for _, name := range set.topics {
		topic := kmsg.DeleteRecordsResponseTopic{Topic: name}
		for _, index := range set.partitions[name] {
			asked := set.asked[topicPartition{name, index}]
			start, err := h.deleteRecordsOf(name, asked[len(asked)-1])
			topic.Partitions = append(topic.Partitions,
				kmsg.DeleteRecordsResponseTopicPartition{Partition: index, LowWatermark: start, ErrorCode: errcode.Of(err)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (h *Handlers) deleteRecordsOf(topic string, asked kmsg.DeleteRecordsRequestTopicPartition) (int64, error) {
	p, err := h.replicas.Leader(topic, asked.Partition)
	if err != nil {
		return -1, err
	}
	if metadata.Internal(topic) {
		return -1, kerr.InvalidTopicException
	}
	return p.DeleteRecords(asked.Offset)
}
