//go:build compat

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const wideTopics, partitionsEach = 10, 1000

var (
	toCreated     = &metric{name: "Create, to all leaders serving", unit: "ms", atMost: 10_000}
	toWritten     = &metric{name: "A first record in each", unit: "ms"}
	toLeaders     = &metric{name: "Kill, to all leaders serving", unit: "ms", atMost: 10_000}
	toLeadersBack = &metric{name: "Restart, to full ISRs and preferred leaders", unit: "ms", atMost: 10_000}
)

// manyPartitions has 10,000 partitions with three replicas. Each gets a record before the controller is killed, since
// an empty one has nothing on disk to recover.
var manyPartitions = workload{
	name: "partitions", metrics: []*metric{toCreated, toWritten, toLeaders, toLeadersBack},
	settings: safeCluster, once: true, measureCluster: measurePartitions,
}

func measurePartitions(ctx context.Context, c *harness.Cluster) (sample, error) {
	client, err := promptClient(c.Addrs()...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	controller, err := controllerOf(ctx, c, client)
	if err != nil {
		return nil, err
	}
	victim, survivor := c.Broker(controller), c.Broker(controller%3+1)
	var topics []string
	var records []*kgo.Record
	for i := range wideTopics {
		topics = append(topics, fmt.Sprint("wide-", i))
		for partition := range int32(partitionsEach) {
			records = append(records, &kgo.Record{Topic: topics[i], Partition: partition})
		}
	}

	s := sample{}
	for _, step := range []struct {
		metric *metric
		do     func() error
		end    int64 // of every partition afterwards
	}{
		{toCreated, func() error {
			created, err := kadm.NewClient(client).CreateTopics(ctx, partitionsEach, 3, nil, topics...)
			return errors.Join(err, created.Error())
		}, 0},
		{toWritten, func() error { return client.ProduceSync(ctx, records...).FirstErr() }, 1},
		{toLeaders, func() error {
			victim.Kill()
			return c.Await(ctx, topics, harness.EveryPartition(func(p kmsg.MetadataResponseTopicPartition) bool {
				return p.Leader > 0 && p.Leader != victim.ID
			}))
		}, 1},
		{toLeadersBack, func() error { return bringBack(ctx, c, client, victim) }, 1},
	} {
		began := time.Now()
		if err = step.do(); err == nil {
			err = awaitServing(ctx, survivor.Addr, wideTopics*partitionsEach, func(int32) int64 { return step.end }, topics...)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", step.metric.name, err)
		}
		s[step.metric] = milliseconds(time.Since(began))
	}
	return s, nil
}
