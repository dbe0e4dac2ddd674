//go:build compat

package cluster

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// awaitSameReplicas waits until the replicas of each partition hold the same bytes on disk, and not none.
func (c cluster) awaitSameReplicas(topic string) {
	c.t.Helper()
	for _, p := range c.partitions(topic) {
		harness.Eventually(c.t, func() error {
			want := c.batches(p.Leader, topic, p.Partition)
			for _, id := range p.Replicas {
				if got := c.batches(id, topic, p.Partition); len(got) == 0 || !bytes.Equal(got, want) {
					return fmt.Errorf("%s-%d: broker %d has %d bytes, which are none or differ from the leader's %d", topic, p.Partition, id, len(got), len(want))
				}
			}
			return nil
		})
	}
}

// batches joins a replica's segments, since each replica rolls its own.
func (c cluster) batches(broker int32, topic string, partition int32) (all []byte) {
	c.t.Helper()
	segments, err := filepath.Glob(filepath.Join(c.Broker(broker).DataDir, fmt.Sprintf("%s-%d", topic, partition), "*.log"))
	must(c.t, err)
	for _, segment := range segments {
		data, err := os.ReadFile(segment)
		if !os.IsNotExist(err) { // it may be being deleted
			must(c.t, err)
		}
		all = append(all, data...)
	}
	return all
}
