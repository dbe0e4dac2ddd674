package handlers_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
)

type askedTopic = kmsg.CreateTopicsRequestTopic

func createdTopics(c *brokertest.Conn, validateOnly bool, topics ...askedTopic) []kmsg.CreateTopicsResponseTopic {
	return brokertest.Call[*kmsg.CreateTopicsResponse](c, &kmsg.CreateTopicsRequest{Version: 7, Topics: topics, ValidateOnly: validateOnly}).Topics
}

func TestBadTopicIsRefusedWithItsReason(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	sized := func(name string, partitions int32, replicas int16) askedTopic {
		return askedTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	}
	configured := func(name string, value *string) askedTopic {
		topic := sized("new", 1, 1)
		topic.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: name, Value: value}}
		return topic
	}
	assigned := func(partition int32, replicas ...int32) askedTopic {
		topic := sized("new", -1, -1)
		topic.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Partition: partition, Replicas: replicas}}
		return topic
	}
	for want, topics := range map[*kerr.Error][]askedTopic{
		kerr.TopicAlreadyExists:       {sized("t", 1, 1)},
		kerr.InvalidTopicException:    {sized("", 1, 1), sized("..", 1, 1), sized("a/b", 1, 1), sized(strings.Repeat("a", 250), 1, 1)},
		kerr.InvalidPartitions:        {sized("new", 0, 1), sized("new", -2, 1)},
		kerr.InvalidReplicationFactor: {sized("new", 1, 0), sized("new", 1, 3)},
		kerr.PolicyViolation:          {sized("new", 1<<31-1, 1)},
		kerr.InvalidConfig:            {configured("colour", new("red")), configured("segment.bytes", new("1")), configured("segment.ms", nil)},
		kerr.InvalidReplicaAssignment: {assigned(0, 2), assigned(0, 1, 1), assigned(1, 1), assigned(0)},
	} {
		for _, topic := range topics {
			for _, validateOnly := range []bool{true, false} {
				if got := createdTopics(c, validateOnly, topic)[0]; got.ErrorCode != want.Code || got.ErrorMessage == nil {
					t.Errorf("%+v: got %v, want %v", topic, kerr.ErrorForCode(got.ErrorCode), want)
				}
			}
		}
	}
	expectCode(t, createdTopics(c, false, sized("new", 1, 1), sized("new", 2, 1))[0].ErrorCode, kerr.InvalidRequest)
	expectCode(t, createdTopics(c, true, sized("new", 1, 1))[0].ErrorCode, nil)
	if topics := describedTopics(c, 13, false); len(topics) != 1 {
		t.Errorf("there are %d topics", len(topics))
	}
}

func TestLargeTopicServesAsSoonAsItIsCreated(t *testing.T) {
	b, c := brokerWithTopic(t, 5000)
	mustProduce(t, c, "t", 4999, batchOf("last"))
	b.Restart()
	expectValues(t, fetched(b.Dial(), fetchRequest("t", make([]int64, 5000)...))[4999], "last")
	if folders, _ := filepath.Glob(filepath.Join(b.Dir, "t-*")); len(folders) != 1 {
		t.Errorf("%d partitions have a folder", len(folders))
	}
}

func TestRecreatedTopicStartsEmptyUnderANewID(t *testing.T) {
	b := brokertest.Start(t, nil)
	first, c := b.CreateTopic("t", 1), b.Dial()
	mustProduce(t, c, "t", 0, batchOf("old"))
	byID := &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: first}}}
	expectCode(t, brokertest.Call[*kmsg.DeleteTopicsResponse](c, byID).Topics[0].ErrorCode, nil)
	expectCode(t, brokertest.Call[*kmsg.DeleteTopicsResponse](c, byID).Topics[0].ErrorCode, kerr.UnknownTopicID)
	if _, err := os.Stat(filepath.Join(b.Dir, "t-0")); !os.IsNotExist(err) {
		t.Errorf("the folder is still there (%v)", err)
	}
	if b.CreateTopic("t", 1) == first {
		t.Error("the id was used again")
	}
	mustProduce(t, c, "t", 0, batchOf("new"))
	b.Restart()
	expectValues(t, fetched(b.Dial(), fetchRequest("t", 0))[0], "new")
}

func TestDeletionCanBeSwitchedOff(t *testing.T) {
	b := brokertest.Start(t, map[string]string{"delete.topic.enable": "false"})
	b.CreateTopic("t", 1)
	resp := brokertest.Call[*kmsg.DeleteTopicsResponse](b.Dial(), &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"t"}})
	expectCode(t, resp.Topics[0].ErrorCode, kerr.TopicDeletionDisabled)
}
