//go:build compat

package main

import (
	"context"
	"errors"
	"time"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/batch"
)

var (
	timeWithMetrics = &metric{name: "Time with --http, over that without", unit: "times", atMost: 1.03}
	metricsCost     = workload{name: "metrics-cost", metrics: []*metric{timeWithMetrics}, measure: measureMetricsCost}
)

// measureMetricsCost has two brokers take turns of a few milliseconds, since the machine's speed varies by far more
// than is to be measured. The smallest requests show the cost best.
func measureMetricsCost(ctx context.Context, plain *harness.Broker) (_ sample, err error) {
	const turns, requests = 500, 500
	measured, err := harness.Start(harness.Options{Flags: []string{"--http", "127.0.0.1:0"}})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, measured.Close()) }()
	var producers [2]*rawProducer
	for i, broker := range []*harness.Broker{plain, measured} {
		if err := createTopic(ctx, broker.Addr, "small", 1, 1, nil); err != nil {
			return nil, err
		}
		if producers[i], err = newRawProducer(ctx, broker.Addr, "small", batchOf(1, batch.None), 1, 1); err != nil {
			return nil, err
		}
		defer producers[i].close()
	}
	var quotients []float64
	for turn := range turns {
		var took [2]time.Duration
		for _, i := range []int{turn % 2, 1 - turn%2} {
			began := time.Now()
			if err := producers[i].fill(requests); err != nil {
				return nil, err
			}
			took[i] = time.Since(began)
		}
		quotients = append(quotients, took[1].Seconds()/took[0].Seconds())
	}
	return sample{timeWithMetrics: summarize(quotients).Median}, nil
}
