//go:build compat && slow

package exactlyonce

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestStreamsCountsExactlyAfterKillsAndRestoresFromItsChangelog(t *testing.T) {
	onOneAndThree(t, nil, func(t *testing.T, c cluster) {
		const input, output, partitions = "lines", "counts", 3
		c.create(partitions, input, output)
		stop := c.feed(input, partitions, func(n int) string { return fmt.Sprintf("every a%d b%d", n%7, n%31) })
		folder := t.TempDir()
		state := filepath.Join(folder, "state")
		command := jvm([]string{"word-count", "streams/*"}, "WordCount", c.Bootstrap(), input, output, state)
		command.Args = append([]string{"-Djava.io.tmpdir=" + folder}, command.Args...) // for RocksDB's library, which a kill leaves behind
		app := harness.Background(t, command)
		awaitCounts := func() { c.awaitMoreCommits(app, "word-count", "word-count-counts-repartition") }
		awaitCounts()

		for range 2 {
			app.Kill()
			must(t, os.RemoveAll(state))
			app = harness.Background(t, command)
			_, err := app.AwaitLine(harness.Context(t), "restored ")
			must(t, err)
			awaitCounts()
		}
		c.crash(c.coordinator(c.admin.FindGroupCoordinators, "word-count"), awaitCounts)
		awaitCounts()

		// Every word's counts must run 1, 2, 3 up to how often it was written.
		want := map[string][]string{}
		for _, lines := range stop() {
			for word := range strings.FieldsSeq(strings.Join(lines, " ")) {
				want[word] = append(want[word], fmt.Sprint(len(want[word])+1))
			}
		}
		c.awaitCommitted("word-count", input, c.awaitStable(input))
		c.awaitCommitted("word-count", "word-count-counts-repartition", c.awaitStable("word-count-counts-repartition"))
		got := map[string][]string{}
		for _, r := range c.records(output, kgo.ReadCommitted()) {
			got[string(r.Key)] = append(got[string(r.Key)], string(r.Value))
		}
		checkSame(t, got, want)
		t.Logf("%d lines were counted", len(want["every"]))
	})
}

// awaitMoreCommits waits until a group has moved on in a topic twice, since the first may have been under way.
func (c cluster) awaitMoreCommits(app *harness.Process, group, topic string) {
	c.t.Helper()
	seen := map[int64]bool{}
	await(c.t, app, func() error {
		admin := kadm.NewClient(c.newcomer())
		defer admin.Close()
		fetched, err := admin.FetchOffsets(harness.Context(c.t), group)
		if err := errors.Join(err, fetched.Error()); err != nil {
			return err
		}
		var sum int64
		for _, o := range fetched[topic] {
			sum += o.At
		}
		if seen[sum] = true; len(seen) < 3 {
			return fmt.Errorf("%s stays at %d in %s", group, sum, topic)
		}
		return nil
	})
}
