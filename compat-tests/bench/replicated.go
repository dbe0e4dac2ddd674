//go:build compat

package main

import (
	"context"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/batch"
)

var (
	replicatedRate = &metric{name: "Produce, 16 KiB batches", unit: "requests/s", more: true, ratios: ratios{kafka: 5}, chart: "Three replicas, 16 KiB batches"}
	replicatedCPU  = &metric{name: "CPU of all for that", unit: "µs/request"}
	replicatedP50  = &metric{name: "End to end, median", unit: "ms"}
	replicatedP99  = &metric{name: "End to end, 99th percentile", unit: "ms", ratios: ratios{kafka: 1.0 / 5}}
	replicatedPeak = &metric{name: "Peak memory of all", unit: "MiB", ratios: ratios{kafka: 1.0 / 8}}
)

// replicated writes to a partition with three replicas. ZooKeeper's memory and CPU count as Klamm's.
var replicated = workload{
	name: "replicated", metrics: []*metric{replicatedRate, replicatedCPU, replicatedP50, replicatedP99, replicatedPeak},
	peers: []harness.Kind{kafka}, settings: safeCluster, measureCluster: measureReplicated,
}

func measureReplicated(ctx context.Context, c *harness.Cluster) (sample, error) {
	const topic = "replicated"
	first := c.Brokers[0]
	if err := createTopic(ctx, first.Addr, topic, 1, 3, nil); err != nil {
		return nil, err
	}
	if err := c.Await(ctx, []string{topic}, harness.EveryPartition(harness.InSync)); err != nil {
		return nil, err
	}
	metadata, err := first.Metadata(ctx, []string{topic})
	if err != nil {
		return nil, err
	}
	leader := c.Broker(metadata.Topics[0].Partitions[0].Leader)
	producer, err := newRawProducer(ctx, leader.Addr, topic, batchOf(recordsIn16KiB, batch.None), 1, 1)
	if err != nil {
		return nil, err
	}
	defer producer.close()
	produced, err := warmed(c, producer.round)
	if err != nil {
		return nil, err
	}
	// Or the kernel would be writing gigabytes of those to the disk meanwhile.
	if err := deleteTopic(ctx, first.Addr, topic); err != nil {
		return nil, err
	}
	paced, p50, p99, err := endToEnd(ctx, c, first.Addr, 3)
	return sample{
		replicatedRate: produced.perSecond(), replicatedCPU: produced.cpuMicrosEach(),
		replicatedP50: p50, replicatedP99: p99, replicatedPeak: mebibytes(paced.Peak),
	}, err
}
