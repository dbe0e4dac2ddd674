package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/replica"
	"github.com/klamm/klamm/wire"
)

// deleteRecords moves the start of each log, and then waits for the other replicas to follow.
func (h *Handlers) deleteRecords(ctx context.Context, _ *wire.Call, req *kmsg.DeleteRecordsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DeleteRecordsResponse)
	set := newPartitionSet[kmsg.DeleteRecordsRequestTopicPartition]()
	for _, t := range req.Topics {
		for _, asked := range t.Partitions {
			set.add(t.Topic, asked.Partition, asked)
		}
	}
	begun := map[*kmsg.DeleteRecordsResponseTopicPartition]replica.Deletion{}
	for _, name := range set.topics {
		topic := kmsg.DeleteRecordsResponseTopic{Topic: name, Partitions: make([]kmsg.DeleteRecordsResponseTopicPartition, len(set.partitions[name]))}
		for i, index := range set.partitions[name] {
			asked := set.asked[topicPartition{name, index}]
			deletion, err := h.deleteRecordsOf(name, asked[len(asked)-1])
			topic.Partitions[i] = kmsg.DeleteRecordsResponseTopicPartition{Partition: index, LowWatermark: -1, ErrorCode: errcode.Of(err)}
			if err == nil {
				begun[&topic.Partitions[i]] = deletion
			}
		}
		resp.Topics = append(resp.Topics, topic)
	}
	ctx, cancel := adminContext(ctx, req.TimeoutMillis)
	defer cancel()
	for answer, deletion := range begun {
		answer.LowWatermark, answer.ErrorCode = deletion.LogStart, errcode.Of(deletion.Wait(ctx))
	}
	return resp
}

func (h *Handlers) deleteRecordsOf(topic string, asked kmsg.DeleteRecordsRequestTopicPartition) (replica.Deletion, error) {
	p, err := h.replicas.Leader(topic, asked.Partition)
	if err != nil {
		return replica.Deletion{}, err
	}
	if metadata.Internal(topic) {
		return replica.Deletion{}, kerr.InvalidTopicException
	}
	return p.DeleteRecords(asked.Offset)
}
