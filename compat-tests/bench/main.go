//go:build compat

// Bench measures Klamm and the real Kafka as processes, one at a time and on the same work. It prints medians,
// spreads and ratios, and exits with status 1 if Klamm misses a target.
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
	"slices"
	"strings"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

var (
	workloads = []workload{start, inAndOut, compaction, failover, manyPartitions}
	brokers   = []harness.Kind{harness.Klamm, harness.Kafka}
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	chosenWorkloads := choose("workload", workloads, func(w workload) string { return w.name })
	chosenBrokers := choose("broker", brokers, func(k harness.Kind) string { return string(k) })
	runs := flag.Int("runs", 5, "how many times to measure each workload on each broker")
	jsonPath := flag.String("json", "", "also write every sample to this `file`")
	flag.Parse()
	if *runs < 1 || flag.NArg() > 0 {
		return errors.New("there are only flags, and -runs must be at least 1")
	}

	r := newReport(*runs)
	for _, w := range *chosenWorkloads {
		samples := map[harness.Kind][]sample{}
		// The brokers take turns, so that a change in the machine's speed touches them alike.
		for i := range *runs {
			for _, kind := range *chosenBrokers {
				if w.klammOnly && kind != harness.Klamm {
					continue
				}
				fmt.Fprintf(os.Stderr, "%s on %s, run %d of %d\n", w.name, kind, i+1, *runs)
				s, err := w.runOn(ctx, kind)
				if err != nil {
					return fmt.Errorf("%s on %s: %w", w.name, kind, err)
				}
				samples[kind] = append(samples[kind], s)
			}
		}
		r.add(w, samples)
	}
	err := r.writeTable(os.Stdout, *chosenBrokers)
	if *jsonPath != "" {
		err = errors.Join(err, r.writeJSON(*jsonPath))
	}
	return errors.Join(err, r.missedTargets())
}

// choose defines a flag that narrows a list to one entry.
func choose[T any](flagName string, all []T, nameOf func(T) string) *[]T {
	var names []string
	for _, entry := range all {
		names = append(names, nameOf(entry))
	}
	list, chosen := strings.Join(names, ", "), all
	flag.Func(flagName, "run only the one of this `name`: "+list, func(name string) error {
		i := slices.Index(names, name)
		if i < 0 {
			return fmt.Errorf("want one of %s", list)
		}
		chosen = all[i : i+1]
		return nil
	})
	return &chosen
}
