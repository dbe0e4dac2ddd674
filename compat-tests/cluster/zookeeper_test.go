//go:build compat && slow

package cluster

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/compat-tests/internal/traffic"
	"github.com/klamm/klamm/internal/zktest"
)

// session is the default zookeeper.session.timeout.ms.
const session = 6 * time.Second

// klamm is for a test that means nothing to the real Kafka.
var klamm = harness.ClusterOptions{Kind: harness.Klamm}

func TestProducingAndConsumingGoOnWithoutZooKeeper(t *testing.T) {
	c, clients := serveTraffic(t, klamm)
	before := c.partitions(orders)
	must(t, c.ZooKeeper.Servers[0].Stop())
	flowFor(clients, time.Minute)
	clients.AwaitCommits()

	must(t, c.ZooKeeper.Start())
	c.create("afterwards", 3, 3)
	flowFor(clients, 2*session)
	c.noticedNothing(before, clients)
}

func TestLosingOneOfThreeZooKeepersGoesUnnoticed(t *testing.T) {
	c, clients := serveTraffic(t, harness.ClusterOptions{Kind: harness.Klamm, ZooKeepers: 3})
	before := c.partitions(orders)
	for _, mode := range []string{"leader", "follower"} {
		servers := c.ZooKeeper.Servers
		servers[slices.IndexFunc(servers, func(s *zktest.Server) bool { return s.Mode() == mode })].Kill()
		c.create("without-the-"+mode, 3, 3)
		flowFor(clients, 2*session)
		must(t, c.ZooKeeper.Start())
	}
	c.noticedNothing(before, clients)
}

// flowFor keeps checking the traffic for as long as a fault is to last.
func flowFor(clients *traffic.Traffic, fault time.Duration) {
	for end := time.Now().Add(fault); time.Now().Before(end); {
		clients.AwaitFlow()
	}
	clients.AwaitFlow()
}

// noticedNothing wants the same leaders, epochs and ISRs as before, and no error in any client.
func (c cluster) noticedNothing(before []partition, clients *traffic.Traffic) {
	c.t.Helper()
	if after := c.partitions(orders); !reflect.DeepEqual(before, after) {
		c.t.Errorf("the partitions were\n%+v\nand are\n%+v", before, after)
	}
	for _, err := range clients.Finish() {
		c.t.Error(err)
	}
}

// awaitSessionEnd waits until ZooKeeper has given a broker up.
func (c cluster) awaitSessionEnd(b *harness.Broker) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		live := c.znodes("/klamm/live")
		if slices.ContainsFunc(live, func(run string) bool { return strings.HasPrefix(run, fmt.Sprint(b.ID, ".")) }) {
			return fmt.Errorf("broker %d is among %v", b.ID, live)
		}
		return nil
	})
}

// znodes returns the children of a path, in order.
func (c cluster) znodes(path string) []string {
	c.t.Helper()
	conn := c.ZooKeeper.Servers[0].Dial(c.t)
	defer conn.Close()
	children, _, err := conn.Children(path)
	must(c.t, err)
	return slices.Sorted(slices.Values(children))
}
