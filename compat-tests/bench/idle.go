//go:build compat

package main

import (
	"context"
	"time"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

var (
	idleCPU    = &metric{name: "Broker CPU", unit: "% of a core", atMost: 1}
	idleMemory = &metric{name: "Memory", unit: "MiB"}
)

// idle leaves a broker alone with 10,000 partitions that each hold a batch. After the first checkpoint, which syncs
// them, it measures over the next.
var idle = workload{
	name: "idle", metrics: []*metric{idleCPU, idleMemory}, once: true,
	settings: map[string]string{"log.flush.offset.checkpoint.interval.ms": "10000", "log.retention.check.interval.ms": "10000"},
	measure: func(ctx context.Context, broker *harness.Broker) (sample, error) {
		if _, err := makePartitions(ctx, broker, 10_000); err != nil {
			return nil, err
		}
		if err := pause(ctx, 25*time.Second); err != nil {
			return nil, err
		}
		c, err := costOf(broker, func() error { return pause(ctx, 20*time.Second) })
		return sample{idleCPU: c.percentOfCore(), idleMemory: mebibytes(c.RSS)}, err
	},
}
