package handlers_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/brokertest"
)

func TestStoppingBrokerHasHandedOverWhenItIsGone(t *testing.T) {
	c := threeReplicas(t, klamm.Config{})
	c.write(1, "a")
	c.Stop(1)
	c.write(2, "b")
	c.Restart(1)
	c.AwaitLeader("t", 2, 1, 2, 3)
	expectCode(t, c.elect(preferred), nil)
	c.write(1, "c")
	expectCode(t, c.elect(preferred), kerr.ElectionNotNeeded)
	c.awaitValues(1, 0, "a", "b", "c")
}

func TestLeadershipReturnsToThePreferredReplicaByItself(t *testing.T) {
	c := threeReplicas(t, klamm.Config{Settings: map[string]string{"leader.imbalance.check.interval.seconds": "1"}})
	c.Crash(1)
	c.AwaitLeader("t", 2, 2, 3)
	c.Restart(1)
	c.AwaitLeader("t", 1, 1, 2, 3)
}

func TestCrashedLeaderDropsWhatItAloneHad(t *testing.T) {
	gate := brokertest.NewGate(t)
	c := threeReplicas(t, klamm.Config{BrokerSettings: gate.BrokerSettings()})
	c.write(1, "a")
	gate.Shut()
	req := produceRequest("t", 0, batchOf("unacknowledged"))
	req.TimeoutMillis = 1
	expectCode(t, produced(c.Dial(1), req).ErrorCode, kerr.RequestTimedOut)
	c.awaitValues(1, 0, "a")
	c.Crash(1)
	c.AwaitLeader("t", 2, 2, 3)
	gate.Open()
	c.write(2, "b")
	c.Restart(1)
	c.AwaitLeader("t", 2, 1, 2, 3)
	c.awaitStored(1, "a", "b")
}

func TestLaggingFollowersLeaveTheISRAndComeBack(t *testing.T) {
	gate := brokertest.NewGate(t)
	c := threeReplicas(t, klamm.Config{
		BrokerSettings: gate.BrokerSettings(), Settings: map[string]string{"replica.lag.time.max.ms": "400", "replica.fetch.wait.max.ms": "50"},
	})
	gate.Shut()
	brokertest.Await(t, kerr.NotEnoughReplicas.Code, func() int16 { return produced(c.Dial(1), produceRequest("t", 0, batchOf("a"))).ErrorCode })
	gate.Open()
	c.AwaitLeader("t", 1, 1, 2, 3)
}

func TestAcknowledgedRecordsOutlastACrashOfEveryBroker(t *testing.T) {
	c := threeReplicas(t, klamm.Config{})
	c.write(1, "a")
	c.Crash(3)
	c.AwaitLeader("t", 1, 1, 2)
	c.write(1, "b")
	c.Crash(1, 2)
	c.cutTail(1)
	c.Restart(3, 1)
	c.AwaitLeader("t", -1)
	if p := c.Partitions(3, "t")[0]; sortedIDs(p.EligibleLeaderReplicas) != "[2]" || sortedIDs(p.LastKnownELR) != "[1]" {
		t.Errorf("got %+v", p)
	}
	c.Restart(2)
	c.AwaitLeader("t", 2, 1, 2, 3)
	c.awaitValues(2, 0, "a", "b")
}

func TestLongerLogLeadsWhenEveryReplicaMayHaveLostItsTail(t *testing.T) {
	c := startCluster(t, klamm.Config{Brokers: 2})
	c.CreateTopic("t", []int32{1, 2}, "min.insync.replicas", "2")
	c.write(1, "a", "b")
	c.Crash(2, 1)
	c.cutTail(1)
	c.Restart(1)
	c.AwaitLeader("t", -1)
	c.Restart(2)
	c.AwaitLeader("t", 2, 1, 2)
	c.awaitValues(1, 0, "a", "b")
}

func TestConsumerIsToldOfAnUncleanElectionsTruncation(t *testing.T) {
	for name, allow := range map[string]func(*testCluster){
		"by request": func(c *testCluster) { expectCode(c.t, c.elect(unclean), nil) },
		"by setting": func(c *testCluster) { topicT.mustAlter(c.t, c.DialAny(), "unclean.leader.election.enable=true") },
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, klamm.Config{Brokers: 3})
			c.CreateTopic("t", []int32{1, 2, 3})
			c.Stop(2)
			c.write(1, "a")
			c.Stop(3)
			c.write(1, "lost")
			lost := consumeOne(t, c.Addr(1), kgo.NewOffset().At(1)).Records()[0]
			c.Stop(1)
			c.Restart(2, 3)
			c.AwaitLeader("t", -1)
			allow(c)
			c.AwaitLeader("t", 3, 2, 3)
			c.write(3, "b", "c")

			err := consumeOne(t, c.Addr(3), kgo.NewOffset().At(lost.Offset+1).WithEpoch(lost.LeaderEpoch)).Err()
			if loss, ok := errors.AsType[*kgo.ErrDataLoss](err); !ok || loss.ResetTo != 1 {
				t.Errorf("the consumer got %v", err)
			}
			c.Restart(1)
			c.awaitStored(1, "a", "b", "c")
		})
	}
}

func consumeOne(t *testing.T, addr string, from kgo.Offset) kgo.Fetches {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"t": {0: from}}))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	return client.PollRecords(t.Context(), 1)
}

func TestRetriesAreStoredOnceAcrossAFailover(t *testing.T) {
	c := threeReplicas(t, klamm.Config{}, "segment.ms", "1")
	producer := initProducer(t, c.Dial(1))
	sendFive := func(leader int32) {
		t.Helper()
		for i := range int32(5) {
			if offset := mustProduce(t, c.Dial(leader), "t", 0, sequenced(producer, i, fmt.Sprint(i))); offset != int64(i) {
				t.Fatalf("broker %d put batch %d at offset %d", leader, i, offset)
			}
		}
	}
	sendFive(1)
	c.Crash(1, 2)
	c.AwaitLeader("t", 3, 3)
	c.Restart(2)
	c.AwaitLeader("t", 3, 2, 3)
	sendFive(3)
	expectCode(t, c.elect(preferred), kerr.PreferredLeaderNotAvailable)
	c.Restart(3)
	c.AwaitLeader("t", 2, 2, 3)
	sendFive(2)
	c.awaitValues(2, 0, "0", "1", "2", "3", "4")
	if other := initProducer(t, c.Dial(2)); other == producer {
		t.Errorf("two producers have id %d", other)
	}
}

func TestWrongBrokerNamesTheLeader(t *testing.T) {
	c := threeReplicas(t, klamm.Config{})
	c.Stop(1)
	want := fmt.Sprint("2 in epoch 1, which is 2 at ", c.Addr(2))
	hint := func(id, epoch int32, brokers []kmsg.FetchResponseBroker) (text string) {
		for _, b := range brokers {
			text += fmt.Sprintf("%d in epoch %d, which is %d at %s:%d", id, epoch, b.NodeID, b.Host, b.Port)
		}
		return text
	}
	for _, version := range []int16{10, 13} {
		req := produceRequest("t", 0, batchOf("a"))
		req.Version, req.Topics[0].TopicID = version, c.topicID
		resp := brokertest.Call[*kmsg.ProduceResponse](c.Dial(3), req)
		p := resp.Topics[0].Partitions[0]
		expectCode(t, p.ErrorCode, kerr.NotLeaderForPartition)
		if got := hint(p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch, []kmsg.FetchResponseBroker{kmsg.FetchResponseBroker(resp.Brokers[0])}); got != want {
			t.Errorf("Produce v%d names %s", version, got)
		}
	}
	req := fetchRequest("t", 0)
	req.Version, req.Topics[0].TopicID, req.Topics[0].Partitions[0].CurrentLeaderEpoch = 16, c.topicID, 0
	resp := brokertest.Call[*kmsg.FetchResponse](c.Dial(3), req)
	p := partitionsIn(resp)[0]
	expectCode(t, p.ErrorCode, kerr.FencedLeaderEpoch)
	if got := hint(p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch, resp.Brokers); got != want {
		t.Errorf("Fetch names %s", got)
	}
}

func TestConsumerIsSentToAFollowerInItsRack(t *testing.T) {
	c := threeReplicas(t, klamm.Config{
		Settings: map[string]string{
			"replica.selector.class":    "org.apache.kafka.common.replica.RackAwareReplicaSelector",
			"replica.fetch.wait.max.ms": "600000", "replica.lag.time.max.ms": "600000",
		},
		BrokerSettings: map[int]map[string]string{1: {"broker.rack": "a"}, 2: {"broker.rack": "a"}, 3: {"broker.rack": "b"}},
	})
	c.write(1, "a")
	from := func(rack string) kmsg.FetchResponseTopicPartition {
		req := fetchRequest("t", 0)
		req.Rack, req.MaxWaitMillis = rack, 600_000
		return fetched(c.Dial(1), req)[0]
	}
	expectValues(t, from("a"), "a")
	expectValues(t, from("elsewhere"), "a")
	if p := from("b"); p.PreferredReadReplica != 3 || len(p.RecordBatches) > 0 {
		t.Fatalf("got %+v", p)
	}
	c.awaitValues(3, 0, "a") // the watermark has not waited for the follower's fetch to end
	old := fetchRequest("t", 0)
	old.Version = 10
	expectCode(t, fetched(c.Dial(3), old)[0].ErrorCode, kerr.NotLeaderForPartition)
	c.Stop(3)
	expectValues(t, from("b"), "a")
}

func TestFollowersKeepSessionsWhenConsumersHaveTakenEverySlot(t *testing.T) {
	c := threeReplicas(t, klamm.Config{Settings: map[string]string{"max.incremental.fetch.session.cache.slots": "1"}})
	c.Stop(3)
	first, second := &session{c: c.Dial(1)}, &session{c: c.Dial(1)}
	first.fetch(fetchRequest("t", 0))
	if second.fetch(fetchRequest("t", 0)); first.id == 0 || second.id != 0 {
		t.Fatalf("the consumers have sessions %d and %d", first.id, second.id)
	}
	c.Restart(3)
	c.AwaitLeader("t", 1, 1, 2, 3)
	c.write(1, "a")
	expectValues(t, first.fetch(fetchRequest("t"))[0], "a")
}

func TestNewTopicDoesNotWaitForAFetchThatTheLeaderHolds(t *testing.T) {
	c := threeReplicas(t, klamm.Config{Settings: map[string]string{"replica.fetch.wait.max.ms": "600000", "replica.lag.time.max.ms": "600000"}})
	c.write(1, "a")
	for i := range 5 {
		c.CreateTopic(fmt.Sprint("next", i), []int32{1, 2, 3})
		mustProduce(t, c.Dial(1), fmt.Sprint("next", i), 0, batchOf("a"))
	}
}
