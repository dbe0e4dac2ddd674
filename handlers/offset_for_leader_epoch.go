package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/wire"
)

// offsetForLeaderEpoch tells a reader where an epoch ends, so that it can notice a truncated log (KIP-320).
func (h *Handlers) offsetForLeaderEpoch(_ context.Context, _ *wire.Call, req *kmsg.OffsetForLeaderEpochRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
	for _, t := range req.Topics {
		topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			answer := kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: asked.Partition, LeaderEpoch: -1, EndOffset: -1}
			p, err := h.replicas.Leader(t.Topic, asked.Partition)
			if err == nil {
				end, endErr := p.EndOfEpoch(asked.LeaderEpoch, asked.CurrentLeaderEpoch)
				answer.LeaderEpoch, answer.EndOffset, err = end.Epoch, end.End, endErr
			}
			answer.ErrorCode = errcode.Of(err)
			topic.Partitions = append(topic.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
