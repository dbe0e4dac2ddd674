//go:build compat && slow

package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const (
	reassign = "reassign.ReassignPartitionsCommand"
	elect    = "LeaderElectionCommand"
)

var complaint = regexp.MustCompile(`ERROR|Exception`)

// tool runs one of Kafka's tools against a broker, and wants each text in what it prints.
func (c cluster) tool(via *harness.Broker, class, args string, want ...string) string {
	c.t.Helper()
	output := harness.Run(c.t, harness.Tool(class, append(strings.Fields(args), "--bootstrap-server", via.Addr)...))
	if complaint.MatchString(output.Stderr) { // several tools exit with 0 after an error
		c.t.Errorf("%s %s complains:\n%s", class, args, output.Stderr)
	}
	for _, text := range want {
		if !strings.Contains(output.Stdout, text) {
			c.t.Errorf("%s %s does not print %q:\n%s", class, args, text, output.Stdout)
		}
	}
	return output.Stdout
}

func (c cluster) file(content string) string {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), "file.json")
	must(c.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// awaitDropped waits until a broker has deleted its replicas of a topic.
func (c cluster) awaitDropped(b *harness.Broker, topic string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		folders, err := filepath.Glob(filepath.Join(b.DataDir, topic+"-?"))
		if len(folders) > 0 {
			return fmt.Errorf("%v are still there", folders)
		}
		return err
	})
}

func TestTheReassignmentToolEmptiesABrokerUnderTraffic(t *testing.T) {
	c, clients := serveTraffic(t, harness.ClusterOptions{Brokers: 4})
	via, emptied := c.Broker(2), c.Broker(1)
	topics := c.file(`{"version":1,"topics":[{"topic":"orders"}]}`)
	generated := c.tool(via, reassign, "--generate --broker-list 2,3,4 --topics-to-move-json-file "+topics)
	_, proposed, _ := strings.Cut(generated, "Proposed partition reassignment configuration")
	plan := " --reassignment-json-file " + c.file(proposed)

	c.tool(via, reassign, "--execute --throttle 1000000"+plan, "Successfully started partition reassignments for orders-0,")
	c.await(orders, func(p partition) bool {
		return harness.InSync(p) && slices.Equal(slices.Sorted(slices.Values(p.Replicas)), []int32{2, 3, 4})
	})
	c.tool(via, reassign, "--list", "No partition reassignments found.")
	c.tool(via, reassign, "--verify"+plan, "orders-0 is completed", "orders-5 is completed", "Clearing topic-level throttles on topic orders")
	c.awaitDropped(emptied, orders)
	for _, err := range clients.Finish() {
		t.Error(err)
	}
	c.awaitSameReplicas(orders)
}

func TestTheReassignmentToolThrottlesListsAndCancels(t *testing.T) {
	c := serve(t, harness.ClusterOptions{})
	c.create(orders, 1, 2)
	before := c.partitions(orders)[0].Replicas
	kept, leaving, spare := before[1], before[0], 1+2+3-before[0]-before[1]
	via := c.Broker(spare)
	values := slices.Repeat([]string{strings.Repeat("x", 500_000)}, 40) // hours of copying, at the throttle
	c.write(via, orders, values...)
	plan := " --reassignment-json-file " +
		c.file(fmt.Sprintf(`{"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[%d,%d]}]}`, spare, kept))

	c.tool(via, reassign, "--execute --throttle 1000"+plan, "Successfully started partition reassignment for orders-0")
	c.tool(via, reassign, "--list", fmt.Sprintf("orders-0: replicas: %d,%d,%d. adding: %[1]d. removing: %[3]d.", spare, kept, leaving))
	c.tool(via, reassign, "--verify"+plan, "orders-0 is still in progress")
	c.write(via, orders, "in-sync replicas are not throttled")
	values = append(values, "in-sync replicas are not throttled")

	c.tool(via, reassign, "--cancel"+plan, "Successfully cancelled partition reassignment for: orders-0")
	c.await(orders, func(p partition) bool { // as in Kafka, the order is not restored
		return harness.InSync(p) && slices.Equal(p.Replicas, []int32{kept, leaving})
	})
	c.awaitDropped(via, orders)

	c.tool(via, reassign, "--execute --throttle 1000"+plan)
	c.tool(via, reassign, "--execute --additional --throttle 100000000"+plan)
	c.await(orders, func(p partition) bool { return harness.InSync(p) && slices.Equal(p.Replicas, []int32{spare, kept}) })
	c.tool(via, reassign, "--verify"+plan, "orders-0 is completed", "Clearing broker-level throttles on brokers 1,2,3")
	c.awaitDropped(c.Broker(leaving), orders)
	c.awaitSameReplicas(orders)
	c.holds(orders, values...)
}

func TestTheElectionToolRestoresPreferredLeaders(t *testing.T) {
	c := serve(t, harness.ClusterOptions{})
	c.create(orders, 3, 3)
	first := c.Broker(c.partitions(orders)[0].Leader)
	must(t, first.Restart())
	c.await(orders, func(p partition) bool { return harness.InSync(p) && p.Leader != first.ID })

	c.tool(first, elect, "--election-type preferred --all-topic-partitions", "Successfully completed leader election (PREFERRED) for partitions orders-0")
	c.await(orders, func(p partition) bool { return p.Leader == p.Replicas[0] })
	c.tool(first, elect, "--election-type preferred --topic orders --partition 0", "Valid replica already elected for partitions orders-0")
}

func TestTheElectionToolRevivesAPartitionUncleanly(t *testing.T) {
	c := serve(t, klamm) // with two nodes down, Kafka would have no quorum
	c.create(orders, 1, 2)
	replicas := c.partitions(orders)[0].Replicas
	leader, behind := c.Broker(replicas[0]), c.Broker(replicas[1])
	c.write(leader, orders, "on both")
	must(t, behind.Stop())
	c.await(orders, without(behind))
	c.write(leader, orders, "on the leader alone")
	must(t, leader.Stop())
	must(t, behind.Restart())
	c.await(orders, func(p partition) bool { return p.Leader == -1 })

	c.tool(behind, elect, "--election-type unclean --topic orders --partition 0", "Successfully completed leader election (UNCLEAN) for partitions orders-0")
	c.await(orders, func(p partition) bool { return p.Leader == behind.ID })
	c.write(behind, orders, "afterwards")
	must(t, leader.Restart())
	c.awaitInSync()
	c.awaitSameReplicas(orders)
	c.holds(orders, "on both", "afterwards")
}

func TestTheClusterToolUnregistersAStoppedBroker(t *testing.T) {
	c := serve(t, harness.ClusterOptions{})
	via, gone := c.Broker(1), c.Broker(3)
	_, port, _ := strings.Cut(gone.Addr, ":")
	must(t, gone.Stop())
	c.tool(via, "ClusterTool", "list-endpoints --include-fenced-brokers", port, " fenced")

	c.tool(via, "ClusterTool", "unregister --id 3", "Broker 3 is no longer registered.")
	if listed := c.tool(via, "ClusterTool", "list-endpoints --include-fenced-brokers", "unfenced"); strings.Contains(listed, port) {
		t.Errorf("broker 3 is still listed:\n%s", listed)
	}
	if _, err := c.admin().CreateTopic(harness.Context(t), 1, 3, nil, "too-wide"); !errors.Is(err, kerr.InvalidReplicationFactor) {
		t.Errorf("three replicas on two brokers: %v", err)
	}

	must(t, c.Start())
	c.create(orders, 1, 3)
}
