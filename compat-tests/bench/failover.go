//go:build compat

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const failoverTopic = "failover"

var (
	leaderKilled      = &metric{name: "Leader killed, to a write", unit: "ms", ratios: ratios{kafka: 1.0 / 6}}
	controllerKilled  = &metric{name: "Controller killed, to a write", unit: "ms", ratios: ratios{kafka: 1.0 / 6}}
	coordinatorKilled = &metric{name: "Coordinator killed, to a write and a commit", unit: "ms", ratios: ratios{kafka: 1.0 / 6}}
)

// failover measures from kill -9 of a broker until a partition that it led takes a write with acks=all. Only the
// broker that is killed as the controller is the controller.
var failover = workload{
	name: "failover", metrics: []*metric{leaderKilled, controllerKilled, coordinatorKilled},
	peers: []harness.Kind{kafka}, settings: safeCluster, once: true, measureCluster: measureFailover,
}

func measureFailover(ctx context.Context, c *harness.Cluster) (sample, error) {
	client, err := promptClient(c.Addrs()...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, 3, 3, nil, failoverTopic); err != nil {
		return nil, err
	}
	if err := c.Await(ctx, []string{failoverTopic}, harness.EveryPartition(harness.InSync)); err != nil {
		return nil, err
	}
	s := sample{}
	for _, m := range []*metric{leaderKilled, controllerKilled, coordinatorKilled} {
		if s[m], err = failOver(ctx, c, m); err != nil {
			return nil, fmt.Errorf("%s: %w", m.name, err)
		}
	}
	return s, nil
}

func failOver(ctx context.Context, c *harness.Cluster, m *metric) (float64, error) {
	client, err := promptClient(c.Addrs()...)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	controller, err := controllerOf(ctx, c, client)
	if err != nil {
		return 0, err
	}
	victim := c.Broker(controller%3 + 1)
	if m == controllerKilled {
		victim = c.Broker(controller)
	}
	work, err := workFor(ctx, victim, client, m == coordinatorKilled)
	if err == nil {
		err = harness.Poll(ctx, work)
	}
	if err != nil {
		return 0, err
	}

	killed := time.Now()
	victim.Kill()
	if err := harness.Poll(ctx, work); err != nil {
		return 0, err
	}
	return milliseconds(time.Since(killed)), bringBack(ctx, c, client, victim)
}

// workFor returns a write to a partition that the broker leads, perhaps with a commit to a group that it coordinates.
func workFor(ctx context.Context, b *harness.Broker, client *kgo.Client, commit bool) (func() error, error) {
	metadata, err := b.Metadata(ctx, []string{failoverTopic})
	if err != nil {
		return nil, err
	}
	partitions := metadata.Topics[0].Partitions
	led := slices.IndexFunc(partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader == b.ID })
	if led < 0 {
		return nil, fmt.Errorf("broker %d leads no partition", b.ID)
	}
	write := func() error {
		return client.ProduceSync(ctx, &kgo.Record{Topic: failoverTopic, Partition: partitions[led].Partition}).FirstErr()
	}
	if !commit {
		return write, nil
	}

	admin, group, tried := kadm.NewClient(client), "", 0
	err = harness.Poll(ctx, func() error {
		group, tried = fmt.Sprint("group-", tried), tried+1
		if found := admin.FindGroupCoordinators(ctx, group)[group]; found.Err != nil || found.NodeID != b.ID {
			return fmt.Errorf("broker %d coordinates none of %d groups", b.ID, tried)
		}
		return nil
	})
	var offsets kadm.Offsets
	offsets.AddOffset(failoverTopic, 0, 1, -1)
	return func() error {
		if err := write(); err != nil {
			return err
		}
		return admin.CommitAllOffsets(ctx, group, offsets)
	}, err
}
