package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/wire"
)

// syncGroup serves SyncGroup, and waits for the leader's assignment to be stored.
//
//	v3 static members (KIP-345)    v5 both sides name the protocol and its type (KIP-559)
func (h *Handlers) syncGroup(ctx context.Context, _ *wire.Call, req *kmsg.SyncGroupRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.SyncGroupResponse)
	if namesNoProtocol(req) {
		resp.ErrorCode = kerr.InconsistentGroupProtocol.Code
		return resp
	}
	assignments := make(map[string][]byte, len(req.GroupAssignment))
	for _, a := range req.GroupAssignment {
		assignments[a.MemberID] = a.MemberAssignment
	}
	result := h.groups.Sync(ctx, req.Group, group.SyncRequest{
		Identity:   group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID},
		Generation: req.Generation, ProtocolType: req.ProtocolType, Protocol: req.Protocol,
		Assignments: assignments,
	})
	resp.ErrorCode = errcode.Of(result.Err)
	if result.Err == nil {
		resp.ProtocolType, resp.Protocol, resp.MemberAssignment = &result.ProtocolType, &result.Protocol, result.Assignment
	}
	return resp
}

func namesNoProtocol(req *kmsg.SyncGroupRequest) bool {
	return req.Version >= 5 && (req.ProtocolType == nil || req.Protocol == nil)
}
