package main

import (
	"context"
	"errors"

	"github.com/segmentio/kafka-go"

	"github.com/klamm/klamm/internal/compat/protocol"
)

func administer(ctx context.Context, client *kafka.Client, r protocol.Request) (reply protocol.Reply, err error) {
	do, ok := map[protocol.Op]func(admin, context.Context, protocol.Request, *protocol.Reply) error{
		protocol.Metadata: admin.leaders, protocol.ListOffsets: admin.listOffsets,
		protocol.CreateTopic: admin.createTopic, protocol.DeleteTopic: admin.deleteTopic, protocol.CreatePartitions: admin.createPartitions,
		protocol.DescribeConfigs: admin.describeConfigs, protocol.AlterConfigs: admin.alterConfigs,
		protocol.ListGroups: admin.listGroups, protocol.GroupOffsets: admin.groupOffsets, protocol.DeleteGroup: admin.deleteGroup,
	}[r.Op]
	if !ok {
		return protocol.Reply{Unsupported: "the driver does not know " + string(r.Op)}, nil
	}
	err = do(admin{client}, ctx, r, &reply)
	return reply, err
}

type admin struct{ client *kafka.Client }

func (a admin) partitions(ctx context.Context, topic string) ([]kafka.Partition, error) {
	answer, err := a.client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{topic}})
	if err != nil {
		return nil, err
	}
	return answer.Topics[0].Partitions, answer.Topics[0].Error
}

func (a admin) leaders(ctx context.Context, r protocol.Request, reply *protocol.Reply) error {
	partitions, err := a.partitions(ctx, r.Topic)
	reply.Leaders = make([]int32, len(partitions))
	for _, p := range partitions {
		reply.Leaders[p.ID] = int32(p.Leader.ID)
	}
	return err
}

func (a admin) listOffsets(ctx context.Context, r protocol.Request, reply *protocol.Reply) error {
	partitions, err := a.partitions(ctx, r.Topic)
	if err != nil {
		return err
	}
	var asked []kafka.OffsetRequest
	for _, p := range partitions {
		asked = append(asked, kafka.OffsetRequest{Partition: p.ID, Timestamp: r.Timestamp})
	}
	answer, err := a.client.ListOffsets(ctx, &kafka.ListOffsetsRequest{Topics: map[string][]kafka.OffsetRequest{r.Topic: asked}})
	if err != nil {
		return err
	}
	for _, p := range answer.Topics[r.Topic] {
		offset := map[int64]int64{protocol.Earliest: p.FirstOffset, protocol.Latest: p.LastOffset}[r.Timestamp]
		for atTime := range p.Offsets {
			offset = atTime
		}
		reply.Positions = append(reply.Positions, protocol.Position{Topic: r.Topic, Partition: int32(p.Partition), Offset: offset})
		err = errors.Join(err, p.Error)
	}
	return err
}

func (a admin) createTopic(ctx context.Context, r protocol.Request, _ *protocol.Reply) error {
	topic := kafka.TopicConfig{Topic: r.Topic, NumPartitions: int(r.Count), ReplicationFactor: int(r.Replicas)}
	for name, value := range r.Configs {
		topic.ConfigEntries = append(topic.ConfigEntries, kafka.ConfigEntry{ConfigName: name, ConfigValue: value})
	}
	answer, err := a.client.CreateTopics(ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{topic}})
	if err != nil {
		return err
	}
	return answer.Errors[r.Topic]
}

func (a admin) deleteTopic(ctx context.Context, r protocol.Request, _ *protocol.Reply) error {
	answer, err := a.client.DeleteTopics(ctx, &kafka.DeleteTopicsRequest{Topics: []string{r.Topic}})
	if err != nil {
		return err
	}
	return answer.Errors[r.Topic]
}

func (a admin) createPartitions(ctx context.Context, r protocol.Request, _ *protocol.Reply) error {
	answer, err := a.client.CreatePartitions(ctx, &kafka.CreatePartitionsRequest{Topics: []kafka.TopicPartitionsConfig{{Name: r.Topic, Count: r.Count}}})
	if err != nil {
		return err
	}
	return answer.Errors[r.Topic]
}

func (a admin) describeConfigs(ctx context.Context, r protocol.Request, reply *protocol.Reply) error {
	answer, err := a.client.DescribeConfigs(ctx, &kafka.DescribeConfigsRequest{
		Resources: []kafka.DescribeConfigRequestResource{{ResourceType: kafka.ResourceTypeTopic, ResourceName: r.Topic}},
	})
	if err != nil {
		return err
	}
	reply.Configs = map[string]string{}
	for _, entry := range answer.Resources[0].ConfigEntries {
		reply.Configs[entry.ConfigName] = entry.ConfigValue
	}
	return answer.Resources[0].Error
}

func (a admin) alterConfigs(ctx context.Context, r protocol.Request, _ *protocol.Reply) error {
	topic := kafka.IncrementalAlterConfigsRequestResource{ResourceType: kafka.ResourceTypeTopic, ResourceName: r.Topic}
	for name, value := range r.Configs {
		topic.Configs = append(topic.Configs, kafka.IncrementalAlterConfigsRequestConfig{Name: name, Value: value, ConfigOperation: kafka.ConfigOperationSet})
	}
	answer, err := a.client.IncrementalAlterConfigs(ctx, &kafka.IncrementalAlterConfigsRequest{Resources: []kafka.IncrementalAlterConfigsRequestResource{topic}})
	if err != nil {
		return err
	}
	return answer.Resources[0].Error
}

func (a admin) listGroups(ctx context.Context, _ protocol.Request, reply *protocol.Reply) error {
	answer, err := a.client.ListGroups(ctx, &kafka.ListGroupsRequest{})
	if err != nil {
		return err
	}
	for _, group := range answer.Groups {
		reply.Groups = append(reply.Groups, group.GroupID)
	}
	return answer.Error
}

func (a admin) groupOffsets(ctx context.Context, r protocol.Request, reply *protocol.Reply) error {
	answer, err := a.client.OffsetFetch(ctx, &kafka.OffsetFetchRequest{GroupID: r.Group})
	if err != nil {
		return err
	}
	for _, p := range answer.Topics[r.Topic] {
		reply.Positions = append(reply.Positions, protocol.Position{Topic: r.Topic, Partition: int32(p.Partition), Offset: p.CommittedOffset})
		err = errors.Join(err, p.Error)
	}
	return errors.Join(err, answer.Error)
}

func (a admin) deleteGroup(ctx context.Context, r protocol.Request, _ *protocol.Reply) error {
	answer, err := a.client.DeleteGroups(ctx, &kafka.DeleteGroupsRequest{GroupIDs: []string{r.Group}})
	if err != nil {
		return err
	}
	return answer.Errors[r.Group]
}
