package handlers

import (
	"context"
	"errors"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/wire"
)

// describeGroups serves DescribeGroups. A group that does not exist is "Dead".
//
//	v3 authorized operations (KIP-430)    v4 instance ids    v6 a missing group is also an error (KIP-1043)
func (h *Handlers) describeGroups(ctx context.Context, call *wire.Call, req *kmsg.DescribeGroupsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeGroupsResponse)
	room := newGroupAnswerRoom(h.logger, call)
	for _, id := range req.Groups {
		description, err := h.describeGroup(ctx, id, room)
		described := kmsg.DescribeGroupsResponseGroup{
			Group: id, State: string(description.State), ProtocolType: description.ProtocolType, Protocol: description.Protocol,
		}
		if errors.Is(err, kerr.GroupIDNotFound) {
			described.State, described.ErrorMessage = "Dead", errcode.Message(err)
			if req.Version < 6 {
				err = nil
			}
		}
		described.ErrorCode = errcode.Of(err)
		described.AuthorizedOperations = authorizedOperations(req.IncludeAuthorizedOperations && err == nil, groupOperations)
		for _, m := range description.Members {
			described.Members = append(described.Members, kmsg.DescribeGroupsResponseGroupMember{
				MemberID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.ClientID, ClientHost: m.ClientHost,
				ProtocolMetadata: m.Metadata, MemberAssignment: m.Assignment,
			})
		}
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}

func (h *Handlers) describeGroup(ctx context.Context, id string, room *groupAnswerRoom) (group.Description, error) {
	if err := room.take(0); err != nil {
		return group.Description{}, err
	}
	description, err := h.groups.Describe(ctx, id)
	if err != nil {
		return group.Description{}, err
	}
	size := len(description.ProtocolType) + len(description.Protocol)
	for _, m := range description.Members {
		size += groupAnswerEntryBytes + len(m.MemberID) + len(emptyIfNull(m.InstanceID)) + len(m.ClientID) + len(m.ClientHost)
		size += len(m.Metadata) + len(m.Assignment)
	}
	if err := room.take(size); err != nil {
		return group.Description{}, err
	}
	return description, nil
}

const (
	maxGroupAnswerBytes   = 64 << 20
	groupAnswerEntryBytes = 64 // a member, topic or partition in memory, besides its text
)

// groupAnswerRoom bounds a response about groups: a small request can name the same large group again and again.
type groupAnswerRoom struct {
	left   int
	logger *slog.Logger
	call   *wire.Call
}

func newGroupAnswerRoom(logger *slog.Logger, call *wire.Call) *groupAnswerRoom {
	return &groupAnswerRoom{left: maxGroupAnswerBytes, logger: logger, call: call}
}

// take fails for the group that does not fit, and for all after it.
func (r *groupAnswerRoom) take(bytes int) error {
	if r.left >= 0 && bytes > r.left {
		r.logger.Warn("refused groups that would make a response too large; ask for fewer at once",
			"limit_bytes", maxGroupAnswerBytes, "client_id", r.call.ClientID, "client", r.call.RemoteAddr)
	}
	if r.left -= bytes; r.left < 0 {
		return kerr.PolicyViolation
	}
	return nil
}
