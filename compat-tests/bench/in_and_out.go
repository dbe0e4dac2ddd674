//go:build compat

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

var (
	inAndOutRate = &metric{name: "In and out", unit: "records/s", more: true, ratios: ratios{kafka: 1.4, kfake: 1}, chart: "franz-go in and out, 100 B"}
	inAndOutCPU  = &metric{name: "Broker CPU", unit: "s/million", ratios: ratios{kafka: 1.0 / 4, kfake: 2.0 / 3}, chart: "Broker CPU for that"}
	inAndOutPeak = &metric{name: "Peak memory", unit: "MiB"}
	largePeak    = &metric{name: "Peak memory", unit: "MiB", atMost: 100}
	largeRate    = &metric{name: "In and out", unit: "records/s", more: true}
	largeCPU     = &metric{name: "Broker CPU", unit: "s/million"}

	// These write with franz-go (idempotent, acks=all, uncompressed), and meanwhile read and check it all.
	inAndOut     = inAndOutWorkload("in-and-out", newRound(1_800_000, valueBytes), inAndOutRate, inAndOutCPU, inAndOutPeak, kafka, kfake)
	largeRecords = inAndOutWorkload("in-and-out-1k", newRound(300_000, 1<<10), largeRate, largeCPU, largePeak)
)

func inAndOutWorkload(name string, r round, rate, cpu, peak *metric, peers ...harness.Kind) workload {
	return workload{
		name: name, metrics: []*metric{rate, cpu, peak}, peers: peers,
		measure: func(ctx context.Context, broker *harness.Broker) (sample, error) {
			c, err := r.measure(ctx, broker)
			return sample{rate: c.perSecond(), cpu: c.cpuMicrosEach(), peak: mebibytes(c.Peak)}, err
		},
	}
}

const roundTopic, roundPartitions = "in-and-out", 6

// A round's record i goes to partition i % roundPartitions. Its value is the noise from byte i on, so that every
// record is different and none costs the client time to make.
type round struct {
	records, size int
	noise         []byte
}

func newRound(records, size int) round {
	noise := make([]byte, records+size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return round{records: records, size: size, noise: noise}
}

func (r round) value(i int) []byte { return r.noise[i:][:r.size] }

func (r round) measure(ctx context.Context, broker *harness.Broker) (cost, error) {
	if err := createTopic(ctx, broker.Addr, roundTopic, roundPartitions, 1, nil); err != nil {
		return cost{}, err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr), kgo.MetadataMinAge(10*time.Millisecond), kgo.ConsumeTopics(roundTopic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return cost{}, err
	}
	defer client.Close()
	var next [roundPartitions]int64
	return warmed(broker, func() (int, error) {
		both, ctx := errgroup.WithContext(ctx)
		both.Go(func() error { return r.produce(ctx, client) })
		both.Go(func() error { return r.consume(ctx, client, &next) })
		return r.records, both.Wait()
	})
}

func (r round) produce(ctx context.Context, client *kgo.Client) error {
	first := kgo.AbortingFirstErrPromise(client)
	for i := range r.records {
		client.Produce(ctx, &kgo.Record{Topic: roundTopic, Partition: int32(i % roundPartitions), Value: r.value(i)}, first.Promise())
	}
	return errors.Join(client.Flush(ctx), first.Err())
}

func (r round) consume(ctx context.Context, client *kgo.Client, next *[roundPartitions]int64) error {
	for read := 0; read < r.records; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("after %d records: %w", read, err)
		}
		for record := range fetches.RecordsAll() {
			p := record.Partition
			i := (int(next[p])*roundPartitions + int(p)) % r.records
			if record.Offset != next[p] || !bytes.Equal(record.Value, r.value(i)) {
				return fmt.Errorf("partition %d gave offset %d where %d was due, or the wrong value", p, record.Offset, next[p])
			}
			next[p]++
			read++
		}
	}
	return nil
}
