//go:build compat

package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/batch"
)

const longTopic = "long"

var (
	lookUp       = newGrowing("Fetch at a random offset", "µs", "1 GiB", "10 GiB", constant)
	crashRestart = newGrowing("Serving after kill -9", "ms", "1 GiB", "10 GiB", constant)
	logMemory    = newGrowing("Peak memory", "MiB", "1 GiB", "10 GiB", constant)
)

// logGrowth fills one partition with batches of 16 KiB, to just under a whole number of segments, so that a crash
// leaves as much to recover as it can.
var logGrowth = workload{
	name: "log-growth", metrics: slices.Concat(lookUp.metrics(), crashRestart.metrics(), logMemory.metrics()), once: true,
	measure: func(ctx context.Context, broker *harness.Broker) (sample, error) {
		if err := createTopic(ctx, broker.Addr, longTopic, 1, 1, nil); err != nil {
			return nil, err
		}
		s, b, batches := sample{}, batchOf(recordsIn16KiB, batch.None), 0
		for size, gibibytes := range []int{1, 10} {
			more := gibibytes*(1<<30/len(b)) - 1 - batches
			lookedUp, c, err := growLog(ctx, broker, b, batches, more)
			if batches += more; err != nil {
				return nil, err
			}
			back, err := crashAndServe(ctx, broker, longTopic, []int64{int64(batches) * recordsIn16KiB})
			if err != nil {
				return nil, err
			}
			lookUp.set(s, size, microseconds(lookedUp))
			crashRestart.set(s, size, milliseconds(back))
			logMemory.set(s, size, mebibytes(c.Peak))
		}
		return s, nil
	},
}

// growLog adds batches, and returns the median time of a fetch of one.
func growLog(ctx context.Context, broker *harness.Broker, b batch.Batch, have, more int) (time.Duration, cost, error) {
	producer, err := newRawProducer(ctx, broker.Addr, longTopic, b, 1, 1)
	if err != nil {
		return 0, cost{}, err
	}
	defer producer.close()
	producer.ends[0] = int64(have) * recordsIn16KiB
	random, times := rand.New(rand.NewPCG(1, 2)), make([]time.Duration, 5000)
	c, err := costOf(broker, func() error {
		if err := producer.fill(more); err != nil {
			return err
		}
		for i := range times {
			offset := int64(random.IntN(have+more)) * recordsIn16KiB
			frame, began := fetchFrame(longTopic, offset+recordsIn16KiB/2, 1), time.Now()
			if err := producer.send(frame); err != nil {
				return err
			}
			if _, err := producer.receiveBatches(offset, true); err != nil {
				return err
			}
			times[i] = time.Since(began)
		}
		return nil
	})
	slices.Sort(times)
	return times[len(times)/2], c, err
}
