//go:build compat && slow

package exactlyonce

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestJobCopiesExactlyOnceThoughItAndBrokersAreKilled(t *testing.T) {
	for _, l := range libraries(t) {
		t.Run(l.name, func(t *testing.T) {
			onOneAndThree(t, nil, func(t *testing.T, c cluster) { copyThroughKills(t, c, l) })
		})
	}
}

func copyThroughKills(t *testing.T, c cluster, l library) {
	const input, output, group, partitions = "input", "output", "copiers", 6
	c.create(partitions, input, output)
	stop := c.feed(input, partitions, func(n int) string { return fmt.Sprint("record ", n) })
	jobs := map[string]*harness.Process{} // by transactional id
	start := func(id string) {
		jobs[id] = harness.Background(t, with(l.job, c.Bootstrap(), input, output, group, id))
	}
	awaitCommits := func() {
		for _, job := range jobs {
			awaitNext(t, job, "committed")
		}
	}
	start("a")
	start("b")
	awaitCommits()

	// Each round kills a job in a transaction, which its next run must abort, and one at about its commit. Then it
	// kills a broker under an open transaction.
	for _, victim := range []func() *harness.Broker{
		func() *harness.Broker { return c.coordinator(c.admin.FindTxnCoordinators, "a") },
		func() *harness.Broker { return c.coordinator(c.admin.FindGroupCoordinators, group) },
		c.controller,
	} {
		for id, moment := range map[string]string{"a": "written", "b": "committed"} {
			awaitNext(t, jobs[id], moment)
			jobs[id].Kill()
			start(id)
		}
		awaitCommits()
		broker := victim()
		awaitNext(t, jobs["a"], "written")
		c.crash(broker, awaitCommits)
		awaitCommits()
	}

	want := stop()
	c.awaitCommitted(group, input, c.awaitStable(input))
	for _, values := range want {
		for i := range values {
			values[i] = strings.ToUpper(values[i])
		}
	}
	checkSame(t, c.read(output, kgo.ReadCommitted()), want)
	aborted := c.read(output, kgo.ReadUncommitted()).count() - want.count()
	if aborted <= 0 {
		t.Error("no kill has hit an open transaction")
	}
	t.Logf("%d records were committed, and %d aborted", want.count(), aborted)
}

func (c cluster) controller() *harness.Broker {
	metadata, err := c.admin.BrokerMetadata(harness.Context(c.t))
	must(c.t, err)
	return c.Broker(metadata.Controller)
}
