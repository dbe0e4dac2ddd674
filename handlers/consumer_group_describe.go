package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

// The protocols that a member may speak.
const (
	classicMember  = 0
	consumerMember = 1
)

// consumerGroupDescribe serves ConsumerGroupDescribe. Tools turn to DescribeGroups when it finds no group.
//
//	v1 each member's protocol (KIP-1099)
func (h *Handlers) consumerGroupDescribe(ctx context.Context, call *wire.Call, req *kmsg.ConsumerGroupDescribeRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ConsumerGroupDescribeResponse)
	room := newGroupAnswerRoom(h.logger, call)
	for _, id := range req.Groups {
		described, err := h.describeConsumers(ctx, id, room)
		if err != nil {
			described = kmsg.ConsumerGroupDescribeResponseGroup{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		}
		described.Group = id
		described.AuthorizedOperations = authorizedOperations(req.IncludeAuthorizedOperations && err == nil, groupOperations)
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}

func (h *Handlers) describeConsumers(ctx context.Context, id string, room *groupAnswerRoom) (described kmsg.ConsumerGroupDescribeResponseGroup, _ error) {
	if err := room.take(0); err != nil {
		return described, err
	}
	d, err := h.groups.DescribeConsumers(ctx, id)
	if err != nil {
		return described, err
	}
	described.State, described.Epoch, described.AssignmentEpoch, described.AssignorName = d.State, d.Epoch, d.TargetEpoch, d.Assignor
	image, size := h.cluster.Image(), 0
	for _, m := range d.Members {
		member := kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: m.ID, InstanceID: m.InstanceID, RackID: m.RackID, MemberEpoch: m.Epoch, ClientID: m.ClientID, ClientHost: m.ClientHost,
			SubscribedTopics: m.Topics, SubscribedTopicRegex: &m.Regex, MemberType: consumerMember,
			Assignment: namedAssignment(image, m.Assigned), TargetAssignment: namedAssignment(image, m.Target),
		}
		if m.Classic != nil {
			member.MemberType = classicMember
		}
		described.Members, size = append(described.Members, member), size+describedMemberBytes(member)
	}
	return described, room.take(size)
}

// namedAssignment leaves out topics that have been deleted.
func namedAssignment(image *metadata.Image, sorted []group.Partition) (assignment kmsg.Assignment) {
	for id, partitions := range group.ByTopic(sorted) {
		if t := image.TopicByID(id); t != nil {
			assignment.TopicPartitions = append(assignment.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: id, Topic: t.Name, Partitions: partitions})
		}
	}
	return assignment
}

func describedMemberBytes(m kmsg.ConsumerGroupDescribeResponseGroupMember) int {
	size := 4*groupAnswerEntryBytes + len(m.MemberID) + len(emptyIfNull(m.InstanceID)) + len(emptyIfNull(m.RackID))
	size += len(m.ClientID) + len(m.ClientHost) + len(*m.SubscribedTopicRegex)
	for _, name := range m.SubscribedTopics {
		size += 1 + len(name)
	}
	for _, assignment := range []kmsg.Assignment{m.Assignment, m.TargetAssignment} {
		for _, t := range assignment.TopicPartitions {
			size += groupAnswerEntryBytes + len(t.Topic) + 4*len(t.Partitions)
		}
	}
	return size
}
