package handlers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/brokertest"
)

// reassign with no brokers cancels.
func (c *testCluster) reassign(target ...int32) (code int16) {
	c.t.Helper()
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.Version = 1
	req.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: "t", Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: target}}}}
	return brokertest.Call[*kmsg.AlterPartitionAssignmentsResponse](c.DialAny(), req).Topics[0].Partitions[0].ErrorCode
}

func (c *testCluster) expectMoving(want string) {
	c.t.Helper()
	var got string
	for _, t := range brokertest.Call[*kmsg.ListPartitionReassignmentsResponse](c.DialAny(), kmsg.NewPtrListPartitionReassignmentsRequest()).Topics {
		for _, p := range t.Partitions {
			got += fmt.Sprintf("%v adding %v removing %v", p.Replicas, p.AddingReplicas, p.RemovingReplicas)
		}
	}
	if got != want {
		c.t.Fatalf("in progress: %q, want %q", got, want)
	}
}

func TestPartitionMovesWithItsRecordsAndLeavesNoFiles(t *testing.T) {
	c := startCluster(t, klamm.Config{Brokers: 4})
	c.CreateTopic("t", []int32{1, 2})
	c.write(1, "a", "b")
	expectCode(t, c.reassign(4, 9), kerr.InvalidReplicaAssignment)
	expectCode(t, c.reassign(4, 3), nil)
	c.AwaitLeader("t", 4, 3, 4)
	c.expectMoving("")
	c.write(4, "c")
	c.awaitValues(4, 0, "a", "b", "c")
	c.awaitStored(1)
	c.awaitStored(2)
}

func TestReassignmentIsListedRedirectedAndCancelled(t *testing.T) {
	c := startCluster(t, klamm.Config{Brokers: 4})
	c.CreateTopic("t", []int32{1})
	c.write(1, "a")
	c.Stop(4)
	expectCode(t, c.reassign(), kerr.NoReassignmentInProgress)
	expectCode(t, c.reassign(2, 4), nil)
	c.AwaitLeader("t", 1, 1, 2)
	c.expectMoving("[2 4 1] adding [2 4] removing [1]")
	expectCode(t, c.reassign(), nil)
	c.expectMoving("")
	c.AwaitLeader("t", 1, 1)
	c.awaitStored(2)

	expectCode(t, c.reassign(4), nil)
	expectCode(t, c.reassign(2, 3), nil)
	c.AwaitLeader("t", 2, 2, 3)
	c.awaitValues(2, 0, "a")
}

func TestThrottledReassignmentOutlivesTheControllerAndEndsOnceTheThrottleIsLifted(t *testing.T) {
	for _, side := range []string{"leader", "follower"} {
		t.Run(side, func(t *testing.T) {
			c := startCluster(t, klamm.Config{Brokers: 3, Settings: map[string]string{"replica.fetch.max.bytes": "1", "replica.fetch.wait.max.ms": "20"}})
			c.CreateTopic("t", []int32{2}, side+".replication.throttled.replicas", "*")
			everyBroker.mustAlter(t, c.Dial(1), side+".replication.throttled.rate=1")
			first := strings.Repeat("a", 1000) // which takes 1000 s to pay for
			c.write(2, first, "b")
			expectCode(t, c.reassign(3), nil)
			c.awaitStored(3, first)
			c.Crash(1)
			c.write(2, "c")
			c.expectMoving("[3 2] adding [3] removing [2]")
			c.awaitStored(3, first)
			everyBroker.mustAlter(t, c.Dial(2), side+".replication.throttled.rate")
			c.AwaitLeader("t", 3, 3)
			c.awaitValues(3, 0, first, "b", "c")
		})
	}
}

func TestOnlyAStoppedBrokerIsUnregisteredAndItMayComeBack(t *testing.T) {
	c := threeReplicas(t, klamm.Config{})
	unregister := func(id int32) int16 {
		return brokertest.Call[*kmsg.UnregisterBrokerResponse](c.DialAny(), &kmsg.UnregisterBrokerRequest{BrokerID: id}).ErrorCode
	}
	c.write(1, "a")
	expectCode(t, unregister(3), kerr.InvalidRequest)
	c.Stop(3)
	expectCode(t, unregister(3), nil)
	expectCode(t, unregister(3), kerr.BrokerIDNotRegistered)
	expectCode(t, c.reassign(1, 3), kerr.InvalidReplicaAssignment)
	c.write(1, "b")
	c.Restart(3)
	c.AwaitLeader("t", 1, 1, 2, 3)
	c.awaitValues(3, 0, "a", "b")
}
