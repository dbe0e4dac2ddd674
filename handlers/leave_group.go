package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/wire"
)

// leaveGroup serves LeaveGroup.
//
//	v3 several members at once, also by instance id (KIP-345)    v5 their reasons
func (h *Handlers) leaveGroup(ctx context.Context, _ *wire.Call, req *kmsg.LeaveGroupRequest) kmsg.Response {
	members := req.Members
	if req.Version < 3 {
		members = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	departures := make([]group.Departure, len(members))
	for i, m := range members {
		departures[i] = group.Departure{Identity: group.Identity{MemberID: m.MemberID, InstanceID: m.InstanceID}, Reason: emptyIfNull(m.Reason)}
	}
	outcomes, err := h.groups.Leave(ctx, req.Group, departures)

	resp := req.ResponseKind().(*kmsg.LeaveGroupResponse)
	switch {
	case err != nil:
		resp.ErrorCode = errcode.Of(err)
	case req.Version < 3:
		resp.ErrorCode = errcode.Of(outcomes[0])
	default:
		for i, m := range members {
			resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: errcode.Of(outcomes[i])})
		}
	}
	return resp
}
