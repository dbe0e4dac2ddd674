package handlers_test

import (
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/brokertest"
)

func TestFrameLimitDependsOnTheAPI(t *testing.T) {
	b := brokertest.Start(t, nil)
	heartbeat, sync := &kmsg.HeartbeatRequest{Version: 4}, &kmsg.SyncGroupRequest{Version: 4}
	for _, api := range []struct {
		req   kmsg.Request
		tags  *kmsg.Tags
		limit int
	}{{heartbeat, &heartbeat.UnknownTags, 256 << 10}, {sync, &sync.UnknownTags, 1 << 20}} {
		c := b.Dial()
		api.tags.Set(99, make([]byte, api.limit-100))
		brokertest.Call[kmsg.Response](c, api.req)
		api.tags.Set(99, make([]byte, api.limit))
		socket, err := net.Dial("tcp", b.Addr)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = socket.Write(kmsg.NewRequestFormatter().AppendRequest(nil, api.req, 1)) // it may be closed before the end
		awaitInLog(t, b.Log, "oversized frame: a "+kmsg.NameForKey(api.req.Key()))
		socket.Close()
	}
}

func TestProduceResponseNames1000BadRecords(t *testing.T) {
	_, c := brokerWithTopic(t, 1, "cleanup.policy", "compact")
	req := produceRequest("t", 0, batchOf(make([]string, 600)...))
	req.Topics[0].Partitions = slices.Repeat(req.Topics[0].Partitions, 3)
	for i, answer := range brokertest.Call[*kmsg.ProduceResponse](c, req).Topics[0].Partitions {
		if want := []int{600, 400, 0}[i]; len(answer.ErrorRecords) != want || answer.ErrorCode != kerr.InvalidRecord.Code {
			t.Errorf("batch %d has error %d and %d bad records, want %d", i, answer.ErrorCode, len(answer.ErrorRecords), want)
		}
	}
}

func TestRetriesOfARefusedProduceGetOneLineWithTheTopicsName(t *testing.T) {
	b := brokertest.Start(t, nil)
	id, c := b.CreateTopic("orders", 1, "max.message.bytes", "100"), b.Dial()
	refuse := func(records []byte, want *kerr.Error) {
		req := produceRequest("", 0, records)
		req.Version, req.Topics[0].TopicID = 13, id
		expectCode(t, produced(c, req).ErrorCode, want)
	}
	for range 50 {
		refuse(batchOf(strings.Repeat("x", 100)), kerr.MessageTooLarge)
	}
	refuse(buildBatch(batch.Builder{}, math.MaxInt64, "v"), kerr.InvalidTimestamp)
	if log := b.Log(); strings.Count(log, "refused records") != 2 || strings.Count(log, `topic \"orders\", partition 0`) != 2 || !strings.Contains(log, "earlier_unlogged=49") {
		t.Error("want one line for each error, which names the topic")
	}
}

func TestFloodOfRefusalsIsLeftOutOfTheLog(t *testing.T) {
	const requests = 3000
	b, c := brokerWithTopic(t, 1)
	began := time.Now()
	for i := range requests {
		produced(c, produceRequest([]string{"t", "missing"}[i%2], 0, nil)) // each error is another than the last
	}
	allowed := 1000 + int(2*time.Since(began).Seconds())
	if got := strings.Count(b.Log(), "refused records"); got < 1000 || got > allowed {
		t.Errorf("%d refusals gave %d lines, want from 1000 to %d", requests, got, allowed)
	}
}

func TestFetchThatThereIsNoRoomToKeepIsAnsweredAtOnce(t *testing.T) {
	b, _ := brokerWithTopic(t, 1)
	req := fetchRequest("t", 0)
	req.Topics = append(req.Topics, fetchRequest(strings.Repeat("x", 32_000), make([]int64, 1000)...).Topics...)
	req.MaxWaitMillis, req.SessionEpoch = math.MaxInt32, -1
	if answers := fetched(b.Dial(), req); len(answers) != 1001 || answers[0].ErrorCode != 0 {
		t.Errorf("got %d partitions", len(answers))
	}
}

func TestTopicsNameIsNotRepeatedForEachRefusedPartition(t *testing.T) {
	const partitions, bytesForEach = 1000, 150
	b, long := brokertest.Start(t, nil), strings.Repeat("x", 249)
	b.CreateTopic(long, 1)
	callers := []*brokertest.Conn{b.Dial(), loggedIn(t, authorizingBroker(t), "alice")}
	indexes := slices.Repeat([]int32{1}, partitions)
	moves := slices.Repeat([]kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: 1}}, partitions)
	for _, topic := range []string{long, strings.Repeat("y", 249), strings.Repeat("\x01", 249)} {
		for _, req := range []kmsg.Request{
			&kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: indexes}}},
			&kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: indexes}}},
			&kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: topic, Partitions: moves}}},
		} {
			for _, c := range callers {
				if size := len(brokertest.Call[kmsg.Response](c, req).AppendTo(nil)); size > partitions*bytesForEach {
					t.Errorf("%T for %.3q is answered in %d bytes", req, topic, size)
				}
			}
		}
	}
}
