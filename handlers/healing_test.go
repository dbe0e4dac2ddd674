package handlers_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/brokertest"
)

func (c *testCluster) editSegment(id int32, edit func([]byte) []byte) {
	c.t.Helper()
	path := filepath.Join(c.Dir(id), "t-0", "00000000000000000000.log")
	content, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, edit(content), 0o644)
	}
	if err != nil {
		c.t.Fatal(err)
	}
}

// cutTail tears the last batch.
func (c *testCluster) cutTail(id int32) {
	c.t.Helper()
	c.editSegment(id, func(content []byte) []byte { return content[:len(content)-1] })
}

// scramble leaves no batch that a read could find.
func (c *testCluster) scramble(id int32) {
	c.t.Helper()
	c.editSegment(id, func(content []byte) []byte { return bytes.Repeat([]byte{0xff}, len(content)) })
}

func (c *testCluster) expectSetAside(id int32) {
	c.t.Helper()
	if folders, _ := filepath.Glob(filepath.Join(c.Dir(id), "t-0*damaged*")); len(folders) != 1 {
		c.t.Errorf("broker %d has set aside %q", id, folders)
	}
}

// losses are what may happen to the synced log of a stopped broker.
var losses = map[string]func(*testCluster, int32){
	"a shortened segment": (*testCluster).cutTail,
	"an empty disk":       (*testCluster).Wipe,
	"a missing folder": func(c *testCluster, id int32) {
		if err := os.RemoveAll(filepath.Join(c.Dir(id), "t-0")); err != nil {
			c.t.Fatal(err)
		}
	},
}

func TestReplicaThatLostDataLeadsOnlyOnceItHasHealed(t *testing.T) {
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			c := threeReplicas(t, klamm.Config{})
			c.write(1, "a", "b")
			c.Stop(3, 2, 1)
			lose(c, 1)
			c.Restart(1, 3)
			c.AwaitLeader("t", -1)
			c.Restart(2)
			c.AwaitLeader("t", 2, 1, 2, 3)
			expectCode(t, c.elect(preferred), nil)
			c.awaitValues(1, 0, "a", "b")
		})
	}
}

func TestSoleReplicaThatLostDataWaitsForAnUncleanElection(t *testing.T) {
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, klamm.Config{Brokers: 1})
			c.CreateTopic("t", []int32{1})
			c.write(1, "a", "b")
			c.Stop(1)
			lose(c, 1)
			c.Restart(1)
			c.AwaitLeader("t", -1)
			c.awaitLogged("--election-type unclean")
			expectCode(t, c.elect(unclean), nil)
			c.write(1, "c")
			c.Restart(1)
			c.awaitValues(1, 0, "c")
		})
	}
}

func TestDamageThatAReadFindsIsHealedWithoutARestart(t *testing.T) {
	for name, ids := range map[string]struct{ damaged, leader int32 }{"on the leader": {1, 2}, "on a follower": {3, 1}} {
		t.Run(name, func(t *testing.T) {
			c := threeReplicas(t, klamm.Config{})
			c.write(1, "a", "b", "c")
			c.awaitValues(ids.damaged, 0, "a", "b", "c")
			c.Restart(ids.damaged) // so that it remembers no batch's position
			c.AwaitLeader("t", ids.leader, 1, 2, 3)
			c.elect(preferred) // which is needed only if the leader was restarted
			c.scramble(ids.damaged)
			expectCode(t, fetched(c.Dial(ids.damaged), fetchRequest("t", 1))[0].ErrorCode, kerr.KafkaStorageError)
			c.awaitValues(ids.damaged, 0, "a", "b", "c")
			c.AwaitLeader("t", ids.leader, 1, 2, 3)
			c.expectSetAside(ids.damaged)
		})
	}
}

func TestSoleReplicaKeepsItsDamagedFilesUntilAnUncleanElection(t *testing.T) {
	c := startCluster(t, klamm.Config{Brokers: 1})
	c.CreateTopic("t", []int32{1})
	c.write(1, "a", "b", "c")
	c.Restart(1)
	c.scramble(1)
	expectCode(t, fetched(c.Dial(1), fetchRequest("t", 1))[0].ErrorCode, kerr.KafkaStorageError)
	c.AwaitLeader("t", -1)
	expectCode(t, produced(c.Dial(1), produceRequest("t", 0, batchOf("x"))).ErrorCode, kerr.KafkaStorageError)
	expectCode(t, c.elect(unclean), nil)
	c.write(1, "d")
	c.awaitValues(1, 0, "d")
	c.expectSetAside(1)
}

// eagerCleaner makes every timer of retention and compaction short.
var eagerCleaner = klamm.Config{Settings: map[string]string{
	"log.retention.check.interval.ms": "10", "log.cleaner.backoff.ms": "10", "replica.fetch.wait.max.ms": "20", "replica.lag.time.max.ms": "1000",
}}

func TestTopicThatWasDeletedOrMadeAgainWhileABrokerWasAwayIsGoneFromIt(t *testing.T) {
	c := threeReplicas(t, klamm.Config{})
	c.CreateTopic("gone", []int32{3})
	c.write(1, "old", "old")
	mustProduce(t, c.Dial(3), "gone", 0, batchOf("old"))
	c.Stop(3)
	for _, deleted := range brokertest.Call[*kmsg.DeleteTopicsResponse](c.Dial(1), &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"t", "gone"}}).Topics {
		expectCode(t, deleted.ErrorCode, nil)
	}
	c.CreateTopic("t", []int32{1, 2, 3})
	c.write(1, "new", "new")
	c.Restart(3)
	c.AwaitLeader("t", 1, 1, 2, 3)
	c.awaitValues(3, 0, "new", "new")
	brokertest.Await(t, "[]", func() string {
		left, _ := filepath.Glob(filepath.Join(c.Dir(3), "gone*"))
		return fmt.Sprint(left)
	})
}

func TestDeletedRecordsStayDeletedOnAReplicaThatWasAway(t *testing.T) {
	c := threeReplicas(t, klamm.Config{})
	c.write(1, "a", "b", "c")
	c.Stop(3, 2)
	deleteRecordsBefore(t, c.Dial(1), 2)
	c.Crash(1)
	c.Restart(2, 3)
	c.AwaitLeader("t", 2, 2, 3)
	expectFirstOffset(t, c.Dial(2), 2)
	c.awaitValues(3, 2, "c")
	expectCode(t, fetched(c.Dial(3), fetchRequest("t", 1))[0].ErrorCode, kerr.OffsetOutOfRange)
}

func TestReplicaThatRetentionHasPassedStartsAtTheLeadersStart(t *testing.T) {
	c := threeReplicas(t, eagerCleaner)
	c.write(1, "a")
	c.Stop(3)
	c.write(1, "b", "c")
	topicT.mustAlter(t, c.Dial(1), "retention.ms=1")
	brokertest.Await(t, 3, func() int64 { return listedOffsets(c.Dial(1), 11, -2)[0].Offset })
	topicT.mustAlter(t, c.Dial(1), "retention.ms=-1")
	c.write(1, "d")
	c.Restart(3)
	c.AwaitLeader("t", 1, 1, 2, 3)
	c.Stop(2, 1)
	expectFirstOffset(t, c.Dial(3), 3)
	c.awaitValues(3, 3, "d")
}

func TestDeletedKeyDoesNotReturnWithAReplicaThatWasAway(t *testing.T) {
	c := threeReplicas(t, eagerCleaner, "cleanup.policy", "compact", "segment.ms", "1", "delete.retention.ms", "0", "min.cleanable.dirty.ratio", "0")
	conn, clock := c.Dial(1), time.Now().UnixMilli()
	put := func(key string, value []byte) {
		var b batch.Builder
		clock += 2 // which rolls a segment
		b.Add(clock-time.Hour.Milliseconds(), []byte(key), value)
		mustProduce(t, conn, "t", 0, b.Build())
	}
	// compact waits for a pass that begins after the call.
	compact := func(id int32) {
		marker := fmt.Sprint("filler", clock)
		for _, value := range []string{marker, "filler", "filler"} {
			put("filler", []byte(value))
		}
		brokertest.Await(t, false, func() bool { return slices.Contains(c.stored(id), marker) })
	}
	const tombstone = ""
	put("key", []byte("deleted"))
	c.Stop(3)
	put("key", nil)
	for range 4 {
		compact(1)
	}
	brokertest.Await(t, "true false", func() string {
		return fmt.Sprint(slices.Contains(c.stored(1), tombstone), slices.Contains(c.stored(1), "deleted"))
	})
	c.Restart(3)
	for id := range int32(3) {
		c.awaitStored(id+1, "filler", "filler")
	}
}
