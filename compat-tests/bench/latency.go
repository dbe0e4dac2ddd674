//go:build compat

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const pacedRate, pacedRecords = 2000, 5000

var (
	latencyP50  = &metric{name: "Median", unit: "ms", ratios: ratios{kfake: 1}}
	latencyP99  = &metric{name: "99th percentile", unit: "ms", ratios: ratios{kafka: 1.0 / 4, kfake: 1}, chart: "End to end, 99th percentile"}
	latencyCPU  = &metric{name: "Broker CPU", unit: "% of a core"}
	latencyPeak = &metric{name: "Peak memory", unit: "MiB"}
)

var latency = workload{
	name: "latency", metrics: []*metric{latencyP50, latencyP99, latencyCPU, latencyPeak}, peers: []harness.Kind{kafka, kfake}, once: true,
	measure: func(ctx context.Context, broker *harness.Broker) (sample, error) {
		c, p50, p99, err := endToEnd(ctx, broker, broker.Addr, 1)
		return sample{latencyP50: p50, latencyP99: p99, latencyCPU: c.percentOfCore(), latencyPeak: mebibytes(c.Peak)}, err
	},
}

// endToEnd writes 2,000 records a second with franz-go (idempotent, acks=all, no linger), and times each from the
// call that hands it over until a consumer has it, in milliseconds.
func endToEnd(ctx context.Context, brokers meter, addr string, replicas int16) (c cost, p50, p99 float64, err error) {
	const topic = "latency"
	if err := createTopic(ctx, addr, topic, 1, replicas, nil); err != nil {
		return cost{}, 0, 0, err
	}
	client, err := promptClient(addr)
	if err != nil {
		return cost{}, 0, 0, err
	}
	defer client.Close()
	client.AddConsumeTopics(topic)

	var rounds [][]time.Duration
	c, err = warmed(brokers, func() (int, error) {
		both, ctx := errgroup.WithContext(ctx)
		began := time.Now()
		both.Go(func() error { return producePaced(ctx, client, topic, began) })
		both.Go(func() error {
			delays, err := consumeTimed(ctx, client, began)
			rounds = append(rounds, delays)
			return err
		})
		return pacedRecords, both.Wait()
	})
	if err != nil {
		return cost{}, 0, 0, err
	}
	delays := slices.Concat(rounds[len(rounds)-measuredRounds:]...)
	slices.Sort(delays)
	return c, milliseconds(delays[len(delays)/2]), milliseconds(delays[len(delays)*99/100]), nil
}

// producePaced keeps to its timetable, however slow the answers are. A value starts with the time of its sending.
func producePaced(ctx context.Context, client *kgo.Client, topic string, began time.Time) error {
	first := kgo.AbortingFirstErrPromise(client)
	for i := range time.Duration(pacedRecords) {
		time.Sleep(i*time.Second/pacedRate - time.Since(began))
		value := make([]byte, valueBytes)
		binary.BigEndian.PutUint64(value, uint64(time.Since(began)))
		client.Produce(ctx, &kgo.Record{Topic: topic, Value: value}, first.Promise())
	}
	return errors.Join(client.Flush(ctx), first.Err())
}

func consumeTimed(ctx context.Context, client *kgo.Client, began time.Time) ([]time.Duration, error) {
	delays := make([]time.Duration, 0, pacedRecords)
	for len(delays) < pacedRecords {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("after %d records: %w", len(delays), err)
		}
		for record := range fetches.RecordsAll() {
			delays = append(delays, time.Since(began)-time.Duration(binary.BigEndian.Uint64(record.Value)))
		}
	}
	return delays, nil
}
