package brokertest

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
)

// Cluster is brokers with ids from 1, on free ports that they keep. It stops when its test ends.
type Cluster struct {
	t       testing.TB
	cluster *klamm.Cluster
	dir     string
	running []int32
	log     lockedBuffer
}

// StartCluster starts config.Brokers brokers. It chooses their folder, their listener and their logger.
func StartCluster(t testing.TB, config klamm.Config) *Cluster {
	t.Helper()
	c := &Cluster{t: t, dir: t.TempDir()}
	config.DataDir, config.Listen, config.Logger = c.dir, "127.0.0.1:0", slog.New(slog.NewTextHandler(&c.log, nil))
	var err error
	if c.cluster, err = klamm.Start(t.Context(), config); err != nil {
		t.Fatalf("starting the cluster: %v\n%s", err, c.Log())
	}
	for i := range config.Brokers {
		c.running = append(c.running, int32(i+1))
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the brokers' log:\n%s", c.Log())
		}
		if err := c.cluster.Close(); err != nil {
			t.Errorf("stopping the cluster: %v", err)
		}
	})
	return c
}

// Addr returns where a broker listens.
func (c *Cluster) Addr(id int32) string {
	return c.cluster.Addrs()[id-1]
}

// HTTPAddr returns where /metrics is served, if the config asked for it.
func (c *Cluster) HTTPAddr() string { return c.cluster.HTTPAddr() }

// Dir returns a broker's data folder.
func (c *Cluster) Dir(id int32) string { return filepath.Join(c.dir, fmt.Sprint("broker.", id)) }

// Log returns what the brokers have logged.
func (c *Cluster) Log() string { return c.log.String() }

// Dial connects to a broker, with the client id "test".
func (c *Cluster) Dial(id int32) *Conn {
	c.t.Helper()
	return dial(c.t, c.Addr(id))
}

// DialAny connects to the broker that has been running longest.
func (c *Cluster) DialAny() *Conn {
	c.t.Helper()
	return c.Dial(c.running[0])
}

// Running reports whether a broker has been started, and not stopped since.
func (c *Cluster) Running(id int32) bool { return slices.Contains(c.running, id) }

// Stop stops brokers cleanly, one after the other.
func (c *Cluster) Stop(ids ...int32) {
	c.t.Helper()
	c.end(c.cluster.Stop, ids)
}

// Crash stops brokers without a word or a sync. The others notice at once, since their sessions end.
func (c *Cluster) Crash(ids ...int32) {
	c.t.Helper()
	c.end(c.cluster.Crash, ids)
}

func (c *Cluster) end(how func(int) error, ids []int32) {
	c.t.Helper()
	for _, id := range ids {
		if err := how(int(id)); err != nil {
			c.t.Fatalf("stopping broker %d: %v", id, err)
		}
		c.running = slices.DeleteFunc(c.running, func(other int32) bool { return other == id })
	}
}

// Wipe crashes a broker if it is running, and deletes its data folder.
func (c *Cluster) Wipe(id int32) {
	c.t.Helper()
	c.Crash(id)
	if err := os.RemoveAll(c.Dir(id)); err != nil {
		c.t.Fatal(err)
	}
}

// Restart starts brokers again, after a Stop if they are running. Their connections are gone, so dial again.
func (c *Cluster) Restart(ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		c.Stop(id)
		if err := c.cluster.Restart(c.t.Context(), int(id)); err != nil {
			c.t.Fatalf("starting broker %d: %v", id, err)
		}
		c.running = append(c.running, id)
	}
}

// CreateTopic creates a topic of one partition on those brokers, the first of which leads. Its settings are given as
// name, value pairs. It returns the topic's id.
func (c *Cluster) CreateTopic(name string, replicas []int32, settings ...string) [16]byte {
	c.t.Helper()
	return createTopic(c.DialAny(), kmsg.CreateTopicsRequestTopic{
		Topic: name, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
	}, settings)
}

// Partition is what DescribeTopicPartitions says of one.
type Partition = kmsg.DescribeTopicPartitionsResponseTopicPartition

// Partitions describes a topic, as a broker sees it. There are none if it does not know the topic.
func (c *Cluster) Partitions(id int32, topic string) []Partition {
	c.t.Helper()
	conn := c.Dial(id)
	defer conn.Close()
	req := kmsg.NewPtrDescribeTopicPartitionsRequest()
	req.Topics = []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: topic}}
	return Call[*kmsg.DescribeTopicPartitionsResponse](conn, req).Topics[0].Partitions
}

// AwaitLeader waits until every running broker says that partition 0 has this leader and this ISR, in any order.
func (c *Cluster) AwaitLeader(topic string, leader int32, isr ...int32) {
	c.t.Helper()
	for _, id := range c.running {
		Await(c.t, fmt.Sprintf("leader %d and ISR %v", leader, slices.Sorted(slices.Values(isr))), func() string {
			p := c.Partitions(id, topic)
			if len(p) == 0 {
				return "no topic " + topic
			}
			return fmt.Sprintf("leader %d and ISR %v", p[0].LeaderID, slices.Sorted(slices.Values(p[0].ISR)))
		})
	}
}

// Await looks until it sees what is wanted, and fails the test with what it saw last if that takes too long.
func Await[T comparable](t testing.TB, want T, look func() T) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for got := look(); got != want; got = look() {
		if time.Now().After(deadline) {
			t.Fatalf("still %.500v, want %.500v", fmt.Sprint(got), fmt.Sprint(want))
		}
		<-time.After(5 * time.Millisecond)
	}
}
