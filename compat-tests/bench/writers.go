//go:build compat

package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// transactions has 8 producers commit transactions of one record.
var transactions = writersWorkload("transactions", "Transactions", 8, nil,
	func(i int) kgo.Opt { return kgo.TransactionalID(fmt.Sprint("writer-", i)) },
	func(ctx context.Context, client *kgo.Client) error {
		if err := client.BeginTransaction(); err != nil {
			return err
		}
		return errors.Join(writeOne(ctx, client), client.EndTransaction(ctx, kgo.TryCommit))
	})

// flush has 64 producers wait for each record, on a partition that syncs before it answers.
var flush = writersWorkload("flush", "Synced records", 64, map[string]*string{"flush.messages": new("1")},
	func(i int) kgo.Opt { return kgo.ClientID(fmt.Sprint("writer-", i)) }, writeOne)

const writersTopic = "writers"

func writeOne(ctx context.Context, client *kgo.Client) error {
	return client.ProduceSync(ctx, &kgo.Record{Topic: writersTopic, Value: make([]byte, valueBytes)}).FirstErr()
}

// writersWorkload has clients take a step again and again, each waiting for its own, on one partition.
func writersWorkload(
	name, what string, writers int, settings map[string]*string, option func(i int) kgo.Opt, step func(context.Context, *kgo.Client) error,
) workload {
	rate, cpu := &metric{name: what, unit: "per second", more: true}, &metric{name: "Broker CPU", unit: "µs each"}
	peak := &metric{name: "Peak memory", unit: "MiB"}
	measure := func(ctx context.Context, broker *harness.Broker) (sample, error) {
		if err := createTopic(ctx, broker.Addr, writersTopic, 1, 1, settings); err != nil {
			return nil, err
		}
		clients := make([]*kgo.Client, writers)
		for i := range clients {
			client, err := kgo.NewClient(append(promptOptions(broker.Addr), option(i))...)
			if err != nil {
				return nil, err
			}
			defer client.Close()
			clients[i] = client
		}
		c, err := warmed(broker, func() (int, error) {
			var all errgroup.Group
			var steps atomic.Int64
			began := time.Now()
			for _, client := range clients {
				all.Go(func() (err error) {
					for ; err == nil && time.Since(began) < roundTime; steps.Add(1) {
						err = step(ctx, client)
					}
					return err
				})
			}
			err := all.Wait()
			return int(steps.Load()), err
		})
		return sample{rate: c.perSecond(), cpu: c.cpuMicrosEach(), peak: mebibytes(c.Peak)}, err
	}
	return workload{name: name, metrics: []*metric{rate, cpu, peak}, peers: []harness.Kind{kafka}, once: true, measure: measure}
}
