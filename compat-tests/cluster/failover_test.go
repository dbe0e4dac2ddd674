//go:build compat

package cluster

import (
	"slices"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestAKilledLeaderLosesAndDuplicatesNothing(t *testing.T) {
	c, clients := serveTraffic(t, harness.ClusterOptions{})
	controller, partitions := c.metadata(orders).ControllerID, c.partitions(orders)
	led := slices.IndexFunc(partitions, func(p partition) bool { return p.Leader != controller })
	c.survivesKillOf(c.Broker(partitions[led].Leader), clients)
}
