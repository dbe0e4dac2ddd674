package handlers

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOnlyWideRequestsOfClientsTakeTurns(t *testing.T) {
	produce := func(partitions int) bool {
		return wideProduce(&kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{Partitions: make([]kmsg.ProduceRequestTopicPartition, partitions)}}})
	}
	if produce(1999) || !produce(2001) {
		t.Error("want turns for a Produce to more than 2,000 partitions, and for no other")
	}
	fetch := func(replica int32, partitions int) bool {
		return wideFetch(&kmsg.FetchRequest{ReplicaID: replica, Topics: []kmsg.FetchRequestTopic{{Partitions: make([]kmsg.FetchRequestTopicPartition, partitions)}}})
	}
	offsets := func(topics ...kmsg.OffsetFetchRequestGroupTopic) bool {
		return wideOffsetFetch(&kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{{Topics: topics}}})
	}
	if fetch(-1, 2000) || !fetch(-1, 2001) || fetch(1, 2001) {
		t.Error("want turns for a consumer's Fetch of more than 2,000 partitions, and for no other")
	}
	if !offsets() || offsets(kmsg.OffsetFetchRequestGroupTopic{Partitions: make([]int32, 2000)}) || !offsets(kmsg.OffsetFetchRequestGroupTopic{Partitions: make([]int32, 2001)}) {
		t.Error("want turns for an OffsetFetch of all partitions or more than 2,000, and for no other")
	}
}
