//go:build compat

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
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

var (
	writesAlone   = &metric{name: "A write alone, 99th percentile", unit: "ms"}
	writesBeside  = &metric{name: "A write beside the reader, 99th percentile", unit: "ms", atMost: 10}
	longestBeside = &metric{name: "The longest of those", unit: "ms", atMost: 100}
	coldRate      = &metric{name: "The reader", unit: "MB/s", more: true}
)

// oldData times writes to a partition while a consumer reads its first 2 GiB from the disk.
var oldData = workload{name: "old-data", metrics: []*metric{writesAlone, writesBeside, longestBeside, coldRate}, once: true, measure: measureOldData}

func measureOldData(ctx context.Context, broker *harness.Broker) (sample, error) {
	if err := createTopic(ctx, broker.Addr, longTopic, 1, 1, nil); err != nil {
		return nil, err
	}
	b := batchOf(recordsIn16KiB, batch.None)
	batches := 2 << 30 / len(b)
	producer, err := newRawProducer(ctx, broker.Addr, longTopic, b, 1, 1)
	if err != nil {
		return nil, err
	}
	defer producer.close()
	if err := errors.Join(producer.fill(batches), evictAll(broker.DataDir)); err != nil {
		return nil, err
	}
	conn, err := dialRaw(ctx, broker.Addr)
	if err != nil {
		return nil, err
	}
	defer conn.close()

	alone, err := timeWrites(producer, func() error { return pause(ctx, roundTime) })
	if err != nil {
		return nil, err
	}
	began, bytes := time.Now(), 0
	beside, err := timeWrites(producer, func() (err error) {
		for offset, size := int64(0), 0; err == nil && bytes < batches*len(b); bytes += size {
			if err = conn.send(fetchFrame(longTopic, offset, 1<<20)); err == nil {
				size, err = conn.receiveBatches(offset, true)
			}
			offset += int64(size/len(b)) * recordsIn16KiB
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return sample{
		writesAlone: milliseconds(alone[len(alone)*99/100]), writesBeside: milliseconds(beside[len(beside)*99/100]),
		longestBeside: milliseconds(beside[len(beside)-1]), coldRate: float64(bytes) / 1e6 / time.Since(began).Seconds(),
	}, nil
}

// timeWrites writes about every millisecond while something else goes on, and returns the times in order of length.
func timeWrites(producer *rawProducer, meanwhile func() error) (times []time.Duration, _ error) {
	done, tick := make(chan error, 1), time.Tick(time.Millisecond)
	go func() { done <- meanwhile() }()
	for {
		began := time.Now()
		if err := producer.fill(1); err != nil {
			return nil, err
		}
		times = append(times, time.Since(began))
		select {
		case err := <-done:
			slices.Sort(times)
			return times, err
		case <-tick:
		}
	}
}

// evictAll takes a folder's logs out of the page cache.
func evictAll(dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".log" {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), evict(file), file.Close()); err != nil {
			return fmt.Errorf("evicting %s: %w", path, err)
		}
		return nil
	})
}
