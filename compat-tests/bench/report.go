//go:build compat

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/doctest"
)

type report struct {
	Machine string `json:"machine"`
	Rows    []row  `json:"rows"`
}

type row struct {
	Workload string                   `json:"workload"`
	Metric   string                   `json:"metric"`
	Unit     string                   `json:"unit"`
	Brokers  map[harness.Kind]summary `json:"brokers"`
	Ratios   ratios                   `json:"klamm_to,omitempty"` // of the medians
	Targets  []target                 `json:"targets,omitempty"`

	metric *metric
}

// A target bounds Klamm's median, or its ratio to a peer's.
type target struct {
	Peer  harness.Kind `json:"peer,omitempty"`
	Bound float64      `json:"bound"`
	Holds bool         `json:"holds"`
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

func newReport() *report {
	return &report{Machine: fmt.Sprintf("%s/%s, %d cores, %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())}
}

func (r *report) add(w workload, samples map[harness.Kind][]sample) {
	for _, m := range w.metrics {
		row := row{Workload: w.name, Metric: m.name, Unit: m.unit, Brokers: map[harness.Kind]summary{}, Ratios: ratios{}, metric: m}
		for kind, runs := range samples {
			var values []float64
			for _, s := range runs {
				if value, measured := s[m]; measured {
					values = append(values, value)
				}
			}
			if len(values) > 0 {
				row.Brokers[kind] = summarize(values)
			}
		}
		row.judge()
		r.Rows = append(r.Rows, row)
	}
}

func (row *row) judge() {
	m := row.metric
	ours, measured := row.Brokers[klamm]
	if measured && m.atMost > 0 {
		row.Targets = append(row.Targets, target{Bound: m.atMost, Holds: ours.Median <= m.atMost})
	}
	for _, peer := range brokers[1:] {
		theirs := row.Brokers[peer].Median
		if !measured || theirs <= 0 {
			continue
		}
		ratio := ours.Median / theirs
		row.Ratios[peer] = ratio
		if bound := m.ratios[peer]; bound > 0 {
			row.Targets = append(row.Targets, target{Peer: peer, Bound: bound, Holds: ratio == bound || ratio > bound == m.more})
		}
	}
}

func (r *report) missedTargets() error {
	var missed []error
	for _, row := range r.Rows {
		for _, t := range row.Targets {
			if !t.Holds {
				missed = append(missed, fmt.Errorf("%s: %s (%s): %s", row.Workload, row.Metric, row.Unit, t))
			}
		}
	}
	return errors.Join(missed...)
}

// writeFiles keeps every sample, and the chart, in bin/.
func (r *report) writeFiles() error {
	text, err := json.MarshalIndent(r, "", "  ")
	bin := filepath.Join(harness.Root(), "bin")
	return errors.Join(err,
		os.WriteFile(filepath.Join(bin, "bench.json"), append(text, '\n'), 0o644),
		os.WriteFile(filepath.Join(bin, "bench.svg"), r.chart(), 0o644))
}

// writeDocs replaces the table of each workload that has run, and the chart if all of its rows have.
func (r *report) writeDocs() error {
	docs, whole := filepath.Join(harness.Root(), "docs"), true
	var errs []error
	for _, w := range workloads {
		rows := slices.DeleteFunc(slices.Clone(r.Rows), func(row row) bool { return row.Workload != w.name })
		if len(rows) > 0 {
			errs = append(errs, doctest.Replace(filepath.Join(docs, "performance.md"), w.name, markdown(rows)))
		} else if slices.ContainsFunc(w.metrics, func(m *metric) bool { return m.chart != "" }) {
			whole = false
		}
	}
	if whole {
		errs = append(errs, os.WriteFile(filepath.Join(docs, "performance.svg"), r.chart(), 0o644))
	}
	return errors.Join(errs...)
}
