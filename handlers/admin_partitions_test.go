package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
	"github.com/klamm/klamm/internal/metadata"
)

func deleteRecordsBefore(t *testing.T, c *brokertest.Conn, offset int64) {
	t.Helper()
	req := &kmsg.DeleteRecordsRequest{Version: 2, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}},
	}}
	expectCode(t, brokertest.Call[*kmsg.DeleteRecordsResponse](c, req).Topics[0].Partitions[0].ErrorCode, nil)
}

func expectFirstOffset(t *testing.T, c *brokertest.Conn, want int64) {
	t.Helper()
	if got := listedOffsets(c, 11, -2)[0]; got.ErrorCode != 0 || got.Offset != want {
		t.Fatalf("the earliest offset is %+v, want %d", got, want)
	}
	expectCode(t, fetched(c, fetchRequest("t", want-1))[0].ErrorCode, kerr.OffsetOutOfRange)
}

func TestDeletedRecordsStayDeletedAfterARestart(t *testing.T) {
	b, c := brokerWithTopic(t, 1)
	mustProduce(t, c, "t", 0, batchOf("a", "b"))
	mustProduce(t, c, "t", 0, batchOf("c", "d"))
	deleteRecordsBefore(t, c, 3)
	expectFirstOffset(t, c, 3)
	b.Restart()
	c = b.Dial()
	expectFirstOffset(t, c, 3)
	expectValues(t, fetched(c, fetchRequest("t", 3))[0], "c", "d") // a batch comes whole

	deleteRecordsBefore(t, c, -1)
	b.Restart()
	c = b.Dial()
	expectFirstOffset(t, c, 4)
	mustProduce(t, c, "t", 0, batchOf("e"))
	expectValues(t, fetched(c, fetchRequest("t", 4))[0], "e")
}

func growTo(c *brokertest.Conn, count int32, validateOnly bool) (code int16) {
	req := &kmsg.CreatePartitionsRequest{Version: 3, ValidateOnly: validateOnly, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: count}}}
	return brokertest.Call[*kmsg.CreatePartitionsResponse](c, req).Topics[0].ErrorCode
}

func expectPartitionCount(t *testing.T, c *brokertest.Conn, want int32) {
	t.Helper()
	if got := len(describedTopics(c, 13, false, "t")[0].Partitions); got != int(want) {
		t.Fatalf("the topic has %d partitions, want %d", got, want)
	}
}

func TestAddedPartitionsServeAtOnceWithTheTopicsSettingsAndAreKept(t *testing.T) {
	for _, count := range []int32{2, 5000} { // the second takes several commits
		b, c := brokerWithTopic(t, 1, "max.message.bytes", "80")
		mustProduce(t, c, "t", 0, batchOf("old"))
		expectCode(t, growTo(c, count, false), nil)
		mustProduce(t, c, "t", count-1, batchOf("new"))
		expectCode(t, produced(c, produceRequest("t", count-1, batchOf("more", "than", "fits"))).ErrorCode, kerr.MessageTooLarge)

		b.Restart()
		c = b.Dial()
		expectPartitionCount(t, c, count)
		partitions := fetched(c, fetchRequest("t", make([]int64, count)...))
		expectValues(t, partitions[0], "old")
		expectValues(t, partitions[count-1], "new")
	}
}

func TestRefusedOrValidatedGrowthAddsNothing(t *testing.T) {
	_, c := brokerWithTopic(t, 2)
	expectCode(t, growTo(c, 3, true), nil)
	expectCode(t, growTo(c, 2, false), kerr.InvalidPartitions)
	expectCode(t, growTo(c, 10_003, false), kerr.PolicyViolation)
	expectCode(t, growTo(c, 1<<31-1, false), kerr.PolicyViolation)
	expectPartitionCount(t, c, 2)
}

func TestInternalTopicsNeitherGrowNorTakeAClientsRecords(t *testing.T) {
	b := brokertest.Start(t, nil)
	c := b.Dial()
	for _, topic := range []string{metadata.OffsetsTopic, metadata.TransactionsTopic} {
		b.CreateTopic(topic, 1)
		req := &kmsg.CreatePartitionsRequest{Version: 3, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: 2}}}
		expectCode(t, brokertest.Call[*kmsg.CreatePartitionsResponse](c, req).Topics[0].ErrorCode, kerr.InvalidRequest)
		expectCode(t, produced(c, produceRequest(topic, 0, batchOf("v"))).ErrorCode, kerr.InvalidTopicException)
	}
}
