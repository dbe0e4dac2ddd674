//go:build compat

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// runTimeout ends a run that hangs.
const runTimeout = 10 * time.Minute

// A workload measures its metrics once, on a broker or a cluster of three that has just started with empty folders.
type workload struct {
	name      string
	metrics   []*metric
	settings  map[string]string // of each broker
	klammOnly bool

	// One of these is set.
	measure        func(context.Context, *harness.Broker) (sample, error)
	measureCluster func(context.Context, *harness.Cluster) (sample, error)
}

// A metric is one row of the table.
type metric struct {
	name, unit string
	atMost     float64 // the target for Klamm's median; 0 for none
	timesLess  float64 // or the target is Kafka's median in the same run, divided by this
}

// A sample holds a value for each metric of a workload.
type sample map[*metric]float64

func (w workload) runOn(ctx context.Context, kind harness.Kind) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	if s, err = w.startAndMeasure(ctx, kind); err != nil {
		return nil, err
	}
	for _, m := range w.metrics {
		if _, ok := s[m]; !ok {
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
	broker, err := harness.Start(harness.Options{Kind: kind, Settings: w.settings})
	if err != nil {
		return nil, err
	}
	s, err := w.measure(ctx, broker)
	return s, errors.Join(err, broker.Close())
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
func mebibytes(bytes int64) float64        { return float64(bytes) / (1 << 20) }
