package handlers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
)

// offsetCommitRequest commits offset 42 of leader epoch 7 in partitions of topic "t", from outside the group.
func offsetCommitRequest(version int16, group string, topicID [16]byte, partitions ...int32) *kmsg.OffsetCommitRequest {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Version, req.Group = version, group
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: "t", TopicID: topicID}}
	for _, partition := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{
			Partition: partition, Offset: 42, LeaderEpoch: 7, Timestamp: -1, Metadata: new("méta"),
		})
	}
	return req
}

func commitCodes(c *brokertest.Conn, req *kmsg.OffsetCommitRequest) (codes []int16) {
	for _, t := range brokertest.Call[*kmsg.OffsetCommitResponse](c, req).Topics {
		for _, p := range t.Partitions {
			codes = append(codes, p.ErrorCode)
		}
	}
	return codes
}

// offsetFetchRequest asks for partitions of topic "t" or, without any, for all of the group's offsets.
func offsetFetchRequest(version int16, group string, topicID [16]byte, partitions ...int32) *kmsg.OffsetFetchRequest {
	req := &kmsg.OffsetFetchRequest{Version: version, Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group}}}
	if partitions != nil {
		req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: partitions}}
		req.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", TopicID: topicID, Partitions: partitions}}
	}
	return req
}

// expectOffsets takes each partition as `partition offset/epoch "metadata" error`.
func expectOffsets(t *testing.T, c *brokertest.Conn, req *kmsg.OffsetFetchRequest, want ...string) {
	t.Helper()
	var got []string
	add := func(p kmsg.OffsetFetchResponseTopicPartition) {
		got = append(got, fmt.Sprintf("%d %d/%d %q %d", p.Partition, p.Offset, p.LeaderEpoch, *p.Metadata, p.ErrorCode))
	}
	resp := brokertest.Call[*kmsg.OffsetFetchResponse](c, req)
	expectCode(t, resp.ErrorCode, nil)
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			add(p)
		}
	}
	for _, g := range resp.Groups {
		expectCode(t, g.ErrorCode, nil)
		for _, topic := range g.Topics {
			for _, p := range topic.Partitions {
				add(kmsg.OffsetFetchResponseTopicPartition(p))
			}
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("v%d fetched %q, want %q", req.Version, got, want)
	}
}

func TestOffsetsCommittedAtEveryVersionSurviveARestart(t *testing.T) {
	b, c, id := groupBroker(t, nil)
	for version := int16(1); version <= 10; version++ {
		expectCode(t, commitCodes(c, offsetCommitRequest(version, fmt.Sprint("g", version), id, 1))[0], nil)
	}
	b.Restart()
	c = b.Dial()
	for version := int16(1); version <= 10; version++ {
		want := `1 42/-1 "méta" 0`
		if version >= 6 {
			want = `1 42/7 "méta" 0`
		}
		expectOffsets(t, c, offsetFetchRequest(version, fmt.Sprint("g", version), id, 1), want)
	}
}

func TestNullTopicsFetchEveryOffsetAndEmptyTopicsNone(t *testing.T) {
	_, c, id := groupBroker(t, nil)
	commitCodes(c, offsetCommitRequest(9, "g", id, 2, 0))
	for version := int16(5); version <= 10; version++ {
		req := offsetFetchRequest(version, "g", id)
		expectOffsets(t, c, req, `0 42/7 "méta" 0`, `2 42/7 "méta" 0`)
		req.Topics, req.Groups[0].Topics = []kmsg.OffsetFetchRequestTopic{}, []kmsg.OffsetFetchRequestGroupTopic{}
		expectOffsets(t, c, req)
	}

	batched := offsetFetchRequest(10, "absent", id, 2)
	batched.Groups = append(batched.Groups, kmsg.OffsetFetchRequestGroup{Group: "g"})
	expectOffsets(t, c, batched, `2 -1/-1 "" 0`, `0 42/7 "méta" 0`, `2 42/7 "méta" 0`)
	if got := brokertest.Call[*kmsg.OffsetFetchResponse](c, batched).Groups[1].Topics[0].TopicID; got != id {
		t.Errorf("topic id %x, want %x", got, id)
	}
}

func TestMissingOffsetIsMinusOneAndMetadataIsNeverNull(t *testing.T) {
	_, c, id := groupBroker(t, nil)
	req := offsetCommitRequest(9, "g", id, 0)
	req.Topics[0].Partitions[0].Metadata = nil
	commitCodes(c, req)
	expectOffsets(t, c, offsetFetchRequest(7, "g", id, 0, 1, 99), `0 42/7 "" 0`, `1 -1/-1 "" 0`, `99 -1/-1 "" 0`)
	expectOffsets(t, c, offsetFetchRequest(7, "absent", id, 0), `0 -1/-1 "" 0`)
}

func TestOutsiderCommitsOnlyToAGroupWithoutMembers(t *testing.T) {
	_, c, id := groupBroker(t, nil)
	for version, want := range map[int16]*kerr.Error{8: kerr.IllegalGeneration, 9: kerr.GroupIDNotFound} {
		req := offsetCommitRequest(version, "g", id, 0)
		req.Generation = 1
		expectCode(t, commitCodes(c, req)[0], want)
	}
	expectCode(t, commitCodes(c, offsetCommitRequest(9, "g", id, 0))[0], nil)
	if state := describedGroup(c, 6).State; state != "Empty" {
		t.Errorf("the commit made a group that is %q", state)
	}
	stableMember(t, c, "g", nil)
	expectCode(t, commitCodes(c, offsetCommitRequest(9, "g", id, 0))[0], kerr.UnknownMemberID)
}

func TestCommitRefusesUnknownPartitionsAndLargeMetadataAndStoresTheRest(t *testing.T) {
	_, c, id := groupBroker(t, nil)
	req := offsetCommitRequest(9, "g", id, 0, 1, 3)
	req.Topics[0].Partitions[0].Metadata = new(strings.Repeat("x", 4097))
	req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: "absent", Partitions: req.Topics[0].Partitions[1:2]})
	unknown := kerr.UnknownTopicOrPartition.Code
	if got, want := commitCodes(c, req), []int16{unknown, kerr.OffsetMetadataTooLarge.Code, 0, unknown}; !slices.Equal(got, want) {
		t.Errorf("got codes %v, want %v", got, want)
	}
	expectOffsets(t, c, offsetFetchRequest(9, "g", id), `1 42/7 "méta" 0`)
}

func TestOffsetFetchV1RepeatsAGroupsErrorOnEveryPartition(t *testing.T) {
	c := brokertest.Start(t, nil).Dial() // coordinates nothing before the first FindCoordinator
	expectOffsets(t, c, offsetFetchRequest(1, "g", [16]byte{}, 0, 1), `0 -1/-1 "" 16`, `1 -1/-1 "" 16`)
	if resp := brokertest.Call[*kmsg.OffsetFetchResponse](c, offsetFetchRequest(2, "g", [16]byte{}, 0)); resp.ErrorCode != kerr.NotCoordinator.Code || len(resp.Topics) > 0 {
		t.Errorf("v2: %+v", resp)
	}
}

func TestRecreatedTopicStartsWithoutOffsets(t *testing.T) {
	b, c, oldID := groupBroker(t, nil)
	commitCodes(c, offsetCommitRequest(10, "g", oldID, 0))
	deleted := brokertest.Call[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"t"}, TimeoutMillis: 60_000})
	expectCode(t, deleted.Topics[0].ErrorCode, nil)
	newID := b.CreateTopic("t", 3)
	expectOffsets(t, c, offsetFetchRequest(9, "g", newID, 0), `0 -1/-1 "" 0`)

	b.Restart()
	c = b.Dial()
	expectOffsets(t, c, offsetFetchRequest(10, "g", newID))
	expectOffsets(t, c, offsetFetchRequest(10, "g", oldID, 0), `0 -1/-1 "" 100`)
	expectCode(t, commitCodes(c, offsetCommitRequest(10, "g", oldID, 0))[0], kerr.UnknownTopicID)
}

func TestGroupsWorkWhenEveryWriteWaitsForTheDisk(t *testing.T) {
	_, c, id := groupBroker(t, map[string]string{"log.flush.interval.messages": "1"})
	expectCode(t, stableMember(t, c, "g", nil).commit(), nil)
	expectOffsets(t, c, offsetFetchRequest(9, "g", id), `0 42/7 "méta" 0`)
}

func TestRepeatingAPartitionCannotInflateTheResponse(t *testing.T) {
	_, c, id := groupBroker(t, nil)
	req := offsetCommitRequest(9, "g", id, 0)
	req.Topics[0].Partitions[0].Metadata = new(strings.Repeat("x", 4096))
	commitCodes(c, req)
	resp := brokertest.Call[*kmsg.OffsetFetchResponse](c, offsetFetchRequest(7, "g", id, make([]int32, 20_000)...))
	expectCode(t, resp.ErrorCode, kerr.PolicyViolation)
}
