//go:build compat

package main

import (
	"context"
	"time"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/batch"
)

const (
	wideTopic                  = "wide"
	widePartitions, perRequest = 5000, 100
)

var (
	wideRate   = &metric{name: "Produce", unit: "batches/s", more: true, ratios: ratios{kafka: 3, kfake: 1.5}, chart: "Produce to 5,000 partitions"}
	wideCPU    = &metric{name: "Broker CPU", unit: "µs/batch"}
	widePeak   = &metric{name: "Peak memory", unit: "MiB", ratios: ratios{kafka: 1, kfake: 1}}
	wideCreate = &metric{name: "Create, until all serve", unit: "s", ratios: ratios{kafka: 1.0 / 20}}
	wideBack   = &metric{name: "After kill -9, until all serve", unit: "s", ratios: ratios{kafka: 1.0 / 15}}
)

// wide writes 1 KiB to each of 100 partitions in a request, and goes round 5,000 of them.
var wide = workload{
	name: "wide", metrics: []*metric{wideRate, wideCPU, widePeak}, peers: []harness.Kind{kafka, kfake}, once: true,
	measure: func(ctx context.Context, broker *harness.Broker) (sample, error) {
		producer, _, err := fillWide(ctx, broker, widePartitions)
		if err != nil {
			return nil, err
		}
		defer producer.close()
		c, err := warmed(broker, producer.round)
		c.Units *= perRequest
		return sample{wideRate: c.perSecond(), wideCPU: c.cpuMicrosEach(), widePeak: mebibytes(c.Peak)}, err
	},
}

// wideRestart kills the broker when every partition has a batch that was never synced.
var wideRestart = workload{
	name: "wide-restart", metrics: []*metric{wideCreate, wideBack}, peers: []harness.Kind{kafka}, once: true,
	measure: func(ctx context.Context, broker *harness.Broker) (sample, error) {
		producer, created, err := fillWide(ctx, broker, widePartitions)
		if err != nil {
			return nil, err
		}
		producer.close()
		back, err := crashAndServe(ctx, broker, wideTopic, producer.ends)
		return sample{wideCreate: created.Seconds(), wideBack: back.Seconds()}, err
	},
}

// fillWide makes a topic, says how long that took, and writes a batch to each partition.
func fillWide(ctx context.Context, broker *harness.Broker, partitions int) (_ *rawProducer, created time.Duration, _ error) {
	began := time.Now()
	if err := createTopic(ctx, broker.Addr, wideTopic, partitions, 1, nil); err != nil {
		return nil, 0, err
	}
	created = time.Since(began)
	producer, err := newRawProducer(ctx, broker.Addr, wideTopic, batchOf(1<<10/recordBytes, batch.None), partitions, perRequest)
	if err != nil {
		return nil, 0, err
	}
	return producer, created, producer.fill(partitions / perRequest)
}

// crashAndServe times from the start after kill -9 until each partition has all that it had.
func crashAndServe(ctx context.Context, broker *harness.Broker, topic string, ends []int64) (time.Duration, error) {
	broker.Kill()
	began := time.Now()
	if err := broker.Restart(); err != nil {
		return 0, err
	}
	err := awaitServing(ctx, broker.Addr, len(ends), func(p int32) int64 { return ends[p] }, topic)
	return time.Since(began), err
}
