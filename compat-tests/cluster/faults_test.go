//go:build compat && slow

package cluster

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/compat-tests/internal/traffic"
)

func TestAKilledControllerLosesAndDuplicatesNothing(t *testing.T) {
	c, clients := serveTraffic(t, klamm)
	victim := c.Broker(c.metadata(orders).ControllerID)
	c.survivesKillOf(victim, clients)
	if c.metadata(orders).ControllerID == victim.ID {
		t.Errorf("broker %d is still the controller", victim.ID)
	}
}

func TestAKilledCoordinatorLosesAndDuplicatesNothing(t *testing.T) {
	c, clients := serveTraffic(t, harness.ClusterOptions{})
	clients.AwaitCommits()
	found := c.admin().FindGroupCoordinators(harness.Context(t), traffic.Groups[:]...)
	must(t, found.Error())
	victim := c.Broker(found[traffic.Groups[0]].NodeID)
	for group, coordinator := range found {
		if coordinator.NodeID != victim.ID {
			t.Fatalf("%s has coordinator %d, and the first group has %d", group, coordinator.NodeID, victim.ID)
		}
	}
	c.survivesKillOf(victim, clients)
}

func TestARollingRestartShowsTheApplicationNoError(t *testing.T) {
	c, clients := serveTraffic(t, harness.ClusterOptions{})
	for _, b := range c.Brokers {
		must(t, b.Stop())
		clients.AwaitFlow()
		must(t, b.Restart())
		c.awaitInSync()
	}
	for _, err := range clients.Finish() {
		t.Error(err)
	}
	c.awaitSameReplicas(orders)
}

func TestKillingEverythingLosesNothing(t *testing.T) {
	c, clients := serveTraffic(t, harness.ClusterOptions{})
	// The traffic's groups would commit again, so only an idle one shows that commits survive.
	var offsets kadm.Offsets
	offsets.AddOffset(orders, 0, 7, -1)
	must(t, c.admin().CommitAllOffsets(harness.Context(t), "idle", offsets))
	clients.AllowRereading()
	for range 2 {
		c.Kill()
		must(t, c.Start())
		c.awaitInSync()
		clients.AwaitFlow()
	}
	clients.Finish()
	c.awaitSameReplicas(orders)
	fetched, err := c.admin().FetchOffsets(harness.Context(t), "idle")
	must(t, err)
	if got, _ := fetched.Lookup(orders, 0); got.At != 7 {
		t.Errorf("the idle group is at %+v, want 7", got)
	}
}

func TestAFrozenLeaderLosesNothingAndRejoinsAsAFollower(t *testing.T) {
	c, clients := serveTraffic(t, klamm)
	const topic = "contested"
	c.create(topic, 1, 3)
	zombie := c.Broker(c.partitions(topic)[0].Leader)
	// It does not retry, so what becomes of its second record is the frozen leader's word alone.
	stale := c.Client(t, kgo.DisableIdempotentWrite(), kgo.RecordRetries(0), kgo.RequestTimeoutOverhead(harness.Patience))
	must(t, stale.ProduceSync(harness.Context(t), &kgo.Record{Topic: topic, Value: []byte("before")}).FirstErr())

	must(t, zombie.Freeze())
	late, outcome := &kgo.Record{Topic: topic, Value: []byte("late")}, make(chan error, 1)
	stale.Produce(harness.Context(t), late, func(_ *kgo.Record, err error) { outcome <- err })
	c.awaitSessionEnd(zombie)
	c.await(topic, without(zombie))
	c.await(orders, without(zombie))
	c.write(c.Broker(c.partitions(topic)[0].Leader), topic, "after")
	must(t, zombie.Thaw())

	want := []string{"before", "after"}
	if err := <-outcome; err == nil {
		want = append(want, "late")
	}
	c.awaitInSync()
	c.await(topic, func(p partition) bool { return p.Leader != zombie.ID })
	c.holds(topic, want...)
	clients.Finish()
	c.awaitSameReplicas(topic)
	c.awaitSameReplicas(orders)
}

func TestABrokerOnAnEmptyDiskCatchesUp(t *testing.T) {
	c, clients := serveTraffic(t, harness.ClusterOptions{})
	clients.AwaitCommits()
	// Nothing is written to this one afterwards, which could hide that it was never copied.
	c.create("quiet", 1, 3)
	wiped := c.Broker(c.partitions("quiet")[0].Leader)
	c.write(wiped, "quiet", "a", "b")

	must(t, wiped.Wipe())
	must(t, wiped.Restart())
	c.awaitInSync()
	c.awaitSameReplicas("quiet")

	_, err := c.admin().ElectLeaders(harness.Context(t), kadm.ElectPreferredReplica, nil)
	must(t, err)
	c.await("quiet", func(p partition) bool { return p.Leader == wiped.ID })
	c.holds("quiet", "a", "b")
	clients.Finish()
	c.awaitSameReplicas(orders)
}

// write sends values with acks=all to a topic's first partition, and bootstraps from one broker.
func (c cluster) write(via *harness.Broker, topic string, values ...string) {
	c.t.Helper()
	producer, err := kgo.NewClient(kgo.SeedBrokers(via.Addr), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	must(c.t, err)
	defer producer.Close()
	for _, value := range values {
		must(c.t, producer.ProduceSync(harness.Context(c.t), kgo.StringRecord(value)).FirstErr())
	}
}

// holds checks the values in a topic.
func (c cluster) holds(topic string, want ...string) {
	c.t.Helper()
	var got []string
	for _, r := range traffic.Read(c.t, c.Cluster, topic) {
		got = append(got, r.Value)
	}
	if !slices.Equal(got, want) {
		c.t.Errorf("%s holds %.200s, want %.200s", topic, fmt.Sprint(got), fmt.Sprint(want))
	}
}
