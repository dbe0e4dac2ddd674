package handlers

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/wire"
)

// joinGroup serves JoinGroup, and waits for the rebalance.
//
//	v1 a rebalance timeout      v4 a new member fetches its id first (KIP-394)    v5 static members (KIP-345)
//	v7 names the protocol type  v8 the client's reason                            v9 a leader may skip assigning (KIP-814)
func (h *Handlers) joinGroup(ctx context.Context, call *wire.Call, req *kmsg.JoinGroupRequest) kmsg.Response {
	join := group.JoinRequest{
		Identity:          group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID},
		ClientID:          call.ClientID,
		ClientHost:        memberHost(call.RemoteAddr),
		SessionTimeout:    millis(req.SessionTimeoutMillis),
		RebalanceTimeout:  millis(req.RebalanceTimeoutMillis),
		ProtocolType:      req.ProtocolType,
		Reason:            emptyIfNull(req.Reason),
		RequireMemberID:   req.Version >= 4,
		CanSkipAssignment: req.Version >= 9,
	}
	if req.Version == 0 {
		join.RebalanceTimeout = join.SessionTimeout
	}
	for _, p := range req.Protocols {
		join.Protocols = append(join.Protocols, group.Protocol{Name: p.Name, Metadata: p.Metadata})
	}
	result := h.groups.Join(ctx, req.Group, join)

	resp := req.ResponseKind().(*kmsg.JoinGroupResponse)
	resp.ErrorCode = errcode.Of(result.Err)
	resp.MemberID, resp.LeaderID, resp.Generation = result.MemberID, result.LeaderID, result.Generation
	resp.SkipAssignment = result.SkipAssignment
	// Java takes an empty name for another protocol. Below v7, kmsg writes null as empty.
	resp.ProtocolType, resp.Protocol = nullIfEmpty(result.ProtocolType), nullIfEmpty(result.Protocol)
	for _, m := range result.Members {
		resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ProtocolMetadata: m.Metadata})
	}
	return resp
}

// memberHost spells a client's address as Java does: "/127.0.0.1", or "/0:0:0:0:0:0:0:1".
func memberHost(remote net.Addr) string {
	addrPort, err := netip.ParseAddrPort(remote.String())
	if err != nil {
		return "/" + remote.String()
	}
	addr := addrPort.Addr().Unmap()
	if addr.Is4() {
		return "/" + addr.String()
	}
	raw := addr.As16()
	parts := make([]string, len(raw)/2)
	for i := range parts {
		parts[i] = fmt.Sprintf("%x", uint16(raw[2*i])<<8|uint16(raw[2*i+1]))
	}
	return "/" + strings.Join(parts, ":")
}
