//go:build compat

// Bench measures Klamm and its peers as processes, one at a time and on the same work. It prints medians, spreads
// and ratios, and exits with status 1 if Klamm misses a target.
//
// A workload is one file, and one entry in the list below.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

var workloads = []workload{
	raw, inAndOut, latency, wide, wideRestart, replicated, start, perfTools, transactions, flush, metricsCost,
	largeRecords, compaction, failover, manyPartitions, logGrowth, oldData, idle, growth,
}

func main() {
	debug.SetGCPercent(1000) // the load's own collector would take the cores from the broker
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	chosenWorkloads := choose("workload", workloads, slices.Concat(rawSteps(), growthSteps()), func(w workload) string { return w.name })
	chosenBrokers := choose("broker", brokers, nil, func(k harness.Kind) string { return string(k) })
	runs := flag.Int("runs", 3, "how many times to measure each workload on each broker")
	docs := flag.Bool("docs", false, "write the figures and the chart into docs/performance.md")
	flag.Parse()
	if *runs < 1 || flag.NArg() > 0 {
		return errors.New("there are only flags, and -runs must be at least 1")
	}

	r := newReport()
	var failed []error
	for _, w := range *chosenWorkloads {
		samples, err := w.repeat(ctx, *chosenBrokers, *runs)
		if failed = append(failed, err); err == nil {
			r.add(w, samples)
		}
	}
	failed = append(failed, r.writeTable(os.Stdout), r.writeFiles())
	if *docs {
		failed = append(failed, r.writeDocs())
	}
	return errors.Join(append(failed, r.missedTargets())...)
}

// choose defines a flag that picks entries by name. Without it, the usual ones are chosen.
func choose[T any](flagName string, usual, others []T, nameOf func(T) string) *[]T {
	all := slices.Concat(usual, others)
	var names []string
	for _, entry := range all {
		names = append(names, nameOf(entry))
	}
	list, chosen := strings.Join(names, ", "), usual
	flag.Func(flagName, "run only those with these `names`, between commas: "+list, func(value string) error {
		chosen = nil
		for name := range strings.SplitSeq(value, ",") {
			i := slices.Index(names, name)
			if i < 0 {
				return fmt.Errorf("want some of %s", list)
			}
			chosen = append(chosen, all[i])
		}
		return nil
	})
	return &chosen
}
