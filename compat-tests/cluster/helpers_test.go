//go:build compat

package cluster

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/compat-tests/internal/traffic"
)

// orders is the topic of the traffic.
const orders = "orders"

type partition = kmsg.MetadataResponseTopicPartition

// cluster is a test's own cluster.
type cluster struct {
	*harness.Cluster
	t *testing.T
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, options harness.ClusterOptions) cluster {
	t.Helper()
	t.Parallel()
	return cluster{harness.ServeCluster(t, options), t}
}

// serveTraffic starts a cluster in which every broker leads two partitions, and clients that use them all.
func serveTraffic(t *testing.T, options harness.ClusterOptions) (cluster, *traffic.Traffic) {
	t.Helper()
	options.Settings = map[string]string{"min.insync.replicas": "2"}
	c := serve(t, options)
	c.create(orders, 6, 3)
	return c, traffic.Start(t, c.Cluster, orders)
}

func (c cluster) admin() *kadm.Client { return kadm.NewClient(c.Client(c.t)) }

func (c cluster) create(topic string, partitions int32, replicas int16) {
	c.t.Helper()
	_, err := c.admin().CreateTopic(harness.Context(c.t), partitions, replicas, nil, topic)
	must(c.t, err)
	c.await(topic, harness.InSync)
}

// await waits until every running broker says so of every partition of a topic.
func (c cluster) await(topic string, holds func(partition) bool) {
	c.t.Helper()
	must(c.t, c.Await(harness.Context(c.t), []string{topic}, harness.EveryPartition(holds)))
}

// awaitInSync waits until no replica of any topic is out of sync.
func (c cluster) awaitInSync() {
	c.t.Helper()
	must(c.t, c.Await(harness.Context(c.t), nil, harness.EveryPartition(harness.InSync)))
}

// without holds for a partition that carries on without a broker.
func without(b *harness.Broker) func(partition) bool {
	return func(p partition) bool { return p.Leader > 0 && p.Leader != b.ID && !slices.Contains(p.ISR, b.ID) }
}

func (c cluster) metadata(topic string) (m *kmsg.MetadataResponse) {
	c.t.Helper()
	must(c.t, c.Await(harness.Context(c.t), []string{topic}, func(answer *kmsg.MetadataResponse) error {
		m = answer
		return nil
	}))
	return m
}

// partitions returns a topic's partitions in order.
func (c cluster) partitions(topic string) []partition {
	c.t.Helper()
	return slices.SortedFunc(slices.Values(c.metadata(topic).Topics[0].Partitions), func(a, b partition) int {
		return int(a.Partition - b.Partition)
	})
}

// survivesKillOf kills a broker under traffic, and brings it back.
func (c cluster) survivesKillOf(victim *harness.Broker, clients *traffic.Traffic) {
	c.t.Helper()
	c.killBeforeItAnswers(victim)
	c.await(orders, without(victim))
	clients.AwaitFlow()
	clients.AwaitCommits()
	must(c.t, victim.Restart())
	c.awaitInSync()
	clients.Finish()
	c.awaitSameReplicas(orders)
}

// killBeforeItAnswers kills a leader when one follower has records that the other, frozen for a moment, has kept
// from being acknowledged. Their producers must send them again, which is when duplicates are made.
func (c cluster) killBeforeItAnswers(victim *harness.Broker) {
	c.t.Helper()
	partitions := c.partitions(orders)
	led := partitions[slices.IndexFunc(partitions, func(p partition) bool { return p.Leader == victim.ID })]
	followers := slices.DeleteFunc(led.Replicas, func(id int32) bool { return id == victim.ID })
	heir, slow := followers[0], c.Broker(followers[1])
	must(c.t, slow.Freeze())
	harness.Eventually(c.t, func() error {
		if len(c.batches(heir, orders, led.Partition)) <= len(c.batches(slow.ID, orders, led.Partition)) {
			return errors.New("no follower is ahead of the frozen one")
		}
		return nil
	})
	victim.Kill()
	must(c.t, slow.Thaw())
}
