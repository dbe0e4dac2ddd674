package franz

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm/klamm/internal/compat/protocol"
)

func administer(ctx context.Context, admin *kadm.Client, r protocol.Request) (reply protocol.Reply, err error) {
	addPosition := func(o kadm.Offset) {
		reply.Positions = append(reply.Positions, protocol.Position{Topic: o.Topic, Partition: o.Partition, Offset: o.At})
	}
	switch r.Op {
	case protocol.Metadata:
		topics, err := admin.ListTopics(ctx, r.Topic)
		for _, p := range topics[r.Topic].Partitions.Sorted() {
			reply.Leaders = append(reply.Leaders, p.Leader)
		}
		return reply, errors.Join(err, topics.Error())
	case protocol.ListOffsets:
		listed, err := listOffsets(ctx, admin, r.Topic, r.Timestamp)
		listed.Offsets().Each(addPosition)
		return reply, errors.Join(err, listed.Error())
	case protocol.CreateTopic:
		configs := map[string]*string{}
		for name, value := range r.Configs {
			configs[name] = &value
		}
		_, err = admin.CreateTopic(ctx, r.Count, r.Replicas, configs, r.Topic)
	case protocol.DeleteTopic:
		_, err = admin.DeleteTopic(ctx, r.Topic)
	case protocol.CreatePartitions:
		grown, err := admin.UpdatePartitions(ctx, int(r.Count), r.Topic)
		return reply, errors.Join(err, grown.Error())
	case protocol.DescribeConfigs:
		described, err := admin.DescribeTopicConfigs(ctx, r.Topic)
		topic, missing := described.On(r.Topic, nil)
		reply.Configs = map[string]string{}
		for _, config := range topic.Configs {
			reply.Configs[config.Key] = config.MaybeValue()
		}
		return reply, errors.Join(err, missing, topic.Err)
	case protocol.AlterConfigs:
		var changes []kadm.AlterConfig
		for name, value := range r.Configs {
			changes = append(changes, kadm.AlterConfig{Name: name, Value: &value})
		}
		altered, err := admin.AlterTopicConfigs(ctx, changes, r.Topic)
		topic, missing := altered.On(r.Topic, nil)
		return reply, errors.Join(err, missing, topic.Err)
	case protocol.DeleteRecords:
		var before kadm.Offsets
		for _, p := range r.Positions {
			before.AddOffset(p.Topic, p.Partition, p.Offset, -1)
		}
		deleted, err := admin.DeleteRecords(ctx, before)
		return reply, errors.Join(err, deleted.Error())
	case protocol.ListGroups:
		listed, err := admin.ListGroups(ctx)
		return protocol.Reply{Groups: listed.Groups()}, err
	case protocol.GroupOffsets:
		fetched, err := admin.FetchOffsetsForTopics(ctx, r.Group, r.Topic)
		fetched.Offsets().Each(addPosition)
		return reply, errors.Join(err, fetched.Error())
	case protocol.DeleteGroup:
		_, err = admin.DeleteGroup(ctx, r.Group)
	default:
		reply.Unsupported = "the driver does not know " + string(r.Op)
	}
	return reply, err
}

func listOffsets(ctx context.Context, admin *kadm.Client, topic string, timestamp int64) (kadm.ListedOffsets, error) {
	switch timestamp {
	case protocol.Earliest:
		return admin.ListStartOffsets(ctx, topic)
	case protocol.Latest:
		return admin.ListEndOffsets(ctx, topic)
	}
	return admin.ListOffsetsAfterMilli(ctx, timestamp, topic)
}
