//go:build compat

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/batch"
)

// A rawStep is one kind of request on one connection, to a topic of one partition.
type rawStep struct {
	name      string
	rate, cpu *metric
	records   int // in a batch
	codec     batch.Codec
	fetch     bool
}

const recordsIn16KiB = 16 << 10 / recordBytes

var (
	allRawSteps = []rawStep{
		produceStep("produce-small", "one 100 B record", 1, batch.None, ratios{kafka: 5, kfake: 2, floor: 0.6}),
		produceStep("produce-16k", "16 KiB batches", recordsIn16KiB, batch.None, ratios{kafka: 4, kfake: 1.5, floor: 0.7}),
		produceStep("produce-zstd", "600 records in zstd", 600, batch.Zstd, ratios{kafka: 2, floor: 0.7}),
		produceStep("produce-1m", "1 MB batches", 1_000_000/recordBytes, batch.None, ratios{kafka: 1, kfake: 1}),
		{
			name: "fetch", records: recordsIn16KiB, fetch: true,
			rate: &metric{name: "Fetch, 1 MiB at a time", unit: "MB/s", more: true, ratios: ratios{kafka: 1.25, kfake: 3}, chart: "Fetch"},
			cpu:  &metric{name: "Broker CPU for that", unit: "µs/MB", ratios: ratios{kafka: 2.0 / 3}},
		},
	}
	rawPeak = &metric{name: "Peak memory", unit: "MiB", ratios: ratios{kafka: 1.0 / 15, kfake: 1}, chart: "Peak memory"}

	// raw takes all the steps on one run of the broker.
	raw = rawWorkload("raw", rawPeak, allRawSteps...)
)

func produceStep(name, what string, records int, codec batch.Codec, targets ratios) rawStep {
	return rawStep{
		name: name, records: records, codec: codec,
		rate: &metric{name: "Produce, " + what, unit: "requests/s", more: true, ratios: targets, chart: "Produce, " + what},
		cpu:  &metric{name: "Broker CPU for that", unit: "µs/request"},
	}
}

// rawSteps lets each step be run alone.
func rawSteps() (alone []workload) {
	for _, step := range allRawSteps {
		alone = append(alone, rawWorkload(step.name, &metric{name: rawPeak.name, unit: rawPeak.unit}, step))
	}
	return alone
}

func rawWorkload(name string, peak *metric, steps ...rawStep) workload {
	w := workload{name: name, peers: []harness.Kind{kafka, kfake, floor}, settings: map[string]string{"log.segment.delete.delay.ms": "0"}}
	for _, step := range steps {
		w.metrics = append(w.metrics, step.rate, step.cpu)
	}
	w.metrics = append(w.metrics, peak)
	w.measure = func(ctx context.Context, broker *harness.Broker) (sample, error) {
		s := sample{}
		for _, step := range steps {
			if step.fetch && broker.Kind == floor {
				continue
			}
			c, err := step.measure(ctx, broker)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", step.name, err)
			}
			s[step.rate], s[step.cpu], s[peak] = c.perSecond(), c.cpuMicrosEach(), mebibytes(c.Peak)
		}
		return s, nil
	}
	return w
}

// measure deletes its topic afterwards, so that the next step does not pay for writing it to the disk.
func (step rawStep) measure(ctx context.Context, broker *harness.Broker) (_ cost, err error) {
	if broker.Kind != floor {
		if err := createTopic(ctx, broker.Addr, step.name, 1, 1, nil); err != nil {
			return cost{}, err
		}
		defer func() { err = errors.Join(err, deleteTopic(ctx, broker.Addr, step.name)) }()
	}
	b := batchOf(step.records, step.codec)
	producer, err := newRawProducer(ctx, broker.Addr, step.name, b, 1, 1)
	if err != nil {
		return cost{}, err
	}
	defer producer.close()
	if !step.fetch {
		return warmed(broker, producer.round)
	}
	batches := roundBytes / len(b)
	if err := producer.fill(batches); err != nil {
		return cost{}, err
	}
	c, err := warmed(broker, newRawConsumer(producer.rawConn, step.name, b, batches).round)
	c.Units /= 1e6
	return c, err
}

// rawConsumer reads a log of equal batches in steps of 1 MiB, from its start to its end and then again.
type rawConsumer struct {
	*rawConn
	frames [][]byte
	stride int64 // offsets in a step
	done   int
}

func newRawConsumer(conn *rawConn, topic string, b batch.Batch, batches int) *rawConsumer {
	const fetchBytes = 1 << 20
	perFetch := fetchBytes / len(b)
	c := &rawConsumer{rawConn: conn, stride: int64(perFetch) * int64(b.RecordCount())}
	for i := range batches / perFetch {
		c.frames = append(c.frames, fetchFrame(topic, int64(i)*c.stride, fetchBytes))
	}
	return c
}

// round returns the bytes that it has read. Offsets are checked in every answer, and CRCs in the first pass.
func (c *rawConsumer) round() (bytes int, _ error) {
	step := func(i int) int { return (c.done + i) % len(c.frames) }
	heard, err := c.pipeline(1<<30, func(i int) []byte { return c.frames[step(i)] }, func(i int) error {
		size, err := c.receiveBatches(int64(step(i))*c.stride, c.done+i < len(c.frames))
		bytes += size
		return err
	})
	c.done += heard
	return bytes, err
}
