package handlers

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/internal/auth/acl"
	"github.com/klamm/klamm/internal/errcode"
)

// The rules of the APIs about groups and their offsets.

// findCoordinatorRule answers by itself if no key is left, since the handler would create an internal topic.
func findCoordinatorRule(c caller, req *kmsg.FindCoordinatorRequest) verdict {
	kind, known := coordinators[req.CoordinatorType]
	if !known {
		return verdict{}
	}
	check := func(key string) error { return c.need(acl.Describe, kind.resource, key) }
	if req.Version < 4 {
		return refusingIf(check(req.CoordinatorKey), req, func(resp *kmsg.FindCoordinatorResponse, code int16, message *string) {
			resp.ErrorCode, resp.ErrorMessage, resp.NodeID, resp.Port = code, message, -1, -1
		})
	}
	refused := sift(&req.CoordinatorKeys, check, noCoordinator)
	add := func(resp *kmsg.FindCoordinatorResponse) { resp.Coordinators = append(resp.Coordinators, refused...) }
	if len(req.CoordinatorKeys) == 0 {
		return refusing(req, add)
	}
	return amending(add)
}

func joinGroupRule(c caller, req *kmsg.JoinGroupRequest) verdict {
	return refusingIf(c.need(acl.Read, acl.Group, req.Group), req, func(resp *kmsg.JoinGroupResponse, code int16, _ *string) { resp.ErrorCode = code })
}

func syncGroupRule(c caller, req *kmsg.SyncGroupRequest) verdict {
	err := c.need(acl.Read, acl.Group, req.Group)
	if namesNoProtocol(req) { // Kafka looks at that first
		err = kerr.InconsistentGroupProtocol
	}
	return refusingIf(err, req, func(resp *kmsg.SyncGroupResponse, code int16, _ *string) { resp.ErrorCode = code })
}

func heartbeatRule(c caller, req *kmsg.HeartbeatRequest) verdict {
	return refusingIf(c.need(acl.Read, acl.Group, req.Group), req, func(resp *kmsg.HeartbeatResponse, code int16, _ *string) { resp.ErrorCode = code })
}

func leaveGroupRule(c caller, req *kmsg.LeaveGroupRequest) verdict {
	return refusingIf(c.need(acl.Read, acl.Group, req.Group), req, func(resp *kmsg.LeaveGroupResponse, code int16, _ *string) { resp.ErrorCode = code })
}

// consumerGroupHeartbeatRule checks the topics that are named. Those of a regular expression are limited by sight.
func consumerGroupHeartbeatRule(c caller, req *kmsg.ConsumerGroupHeartbeatRequest) verdict {
	err := c.need(acl.Read, acl.Group, req.Group)
	for i := 0; err == nil && i < len(req.SubscribedTopicNames); i++ {
		err = c.need(acl.Describe, acl.Topic, req.SubscribedTopicNames[i])
	}
	return refusingIf(err, req, func(resp *kmsg.ConsumerGroupHeartbeatResponse, code int16, message *string) {
		resp.ErrorCode, resp.ErrorMessage = code, message
	})
}

// sight is the topics that the caller's regular expression may match.
func (c caller) sight() *group.Sight {
	if c.guard == nil {
		return nil
	}
	return &group.Sight{Revision: c.rights.revision, Sees: c.sees}
}

// consumerGroupDescribeRule refuses a group whose assignment would show a topic that the caller may not see.
func consumerGroupDescribeRule(c caller, req *kmsg.ConsumerGroupDescribeRequest) verdict {
	refuse := func(id string, err error) kmsg.ConsumerGroupDescribeResponseGroup {
		g := kmsg.NewConsumerGroupDescribeResponseGroup()
		g.Group, g.ErrorCode, g.ErrorMessage = id, errcode.Of(err), errcode.Message(err)
		return g
	}
	refused := sift(&req.Groups, func(id string) error { return c.need(acl.Describe, acl.Group, id) }, refuse)
	return amending(func(resp *kmsg.ConsumerGroupDescribeResponse) {
		for i, g := range resp.Groups {
			if err := c.needAssignedTopics(g); err != nil {
				resp.Groups[i] = refuse(g.Group, err)
			}
			c.narrow(&resp.Groups[i].AuthorizedOperations, acl.Group, g.Group)
		}
		resp.Groups = append(refused, resp.Groups...)
	})
}

func (c caller) needAssignedTopics(g kmsg.ConsumerGroupDescribeResponseGroup) error {
	for _, m := range g.Members {
		for _, t := range slices.Concat(m.Assignment.TopicPartitions, m.TargetAssignment.TopicPartitions) {
			if c.need(acl.Describe, acl.Topic, t.Topic) != nil {
				return errcode.New(kerr.TopicAuthorizationFailed, "the group has a topic that this client is not authorized to describe")
			}
		}
	}
	return nil
}

func describeGroupsRule(c caller, req *kmsg.DescribeGroupsRequest) verdict {
	refused := sift(&req.Groups, func(id string) error { return c.need(acl.Describe, acl.Group, id) }, func(id string, err error) kmsg.DescribeGroupsResponseGroup {
		g := kmsg.NewDescribeGroupsResponseGroup()
		g.Group, g.ErrorCode = id, errcode.Of(err)
		return g
	})
	return amending(func(resp *kmsg.DescribeGroupsResponse) {
		for i, g := range resp.Groups {
			c.narrow(&resp.Groups[i].AuthorizedOperations, acl.Group, g.Group)
		}
		resp.Groups = append(refused, resp.Groups...)
	})
}

func listGroupsRule(c caller, _ *kmsg.ListGroupsRequest) verdict {
	if c.may(acl.Describe, acl.Cluster, acl.ClusterName) {
		return verdict{}
	}
	return amending(func(resp *kmsg.ListGroupsResponse) {
		resp.Groups = slices.DeleteFunc(resp.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return !c.may(acl.Describe, acl.Group, g.Group) })
	})
}

func deleteGroupsRule(c caller, req *kmsg.DeleteGroupsRequest) verdict {
	req.Groups = firstOfEach(req.Groups, func(id string) string { return id })
	refused := sift(&req.Groups, func(id string) error { return c.need(acl.Delete, acl.Group, id) }, func(id string, err error) kmsg.DeleteGroupsResponseGroup {
		return kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: errcode.Of(err)}
	})
	return amending(func(resp *kmsg.DeleteGroupsResponse) { resp.Groups = append(resp.Groups, refused...) })
}

func offsetCommitRule(c caller, req *kmsg.OffsetCommitRequest) verdict {
	whole := c.need(acl.Read, acl.Group, req.Group)
	refused := sift(&req.Topics, func(t kmsg.OffsetCommitRequestTopic) error {
		if whole != nil {
			return whole
		}
		return c.needTopic(acl.Read, req.Version >= 10, t.Topic, t.TopicID)
	}, func(t kmsg.OffsetCommitRequestTopic, err error) kmsg.OffsetCommitResponseTopic {
		topic := kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: errcode.Of(err)})
		}
		return topic
	})
	add := func(resp *kmsg.OffsetCommitResponse) { resp.Topics = append(refused, resp.Topics...) }
	if whole != nil {
		return refusing(req, add)
	}
	return amending(add)
}

// offsetFetchRule refuses the topics that are named and denied, and leaves them out of a group's whole list.
func offsetFetchRule(c caller, req *kmsg.OffsetFetchRequest) verdict {
	if req.Version < 8 {
		return singleOffsetFetchRule(c, req)
	}
	groups := sift(&req.Groups, func(g kmsg.OffsetFetchRequestGroup) error { return c.need(acl.Describe, acl.Group, g.Group) },
		func(g kmsg.OffsetFetchRequestGroup, err error) kmsg.OffsetFetchResponseGroup {
			return kmsg.OffsetFetchResponseGroup{Group: g.Group, ErrorCode: errcode.Of(err)}
		})
	topics := make([][]kmsg.OffsetFetchResponseGroupTopic, len(req.Groups))
	for i := range req.Groups {
		topics[i] = sift(&req.Groups[i].Topics, func(t kmsg.OffsetFetchRequestGroupTopic) error {
			return c.needTopic(acl.Describe, req.Version >= 10, t.Topic, t.TopicID)
		}, failedOffsets)
	}
	return amending(func(resp *kmsg.OffsetFetchResponse) {
		for i := range resp.Groups {
			if g := &resp.Groups[i]; req.Groups[i].Topics == nil {
				g.Topics = slices.DeleteFunc(g.Topics, func(t kmsg.OffsetFetchResponseGroupTopic) bool { return !c.sees(t.Topic) })
			} else if g.ErrorCode == 0 {
				g.Topics = append(g.Topics, topics[i]...)
			}
		}
		resp.Groups = append(resp.Groups, groups...)
	})
}

func singleOffsetFetchRule(c caller, req *kmsg.OffsetFetchRequest) verdict {
	refuse := func(t kmsg.OffsetFetchRequestTopic, err error) kmsg.OffsetFetchResponseTopic {
		return ofSingleGroup(failedOffsets(kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions}, err))
	}
	if err := c.need(acl.Describe, acl.Group, req.Group); err != nil {
		return refusing(req, func(resp *kmsg.OffsetFetchResponse) {
			if resp.ErrorCode = errcode.Of(err); req.Version < 2 { // has no other place for the error
				resp.Topics = each(req.Topics, func(t kmsg.OffsetFetchRequestTopic) kmsg.OffsetFetchResponseTopic { return refuse(t, err) })
			}
		})
	}
	refused := sift(&req.Topics, func(t kmsg.OffsetFetchRequestTopic) error { return c.need(acl.Describe, acl.Topic, t.Topic) }, refuse)
	return amending(func(resp *kmsg.OffsetFetchResponse) {
		resp.Topics = slices.DeleteFunc(resp.Topics, func(t kmsg.OffsetFetchResponseTopic) bool { return !c.sees(t.Topic) })
		if resp.ErrorCode == 0 || req.Version < 2 {
			resp.Topics = append(resp.Topics, refused...)
		}
	})
}

func offsetDeleteRule(c caller, req *kmsg.OffsetDeleteRequest) verdict {
	if err := c.need(acl.Delete, acl.Group, req.Group); err != nil {
		return refusing(req, func(resp *kmsg.OffsetDeleteResponse) { resp.ErrorCode = errcode.Of(err) })
	}
	refused := sift(&req.Topics, func(t kmsg.OffsetDeleteRequestTopic) error { return c.need(acl.Read, acl.Topic, t.Topic) },
		func(t kmsg.OffsetDeleteRequestTopic, err error) kmsg.OffsetDeleteResponseTopic {
			topic := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: errcode.Of(err)})
			}
			return topic
		})
	return amending(func(resp *kmsg.OffsetDeleteResponse) {
		if resp.ErrorCode == 0 {
			resp.Topics = append(refused, resp.Topics...)
		}
	})
}
