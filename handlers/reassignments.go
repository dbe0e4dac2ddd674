package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

// alterPartitionReassignments answers once the moves have begun. Null replicas cancel one.
func (h *Handlers) alterPartitionReassignments(ctx context.Context, _ *wire.Call, req *kmsg.AlterPartitionAssignmentsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.AlterPartitionAssignmentsResponse)
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange || len(req.Topics) == 0 // as in Kafka
	var moves []controller.Reassignment
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			moves = append(moves, controller.Reassignment{
				Topic: t.Topic, Partition: p.Partition, Target: p.Replicas, KeepFactor: !req.AllowReplicationFactorChange,
			})
		}
	}
	ctx, cancel := adminContext(ctx, req.TimeoutMillis)
	defer cancel()
	errs := h.commitEach(ctx, changesFor(moves, controller.Reassign))

	for _, t := range req.Topics {
		topic, accepted := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}, 0
		for i, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: errcode.Of(errs[i]), ErrorMessage: errcode.Message(errs[i]),
			})
			if errs[i] == nil {
				accepted++
			}
		}
		if accepted > 0 {
			h.logger.Info("reassigning partitions", "topic", t.Topic, "partitions", accepted)
		}
		resp.Topics, errs = append(resp.Topics, topic), errs[len(t.Partitions):]
	}
	return resp
}

// listPartitionReassignments gives the moves in progress. A null list of topics asks for all.
func (h *Handlers) listPartitionReassignments(ctx context.Context, _ *wire.Call, req *kmsg.ListPartitionReassignmentsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ListPartitionReassignmentsResponse)
	ctx, cancel := adminContext(ctx, req.TimeoutMillis)
	defer cancel()
	image, err := h.cluster.Sync(ctx)
	if resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err); err != nil {
		return resp
	}
	if req.Topics == nil {
		for _, t := range everyPartition(image) {
			req.Topics = append(req.Topics, kmsg.ListPartitionReassignmentsRequestTopic(t))
		}
	}
	for _, asked := range req.Topics {
		if moving := movingPartitions(image.Topic(asked.Topic), asked.Partitions); len(moving) > 0 {
			resp.Topics = append(resp.Topics, kmsg.ListPartitionReassignmentsResponseTopic{Topic: asked.Topic, Partitions: moving})
		}
	}
	return resp
}

func movingPartitions(t *metadata.Topic, indexes []int32) (moving []kmsg.ListPartitionReassignmentsResponseTopicPartition) {
	for i := 0; t != nil && i < len(indexes); i++ {
		if p := t.Partition(indexes[i]); p != nil && p.Reassigning() {
			moving = append(moving, kmsg.ListPartitionReassignmentsResponseTopicPartition{
				Partition: indexes[i], Replicas: p.Replicas, AddingReplicas: p.Adding, RemovingReplicas: p.Removing,
			})
		}
	}
	return moving
}
