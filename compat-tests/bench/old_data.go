//go:build compat

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/batch"
)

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
