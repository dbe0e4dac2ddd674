//go:build compat

package chaos

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/compat-tests/internal/history"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first run's seed")
	seeds     = flag.Uint64("seeds", 1, "how many runs, each on a new cluster")
	length    = flag.Duration("length", time.Minute, "for how long each run begins new rounds")
	only      = flag.String("faults", "", "a regular expression for the faults to use")
)

// maxShown bounds the anomalies that a failed run prints. Its folder has them all.
const maxShown = 20

func TestClusterUnderFaultsShowsNoAnomaly(t *testing.T) {
	total := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			for name, count := range run(t, seed) {
				total[name] += count
			}
		})
	}
	t.Logf("%d faults: %v", sum(total), total)
}

// run returns how often each fault struck.
func run(t *testing.T, seed uint64) map[string]int {
	plans, err := newPlanner(rand.New(rand.NewPCG(seed, 0)), *only)
	must(t, err)
	c := startCluster(t)
	clients := startClients(t, c, seed)
	defer func() { judge(t, c, clients.events(), seed) }()
	settle := func() {
		must(t, c.settle(harness.Context(t)))
		must(t, clients.awaitProgress(harness.Context(t)))
	}
	settle()

	struck := map[string]int{}
	for began := time.Now(); time.Since(began) < *length; {
		var round errgroup.Group
		for _, s := range plans.nextRound() {
			struck[s.name]++
			round.Go(func() error { return s.strike(c) })
		}
		must(t, round.Wait())
		settle()
	}
	clients.finish(t)
	audit(t, c)
	return struck
}

// judge checks the history, and leaves it in a folder with the brokers' logs.
func judge(t *testing.T, c *cluster, events []history.Event, seed uint64) {
	var found []history.Anomaly
	if !t.Failed() { // otherwise the final readings are missing
		found = history.Check(events, rules)
	}
	for _, anomaly := range found[:min(len(found), maxShown)] {
		t.Error(anomaly)
	}

	var lines, anomalies bytes.Buffer
	must(t, history.Write(&lines, events))
	for _, anomaly := range found {
		fmt.Fprintln(&anomalies, anomaly)
	}
	files := map[string][]byte{"history.jsonl": lines.Bytes(), "anomalies.txt": anomalies.Bytes()}
	for _, b := range c.Brokers {
		files[fmt.Sprintf("broker-%d.log", b.ID)] = []byte(b.Log())
	}
	folder := filepath.Join(harness.Root(), "bin", "chaos", fmt.Sprint("seed-", seed))
	must(t, errors.Join(os.RemoveAll(folder), os.MkdirAll(folder, 0o755)))
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(folder, name), content, 0o644))
	}

	kinds := map[history.Kind]int{}
	for _, e := range events {
		kinds[e.Kind]++
		if e.Kind == history.Fault && t.Failed() {
			t.Logf("%8.3fs %s", e.At.Seconds(), e.Note)
		}
	}
	t.Logf("%d anomalies in %v; see %s", len(found), kinds, folder)
}

func sum(counts map[string]int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
