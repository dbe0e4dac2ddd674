//go:build compat && slow

package exactlyonce

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// The examples take twenty orders at a time. Each is killed in its second batch, and run again.
const batch, orderCount = 20, 60

var orders = numbered("order", 0, orderCount)

func TestDeliveryAtMostOnceLosesTheRestOfABatch(t *testing.T) {
	onOneAndThree(t, nil, func(t *testing.T, c cluster) {
		before := shipThroughAKill(t, c, "at_most_once.py")
		checkSame(t, c.read("shipments", kgo.ReadCommitted()), contents{0: slices.Concat(orders[:before], orders[2*batch:])})
	})
}

func TestDeliveryAtLeastOnceRepeatsTheStartOfABatch(t *testing.T) {
	onOneAndThree(t, nil, func(t *testing.T, c cluster) {
		before := shipThroughAKill(t, c, "at_least_once.py")
		checkSame(t, c.read("shipments", kgo.ReadCommitted()), contents{0: slices.Concat(orders[:before], orders[batch:])})
	})
}

func TestDeliveryExactlyOnceHidesTheRepeatsFromReadCommitted(t *testing.T) {
	onOneAndThree(t, nil, func(t *testing.T, c cluster) {
		before := shipThroughAKill(t, c, "exactly_once.py")
		checkSame(t, c.read("shipments", kgo.ReadCommitted()), contents{0: orders})
		checkSame(t, c.read("shipments", kgo.ReadUncommitted()), contents{0: slices.Concat(orders[:before], orders[batch:])})
	})
}

// shipThroughAKill runs an example until the orders are done, and returns how many it had shipped before the kill.
func shipThroughAKill(t *testing.T, c cluster, example string) (before int) {
	c.create(1, "orders", "shipments")
	c.write("orders", contents{0: orders})
	command := python("docs/examples/"+example, c.Bootstrap())
	runUntil := func(line string) *harness.Process {
		p := harness.Background(t, command)
		_, err := p.AwaitLine(harness.Context(t), line)
		must(t, err)
		return p
	}
	runUntil("shipped 24").Kill()
	runUntil("shipped 59")
	c.awaitCommitted("shipping", "orders", map[int32]int64{0: orderCount})

	shipped := c.read("shipments", kgo.ReadUncommitted())[0]
	for before < min(len(shipped), orderCount) && shipped[before] == orders[before] {
		before++
	}
	if before <= batch || before >= 2*batch {
		t.Fatalf("the shipments do not break off in the second batch: %q", shipped)
	}
	return before
}
