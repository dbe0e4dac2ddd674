//go:build compat

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// createTopic returns once every partition's leader serves.
func createTopic(ctx context.Context, addr, topic string, partitions int, replicas int16, settings map[string]*string) error {
	client, err := promptClient(addr)
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	admin.SetTimeoutMillis(int32(runTimeout.Milliseconds()))
	if _, err := admin.CreateTopic(ctx, int32(partitions), replicas, settings, topic); err != nil {
		return err
	}
	return awaitServing(ctx, addr, partitions, func(int32) int64 { return 0 }, topic)
}

func deleteTopic(ctx context.Context, addr, topic string) error {
	client, err := promptClient(addr)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = kadm.NewClient(client).DeleteTopic(ctx, topic)
	return err
}

// awaitServing asks each partition's leader for its end, until all of them give the one that is due.
func awaitServing(ctx context.Context, addr string, partitions int, end func(partition int32) int64, topics ...string) error {
	return harness.Poll(ctx, func() error {
		client, err := promptClient(addr)
		if err != nil {
			return err
		}
		defer client.Close()
		listed, err := kadm.NewClient(client).ListEndOffsets(ctx, topics...)
		serving := 0
		listed.Each(func(o kadm.ListedOffset) {
			if o.Err == nil && o.Offset == end(o.Partition) {
				serving++
			}
		})
		if serving < partitions {
			return errors.Join(fmt.Errorf("only %d of %d partitions end where they should", serving, partitions), err, listed.Error())
		}
		return nil
	})
}

// promptClient retries at once, so that the time is the cluster's and not a client's back-off.
func promptClient(addrs ...string) (*kgo.Client, error) {
	return kgo.NewClient(promptOptions(addrs...)...)
}

func promptOptions(addrs ...string) []kgo.Opt {
	const pause = 10 * time.Millisecond
	return []kgo.Opt{
		kgo.SeedBrokers(addrs...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(pause), kgo.RetryBackoffFn(func(int) time.Duration { return pause }),
	}
}
