//go:build compat

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"text/tabwriter"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

type report struct {
	Machine string `json:"machine"`
	Runs    int    `json:"runs"`
	Rows    []row  `json:"rows"`
}

type row struct {
	Workload string                   `json:"workload"`
	Metric   string                   `json:"metric"`
	Unit     string                   `json:"unit"`
	Brokers  map[harness.Kind]summary `json:"brokers"`
	Ratio    float64                  `json:"klamm_to_kafka,omitzero"` // of the medians
	Target   *target                  `json:"target,omitzero"`
}

type target struct {
	AtMost float64 `json:"at_most"`
	Holds  bool    `json:"holds"`
}

type summary struct {
	Median  float64   `json:"median"`
	Min     float64   `json:"min"`
	Max     float64   `json:"max"`
	Samples []float64 `json:"samples"` // in the order of the runs
}

func summarize(values []float64) summary {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	return summary{Median: (sorted[(n-1)/2] + sorted[n/2]) / 2, Min: sorted[0], Max: sorted[n-1], Samples: values}
}

func newReport(runs int) *report {
	return &report{Machine: fmt.Sprintf("%s/%s, %d cores, %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version()), Runs: runs}
}

func (r *report) add(w workload, samples map[harness.Kind][]sample) {
	for _, m := range w.metrics {
		row := row{Workload: w.name, Metric: m.name, Unit: m.unit, Brokers: map[harness.Kind]summary{}}
		for kind, runs := range samples {
			var values []float64
			for _, s := range runs {
				values = append(values, s[m])
			}
			row.Brokers[kind] = summarize(values)
		}
		klamm, measured := row.Brokers[harness.Klamm]
		atMost := m.atMost
		if kafka := row.Brokers[harness.Kafka]; kafka.Median > 0 {
			row.Ratio = klamm.Median / kafka.Median
			if m.timesLess > 0 {
				atMost = math.Floor(kafka.Median / m.timesLess)
			}
		}
		if measured && atMost > 0 {
			row.Target = &target{AtMost: atMost, Holds: klamm.Median <= atMost}
		}
		r.Rows = append(r.Rows, row)
	}
}

func (r *report) missedTargets() error {
	var missed []error
	for _, row := range r.Rows {
		if row.Target != nil && !row.Target.Holds {
			missed = append(missed, fmt.Errorf("%s: %s is above its target of %v %s", row.Workload, row.Metric, row.Target.AtMost, row.Unit))
		}
	}
	return errors.Join(missed...)
}

func (r *report) writeTable(out io.Writer, brokers []harness.Kind) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "Median (lowest to highest) of %d runs on %s\n\nworkload\tmetric\tunit\t", r.Runs, r.Machine)
	for _, kind := range brokers {
		fmt.Fprintf(table, "%s\t", kind)
	}
	fmt.Fprint(table, "klamm/kafka\ttarget\n")
	for _, row := range r.Rows {
		fmt.Fprintf(table, "%s\t%s\t%s\t", row.Workload, row.Metric, row.Unit)
		for _, kind := range brokers {
			if s, measured := row.Brokers[kind]; measured {
				fmt.Fprintf(table, "%s (%s to %s)", figure(s.Median), figure(s.Min), figure(s.Max))
			}
			fmt.Fprint(table, "\t")
		}
		fmt.Fprintf(table, "%s\t%s\n", ratio(row.Ratio), row.Target)
	}
	return table.Flush()
}

func (t *target) String() string {
	switch {
	case t == nil:
		return ""
	case t.Holds:
		return fmt.Sprintf("at most %v: holds", t.AtMost)
	}
	return fmt.Sprintf("at most %v: MISSED", t.AtMost)
}

// ratio writes what is far below 1 as a fraction.
func ratio(v float64) string {
	switch {
	case v == 0:
		return ""
	case v < 0.5:
		return "1/" + figure(1/v)
	}
	return figure(v)
}

// figure shows at least three digits, and never an exponent.
func figure(v float64) string {
	decimals := 0
	if v > 0 {
		decimals = max(0, 2-int(math.Floor(math.Log10(v))))
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

func (r *report) writeJSON(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
