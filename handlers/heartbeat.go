package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/wire"
)

// heartbeat serves Heartbeat. v3 adds static members (KIP-345).
func (h *Handlers) heartbeat(ctx context.Context, _ *wire.Call, req *kmsg.HeartbeatRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.HeartbeatResponse)
	who := group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID}
	resp.ErrorCode = errcode.Of(h.groups.Heartbeat(ctx, req.Group, who, req.Generation))
	return resp
}
