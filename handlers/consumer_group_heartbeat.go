package handlers

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/wire"
)

// consumerGroupHeartbeat serves ConsumerGroupHeartbeat (KIP-848).
//
//	v1 regular expressions, and the client makes up its member id (KIP-1082)
func (h *Handlers) consumerGroupHeartbeat(ctx context.Context, call *wire.Call, req *kmsg.ConsumerGroupHeartbeatRequest) kmsg.Response {
	var answer group.ConsumerAnswer
	var err error
	if req.Version >= 1 && strings.TrimSpace(req.MemberID) == "" {
		err = errcode.New(kerr.InvalidRequest, "the member id is empty: from version 1 on, the client chooses it")
	} else {
		answer, err = h.groups.ConsumerHeartbeat(ctx, req.Group, group.ConsumerHeartbeat{
			Identity: group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID}, Epoch: req.MemberEpoch,
			ClientID: call.ClientID, ClientHost: memberHost(call.RemoteAddr), RackID: req.RackID, RebalanceTimeoutMs: req.RebalanceTimeoutMillis,
			Topics: req.SubscribedTopicNames, Regex: req.SubscribedTopicRegex, Assignor: req.ServerAssignor, Owned: ownedPartitions(req.Topics),
			Sight: h.guard.caller(call).sight(),
		})
	}

	resp := req.ResponseKind().(*kmsg.ConsumerGroupHeartbeatResponse)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err)
		return resp
	}
	resp.MemberID, resp.MemberEpoch, resp.HeartbeatIntervalMillis = &answer.MemberID, answer.Epoch, int32(answer.Interval.Milliseconds())
	if answer.Assignment != nil {
		resp.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{}
		for id, partitions := range group.ByTopic(answer.Assignment) {
			resp.Assignment.Topics = append(resp.Assignment.Topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: id, Partitions: partitions})
		}
	}
	return resp
}

// ownedPartitions keeps null, which means "as before", apart from none.
func ownedPartitions(topics []kmsg.ConsumerGroupHeartbeatRequestTopic) []group.Partition {
	if topics == nil {
		return nil
	}
	owned := []group.Partition{}
	for _, t := range topics {
		for _, index := range t.Partitions {
			owned = append(owned, group.Partition{Topic: t.TopicID, Index: index})
		}
	}
	return owned
}
