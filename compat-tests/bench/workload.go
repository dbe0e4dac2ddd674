//go:build compat

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// runTimeout ends a run that hangs.
const runTimeout = 10 * time.Minute

// A workload measures its metrics once, on a broker or a cluster of three that has just started with empty folders.
type workload struct {
	name     string
	metrics  []*metric
	peers    []harness.Kind    // besides Klamm
	settings map[string]string // of each broker
	once     bool              // it takes minutes, so it is not repeated

	// One of these is set.
	measure        func(context.Context, *harness.Broker) (sample, error)
	measureCluster func(context.Context, *harness.Cluster) (sample, error)
}

// A metric is one row of the table. Its targets are for Klamm's median.
type metric struct {
	name, unit string
	more       bool    // more is better
	atMost     float64 // 0 for no such target
	// ratios are Klamm's median over a peer's in the same run: the least if more is better, else the most.
	ratios ratios
	chart  string // its label in the chart, if it is there
}

type ratios map[harness.Kind]float64

// A sample holds a value for each metric of a workload. A peer may lack those that have no target against it.
type sample map[*metric]float64

// repeat has the brokers take turns, so that a change in the machine's speed touches them alike.
func (w workload) repeat(ctx context.Context, kinds []harness.Kind, runs int) (map[harness.Kind][]sample, error) {
	if w.once {
		runs = 1
	}
	samples := map[harness.Kind][]sample{}
	for i := range runs {
		for _, kind := range kinds {
			if kind != klamm && !slices.Contains(w.peers, kind) {
				continue
			}
			fmt.Fprintf(os.Stderr, "%s on %s, run %d of %d\n", w.name, kind, i+1, runs)
			s, err := w.runOn(ctx, kind)
			if err != nil {
				return nil, fmt.Errorf("%s on %s: %w", w.name, kind, err)
			}
			samples[kind] = append(samples[kind], s)
		}
	}
	return samples, nil
}

func (w workload) runOn(ctx context.Context, kind harness.Kind) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	if s, err = w.startAndMeasure(ctx, kind); err != nil {
		return nil, err
	}
	for _, m := range w.metrics {
		if _, ok := s[m]; !ok && (kind == klamm || m.ratios[kind] > 0) {
			return nil, fmt.Errorf("%q was not measured", m.name)
		}
	}
	return s, nil
}

func (w workload) startAndMeasure(ctx context.Context, kind harness.Kind) (sample, error) {
	if w.measureCluster != nil {
		cluster, err := harness.StartCluster(harness.ClusterOptions{Kind: kind, Settings: w.settings})
		if err != nil {
			return nil, err
		}
		s, err := w.measureCluster(ctx, cluster)
		return s, errors.Join(err, cluster.Close())
	}
	program, err := programOf(ctx, kind)
	if err != nil {
		return nil, err
	}
	broker, err := harness.Start(harness.Options{Kind: kind, Program: program, Settings: w.settings})
	if err != nil {
		return nil, err
	}
	s, err := w.measure(ctx, broker)
	return s, errors.Join(err, broker.Close())
}

// pause lets time pass, where that is what is measured.
func pause(ctx context.Context, d time.Duration) error {
	harness.Pause(ctx, d)
	return ctx.Err()
}

func microseconds(d time.Duration) float64 { return d.Seconds() * 1e6 }
func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
func mebibytes(bytes int64) float64        { return float64(bytes) / (1 << 20) }
