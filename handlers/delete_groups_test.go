package handlers_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
)

// expectGroupsDeleted takes each outcome as "group code".
func expectGroupsDeleted(t *testing.T, c *brokertest.Conn, version int16, groups []string, want ...string) {
	t.Helper()
	var got []string
	for _, g := range brokertest.Call[*kmsg.DeleteGroupsResponse](c, &kmsg.DeleteGroupsRequest{Version: version, Groups: groups}).Groups {
		got = append(got, fmt.Sprint(g.Group, " ", g.ErrorCode))
	}
	if !slices.Equal(got, want) {
		t.Errorf("v%d answered %q, want %q", version, got, want)
	}
}

// groupStates lists every group as "group state".
func groupStates(t *testing.T, c *brokertest.Conn) (states []string) {
	t.Helper()
	resp := brokertest.Call[*kmsg.ListGroupsResponse](c, &kmsg.ListGroupsRequest{Version: 5})
	expectCode(t, resp.ErrorCode, nil)
	for _, g := range resp.Groups {
		states = append(states, g.Group+" "+g.GroupState)
	}
	return states
}

func TestGroupsDeletedAtEveryVersionStayDeletedAfterARestart(t *testing.T) {
	b, c, id := groupBroker(t, nil)
	stableMember(t, c, "busy", nil)
	for version := range int16(4) {
		commitCodes(c, offsetCommitRequest(9, "g", id, 0, 1))
		commitCodes(c, offsetCommitRequest(9, "", id, 0))
		expectGroupsDeleted(t, c, version, []string{"g", "busy", "absent", "g", ""}, "g 0", "busy 68", "absent 69", " 0")
	}
	b.Restart()
	c = b.Dial()
	expectOffsets(t, c, offsetFetchRequest(9, "g", id))
	if got := groupStates(t, c); !slices.Equal(got, []string{"busy Stable"}) {
		t.Errorf("the groups are %q", got)
	}
}

func offsetDeleteTopic(name string, partitions ...int32) kmsg.OffsetDeleteRequestTopic {
	topic := kmsg.OffsetDeleteRequestTopic{Topic: name}
	for _, p := range partitions {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: p})
	}
	return topic
}

// offsetsDeleted returns the group's error code, and each partition's as "topic-partition code".
func offsetsDeleted(c *brokertest.Conn, group string, topics ...kmsg.OffsetDeleteRequestTopic) (code int16, outcomes []string) {
	resp := brokertest.Call[*kmsg.OffsetDeleteResponse](c, &kmsg.OffsetDeleteRequest{Group: group, Topics: topics})
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			outcomes = append(outcomes, fmt.Sprintf("%s-%d %d", topic.Topic, p.Partition, p.ErrorCode))
		}
	}
	return resp.ErrorCode, outcomes
}

func TestDeletedOffsetsStayDeletedAfterARestartAndTheOthersStay(t *testing.T) {
	b, c, id := groupBroker(t, nil)
	commitCodes(c, offsetCommitRequest(9, "g", id, 0, 1))
	code, got := offsetsDeleted(c, "g", offsetDeleteTopic("t", 0, 9, 2), offsetDeleteTopic("absent", 0))
	if want := []string{"t-9 3", "t-0 0", "t-2 0", "absent-0 3"}; code != 0 || !slices.Equal(got, want) {
		t.Errorf("answered %d and %q, want %q", code, got, want)
	}
	b.Restart()
	expectOffsets(t, b.Dial(), offsetFetchRequest(9, "g", id), `1 42/7 "méta" 0`)
}

func TestOffsetDeleteRefusesAWholeGroupWithoutListingTopics(t *testing.T) {
	_, c, _ := groupBroker(t, nil)
	worker := (&groupMember{group: "workers"}).joinRequest(3)
	worker.ProtocolType = "connect"
	expectCode(t, brokertest.Call[*kmsg.JoinGroupResponse](c, worker).ErrorCode, nil)
	for group, want := range map[string]*kerr.Error{"": kerr.InvalidGroupID, "absent": kerr.GroupIDNotFound, "workers": kerr.NonEmptyGroup} {
		if code, outcomes := offsetsDeleted(c, group, offsetDeleteTopic("t", 0, 9)); code != want.Code || outcomes != nil {
			t.Errorf("group %q: answered %d and %q, want %v alone", group, code, outcomes, want)
		}
	}
}
