package handlers_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/brokertest"
)

func TestEveryLeaderOfANewTopicTakesRecordsAtOnce(t *testing.T) {
	c := startCluster(t, klamm.Config{Brokers: 3})
	conns := map[int32]*brokertest.Conn{1: c.Dial(1), 2: c.Dial(2), 3: c.Dial(3)}
	for asked, conn := range conns {
		name := fmt.Sprint("through-", asked)
		create := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 30_000, Topics: []askedTopic{{Topic: name, NumPartitions: 3, ReplicationFactor: 3}}}
		expectCode(t, brokertest.Call[*kmsg.CreateTopicsResponse](conn, create).Topics[0].ErrorCode, nil)
		for _, other := range conns {
			if topic := describedTopics(other, 13, false, name)[0]; topic.ErrorCode != 0 || len(topic.Partitions) != 3 {
				t.Fatalf("described as %+v", topic)
			}
		}
		for _, p := range describedTopics(conn, 13, false, name)[0].Partitions {
			mustProduce(t, conns[p.Leader], name, p.Partition, batchOf("v"))
		}
	}
}

func TestControllerIsAListedBrokerAlsoWhileItChanges(t *testing.T) {
	c := startCluster(t, klamm.Config{Brokers: 3})
	controllerAt := func(conn *brokertest.Conn) int32 {
		resp := brokertest.Call[*kmsg.MetadataResponse](conn, &kmsg.MetadataRequest{Version: 13})
		if !slices.ContainsFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == resp.ControllerID }) {
			t.Fatalf("the controller is %d, and the brokers are %+v", resp.ControllerID, resp.Brokers)
		}
		return resp.ControllerID
	}
	for _, end := range []func(...int32){c.Crash, c.Stop} {
		old := controllerAt(c.DialAny())
		other := c.Dial(old%3 + 1)
		end(old)
		brokertest.Await(t, true, func() bool { return controllerAt(other) != old })
		c.Restart(old)
		controllerAt(c.Dial(old))
	}
}

// The Java consumer throws on LEADER_NOT_AVAILABLE, and OFFSET_OUT_OF_RANGE would move it.
func TestFetchFromAPartitionWithoutALeaderOnlySendsTheClientElsewhere(t *testing.T) {
	c := startCluster(t, klamm.Config{Brokers: 2})
	c.CreateTopic("t", []int32{1})
	c.write(1, "a")
	expectRedirect := func(id int32) {
		t.Helper()
		for _, version := range []int16{0, 4, 12} {
			req := fetchRequest("t", 1)
			req.Version = version
			expectCode(t, fetched(c.Dial(id), req)[0].ErrorCode, kerr.NotLeaderForPartition)
		}
	}
	expectRedirect(2)
	c.Wipe(1)
	c.AwaitLeader("t", -1)
	expectRedirect(2)
	c.Restart(1)
	c.AwaitLeader("t", -1)
	expectRedirect(1)
}
