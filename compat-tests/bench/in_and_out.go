//go:build compat

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

var (
	inRate  = &metric{name: "in", unit: "records/s"}
	outRate = &metric{name: "out", unit: "records/s"}
	inCPU   = &metric{name: "broker CPU, in", unit: "ms"}
	outCPU  = &metric{name: "broker CPU, out", unit: "ms"}
	peakRSS = &metric{name: "peak memory", unit: "MiB", atMost: 100}
)

// inAndOut writes a million records of 1 KiB with franz-go (idempotent, acks=all, uncompressed), then reads and
// checks them all. A smaller round goes first, to warm up Kafka's compiler.
var inAndOut = workload{
	name:    "in-and-out",
	metrics: []*metric{inRate, outRate, inCPU, outCPU, peakRSS},
	measure: func(ctx context.Context, broker *harness.Broker) (sample, error) {
		if _, err := newRound("warm-up", 300_000).measure(ctx, broker); err != nil {
			return nil, err
		}
		return newRound("measured", 1_000_000).measure(ctx, broker)
	},
}

const (
	roundPartitions = 6
	valueBytes      = 1 << 10
)

// A round's record i goes to partition i % roundPartitions. Its value is the noise from byte i on, so that every
// record is different and none costs the client time to make.
type round struct {
	topic   string
	records int
	noise   []byte
}

func newRound(topic string, records int) round {
	noise := make([]byte, records+valueBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return round{topic, records, noise}
}

func (r round) value(i int) []byte { return r.noise[i:][:valueBytes] }

func (r round) measure(ctx context.Context, broker *harness.Broker) (sample, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, roundPartitions, 1, nil, r.topic); err != nil {
		return nil, err
	}
	// The first record of each partition waits out its leader's start, which is not what is measured.
	if err := r.produce(ctx, client, 0, roundPartitions); err != nil {
		return nil, err
	}

	s := sample{}
	timed := func(rate, cpu *metric, work func() error) error {
		before, errBefore := broker.Usage()
		began := time.Now()
		err := work()
		s[rate] = float64(r.records) / time.Since(began).Seconds()
		after, errAfter := broker.Usage()
		s[cpu], s[peakRSS] = milliseconds(after.CPU-before.CPU), mebibytes(after.PeakRSS)
		return errors.Join(errBefore, err, errAfter)
	}
	if err := timed(inRate, inCPU, func() error { return r.produce(ctx, client, roundPartitions, r.records) }); err != nil {
		return nil, err
	}
	return s, timed(outRate, outCPU, func() error { return r.consume(ctx, client) })
}

func (r round) produce(ctx context.Context, client *kgo.Client, from, to int) error {
	first := kgo.AbortingFirstErrPromise(client)
	for i := from; i < to; i++ {
		client.Produce(ctx, &kgo.Record{Topic: r.topic, Partition: int32(i % roundPartitions), Value: r.value(i)}, first.Promise())
	}
	return errors.Join(client.Flush(ctx), first.Err())
}

func (r round) consume(ctx context.Context, client *kgo.Client) error {
	client.AddConsumeTopics(r.topic)
	var next [roundPartitions]int64
	for read := 0; read < r.records; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("after %d records: %w", read, err)
		}
		for record := range fetches.RecordsAll() {
			p := record.Partition
			i := int(next[p])*roundPartitions + int(p)
			if record.Offset != next[p] || i >= r.records || !bytes.Equal(record.Value, r.value(i)) {
				return fmt.Errorf("partition %d gave offset %d where %d was due, or the wrong value", p, record.Offset, next[p])
			}
			next[p]++
			read++
		}
	}
	return nil
}
