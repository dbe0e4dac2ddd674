//go:build compat

package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

var safeCluster = map[string]string{"min.insync.replicas": "2"}

// controllerOf asks Kafka's quorum, since its Metadata names any broker as the controller.
func controllerOf(ctx context.Context, c *harness.Cluster, client *kgo.Client) (int32, error) {
	if c.Kind == harness.Klamm {
		metadata, err := c.Brokers[0].Metadata(ctx, []string{})
		if err != nil {
			return 0, err
		}
		return metadata.ControllerID, nil
	}
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
	quorum, err := request.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(quorum.ErrorCode)
	}
	if err != nil {
		return 0, err
	}
	partition := quorum.Topics[0].Partitions[0]
	return partition.LeaderID, kerr.ErrorForCode(partition.ErrorCode)
}

// bringBack restarts a broker, and waits until every ISR is full and a preferred election has given it its partitions.
func bringBack(ctx context.Context, c *harness.Cluster, client *kgo.Client, b *harness.Broker) error {
	if err := b.Restart(); err != nil {
		return err
	}
	if err := c.Await(ctx, nil, harness.EveryPartition(harness.InSync)); err != nil {
		return err
	}
	if _, err := kadm.NewClient(client).ElectLeaders(ctx, kadm.ElectPreferredReplica, nil); err != nil {
		return err
	}
	return c.Await(ctx, nil, harness.EveryPartition(func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader == p.Replicas[0] }))
}
