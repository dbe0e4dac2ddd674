//go:build compat

package compat

import (
	"fmt"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestJavaAndFranzGoShareAGroupOnTheConsumerProtocol(t *testing.T) {
	t.Parallel()
	g := newGroup(t)
	leaver := g.join(java{}, settings{"group.protocol": "consumer"})
	stayer := g.join(franz{}, settings{"group.protocol": "consumer"})
	harness.Eventually(t, func() error {
		groups, err := g.admin.DescribeConsumerGroups(harness.Context(t), groupName)
		if d := groups[groupName]; err == nil && (d.State != "Stable" || len(d.Members) != 2) {
			return fmt.Errorf("the group is %q with %d members: %w", d.State, len(d.Members), d.Err)
		}
		return err
	})
	g.checkConsumedOnce(g.write())
	for name, m := range map[string]member{"java": leaver, "franz-go": stayer} {
		if read := partitionsOf(m.records(t)); len(read) != groupPartitions/2 {
			t.Errorf("%s read partitions %v, want half of %d", name, read, groupPartitions)
		}
	}

	leaver.stop(t) // commits as it closes
	g.write()
	g.checkConsumedOnce(g.written)
}
