package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/brokertest"
)

const offsetsTopic = "__consumer_offsets"

// coordinatedByBroker1 has all groups in one partition, which began on broker 1 while the others were away.
func coordinatedByBroker1(t *testing.T, config klamm.Config) *testCluster {
	t.Helper()
	config.Brokers, config.Settings = 3, map[string]string{"offsets.topic.num.partitions": "1", "min.insync.replicas": "2"}
	c := startCluster(t, config)
	c.Stop(2, 3)
	c.topicID = c.CreateTopic("t", []int32{1})
	c.awaitCoordinator(1)
	return c
}

func (c *testCluster) awaitCoordinator(id int32) {
	c.t.Helper()
	conn := c.Dial(id)
	brokertest.Await(c.t, id, func() int32 {
		return brokertest.Call[*kmsg.FindCoordinatorResponse](conn, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"}).NodeID
	})
	brokertest.Await(c.t, 0, func() int16 {
		return brokertest.Call[*kmsg.OffsetFetchResponse](conn, offsetFetchRequest(7, "g", c.topicID)).ErrorCode
	})
}

func TestGroupMovesWithItsPartitionWhichWidensAsBrokersJoin(t *testing.T) {
	c := coordinatedByBroker1(t, klamm.Config{})
	member := stableMember(t, c.Dial(1), "g", nil)
	expectCode(t, member.commit(), nil)
	c.Restart(2)
	c.AwaitLeader(offsetsTopic, 1, 1, 2)
	c.Restart(3)
	c.AwaitLeader(offsetsTopic, 1, 1, 2, 3)
	member.conn = c.Dial(2)
	expectCode(t, member.heartbeat(), kerr.NotCoordinator)

	c.Crash(1)
	c.awaitCoordinator(2)
	expectCode(t, member.heartbeat(), nil)
	expectOffsets(t, member.conn, offsetFetchRequest(8, "g", c.topicID, 0), `0 42/7 "méta" 0`)
	c.Stop(3)
	expectCode(t, member.commit(), kerr.CoordinatorNotAvailable)
}

func TestCommitIsAcknowledgedAndVisibleOnlyOnceItIsReplicated(t *testing.T) {
	gate := brokertest.NewGate(t)
	c := coordinatedByBroker1(t, klamm.Config{BrokerSettings: gate.BrokerSettings()})
	c.Restart(2, 3)
	c.AwaitLeader(offsetsTopic, 1, 1, 2, 3)
	size := func() int64 {
		resp := brokertest.Call[*kmsg.DescribeLogDirsResponse](c.Dial(1), &kmsg.DescribeLogDirsRequest{
			Version: 4, Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: offsetsTopic, Partitions: []int32{0}}},
		})
		return resp.Dirs[0].Topics[0].Partitions[0].Size
	}
	gate.Shut()
	committer := c.Dial(1)
	committer.Send(offsetCommitRequest(9, "g", c.topicID, 0))
	brokertest.Await(t, true, func() bool { return size() > 0 })
	expectOffsets(t, c.Dial(1), offsetFetchRequest(8, "g", c.topicID, 0), `0 -1/-1 "" 0`)
	gate.Open()
	expectCode(t, committer.Receive().(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode, nil)
	c.Crash(1)
	c.awaitCoordinator(2)
	expectOffsets(t, c.Dial(2), offsetFetchRequest(8, "g", c.topicID, 0), `0 42/7 "méta" 0`)
}
