package main

import (
	"maps"
	"slices"

	"github.com/IBM/sarama"

	"github.com/klamm/klamm/internal/compat/protocol"
)

func (d *driver) administer(r protocol.Request) (reply protocol.Reply, err error) {
	switch r.Op {
	case protocol.Metadata:
		err = d.eachPartition(r.Topic, func(partition int32) error {
			leader, err := d.client.Leader(r.Topic, partition)
			if err == nil {
				reply.Leaders = append(reply.Leaders, leader.ID())
			}
			return err
		})
	case protocol.ListOffsets:
		err = d.eachPartition(r.Topic, func(partition int32) error {
			offset, err := d.client.GetOffset(r.Topic, partition, r.Timestamp)
			reply.Positions = append(reply.Positions, protocol.Position{Topic: r.Topic, Partition: partition, Offset: offset})
			return err
		})
	case protocol.CreateTopic:
		detail := &sarama.TopicDetail{NumPartitions: r.Count, ReplicationFactor: r.Replicas, ConfigEntries: map[string]*string{}}
		for name, value := range r.Configs {
			detail.ConfigEntries[name] = &value
		}
		err = d.admin.CreateTopic(r.Topic, detail, false)
	case protocol.DeleteTopic:
		err = d.admin.DeleteTopic(r.Topic)
	case protocol.CreatePartitions:
		err = d.admin.CreatePartitions(r.Topic, r.Count, nil, false)
	case protocol.DescribeConfigs:
		reply.Configs, err = d.describeConfigs(r.Topic)
	case protocol.AlterConfigs:
		changes := map[string]sarama.IncrementalAlterConfigsEntry{}
		for name, value := range r.Configs {
			changes[name] = sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &value}
		}
		err = d.admin.IncrementalAlterConfig(sarama.TopicResource, r.Topic, changes, false)
	case protocol.DeleteRecords:
		for _, p := range r.Positions {
			if err := d.admin.DeleteRecords(p.Topic, map[int32]int64{p.Partition: p.Offset}); err != nil {
				return reply, err
			}
		}
	case protocol.ListGroups:
		groups, err := d.admin.ListConsumerGroups()
		return protocol.Reply{Groups: slices.Collect(maps.Keys(groups))}, err
	case protocol.GroupOffsets:
		reply.Positions, err = d.groupOffsets(r.Group, r.Topic)
	case protocol.DeleteGroup:
		err = d.admin.DeleteConsumerGroup(r.Group)
	default:
		reply.Unsupported = "the driver does not know " + string(r.Op)
	}
	return reply, err
}

func (d *driver) eachPartition(topic string, visit func(partition int32) error) error {
	partitions, err := d.client.Partitions(topic)
	for _, partition := range partitions {
		if err := visit(partition); err != nil {
			return err
		}
	}
	return err
}

func (d *driver) describeConfigs(topic string) (map[string]string, error) {
	results, err := d.admin.DescribeConfigs([]*sarama.ConfigResource{{Type: sarama.TopicResource, Name: topic}}, sarama.DescribeConfigsOptions{})
	configs := map[string]string{}
	for _, result := range results {
		if result.ErrorCode != sarama.ErrNoError {
			return nil, result.ErrorCode
		}
		for _, entry := range result.Configs {
			configs[entry.Name] = entry.Value
		}
	}
	return configs, err
}

func (d *driver) groupOffsets(group, topic string) (positions []protocol.Position, err error) {
	fetched, err := d.admin.ListConsumerGroupOffsets(group, nil)
	if err != nil {
		return nil, err
	}
	err = d.eachPartition(topic, func(partition int32) error {
		block := fetched.GetBlock(topic, partition)
		if block == nil {
			return sarama.ErrIncompleteResponse
		}
		if block.Err != sarama.ErrNoError {
			return block.Err
		}
		positions = append(positions, protocol.Position{Topic: topic, Partition: partition, Offset: block.Offset})
		return nil
	})
	return positions, err
}
