package scenario

import (
	"errors"
	"fmt"
	"slices"

	"github.com/klamm/klamm/internal/compat/protocol"
)

func administering() []Scenario {
	return []Scenario{
		{"admin/metadata", "Each partition's leader is the one that the broker names", "metadata", describeLeaders},
		{"admin/list-offsets", "The start and the end of each partition are found", "list_offsets", listEnds},
		{"admin/offset-for-time", "The first offset at or after a time is found", "list_offsets timestamps", listOffsetForTime},
		{"admin/create-topic", "A topic gets its partitions and settings, and cannot be created twice", "create_topic", createTopic},
		{"admin/delete-topic", "A topic is deleted", "delete_topic", deleteTopic},
		{"admin/create-partitions", "A topic grows", "create_partitions", createPartitions},
		{"admin/describe-configs", "A topic's setting is read", "describe_configs", describeConfigs},
		{"admin/alter-configs", "A topic's setting is changed", "alter_configs", alterConfigs},
		{"admin/delete-records", "A partition's start moves", "delete_records", deleteRecords},
		{"admin/list-groups", "A group is listed", "list_groups", listGroups},
		{"admin/group-offsets", "A group's commits are read", "group_offsets", groupOffsets},
		{"admin/delete-group", "A group is deleted with its commits", "delete_group", deleteGroup},
	}
}

const retentionName, retentionValue = "retention.ms", "123456789"

func (t *trial) administer(r request) protocol.Reply {
	return t.open(protocol.Admin, settings{}).call(r)
}

func offsetsIn(reply protocol.Reply) byPartition {
	offsets := byPartition{}
	for _, p := range reply.Positions {
		offsets[p.Partition] = p.Offset
	}
	return offsets
}

func (t *trial) awaitRetention(topic string) {
	awaitEqual(t, retentionName, retentionValue, func() (string, error) {
		described, err := t.admin().DescribeTopicConfigs(t.ctx, topic)
		for _, resource := range described {
			for _, config := range resource.Configs {
				if config.Key == retentionName {
					return config.MaybeValue(), nil
				}
			}
			err = errors.Join(err, resource.Err)
		}
		return "", err
	})
}

func describeLeaders(t *trial) {
	topic := t.topic(5)
	want, err := t.leaders(t.admin().raw, topic)
	t.must("find the leaders", err)
	t.equal("leaders", want, t.administer(request{Op: protocol.Metadata, Topic: topic}).Leaders)
}

func listEnds(t *trial) {
	topic := t.topic(3)
	t.write(spread(topic, "n", 2))
	t.deleteBefore(topic, 4)
	c := t.open(protocol.Admin, settings{})
	t.equal("starts by partition", byPartition{0: 4, 1: 0, 2: 0}, offsetsIn(c.call(request{Op: protocol.ListOffsets, Topic: topic, Timestamp: protocol.Earliest})))
	t.equal("ends by partition", byPartition{0: 10, 1: 10, 2: 0}, offsetsIn(c.call(request{Op: protocol.ListOffsets, Topic: topic, Timestamp: protocol.Latest})))
}

func listOffsetForTime(t *trial) {
	topic := t.topic(1, "message.timestamp.type", "CreateTime")
	written := t.write(withTimes(topic, 0, 10, 20, 30))
	c := t.open(protocol.Admin, settings{})
	for at, want := range map[int64]int64{written[1].Timestamp: 1, written[1].Timestamp + 1: 2} {
		t.equal(fmt.Sprint("offsets at the time ", at), byPartition{0: want}, offsetsIn(c.call(request{Op: protocol.ListOffsets, Topic: topic, Timestamp: at})))
	}
}

func createTopic(t *trial) {
	create := request{Op: protocol.CreateTopic, Topic: t.topicName(), Count: 3, Replicas: t.replicas(), Configs: map[string]string{retentionName: retentionValue}}
	c := t.open(protocol.Admin, settings{})
	c.call(create)
	t.awaitPartitions(create.Topic, create.Count)
	t.awaitRetention(create.Topic)
	c.refused("the topic exists", create)
}

func deleteTopic(t *trial) {
	topic := t.topic(2)
	t.administer(request{Op: protocol.DeleteTopic, Topic: topic})
	t.awaitPartitions(topic, 0)
}

func createPartitions(t *trial) {
	topic := t.topic(2)
	t.administer(request{Op: protocol.CreatePartitions, Topic: topic, Count: 5})
	t.awaitPartitions(topic, 5)
}

func describeConfigs(t *trial) {
	topic := t.topic(1, retentionName, retentionValue)
	t.equal(retentionName, retentionValue, t.administer(request{Op: protocol.DescribeConfigs, Topic: topic}).Configs[retentionName])
}

func alterConfigs(t *trial) {
	topic := t.topic(1)
	t.administer(request{Op: protocol.AlterConfigs, Topic: topic, Configs: map[string]string{retentionName: retentionValue}})
	t.awaitRetention(topic)
}

func deleteRecords(t *trial) {
	topic := t.topic(2)
	t.write(spread(topic, "n", 2))
	t.administer(request{Op: protocol.DeleteRecords, Positions: positions(topic, byPartition{1: 6})})
	awaitEqual(t, "starts by partition", byPartition{0: 0, 1: 6}, func() (byPartition, error) { return t.offsets(t.admin().ListStartOffsets, topic) })
}

func (t *trial) groupWithCommits() (group, topic string, commits byPartition) {
	group, topic, commits = t.group(), t.topic(2), byPartition{0: 3, 1: 8}
	t.write(spread(topic, "n", 2))
	t.setCommits(group, topic, commits)
	return group, topic, commits
}

func listGroups(t *trial) {
	group, _, _ := t.groupWithCommits()
	if listed := t.administer(request{Op: protocol.ListGroups}).Groups; !slices.Contains(listed, group) {
		t.fail("a list with "+group, listed)
	}
}

func groupOffsets(t *trial) {
	group, topic, commits := t.groupWithCommits()
	t.equal("commits by partition", commits, offsetsIn(t.administer(request{Op: protocol.GroupOffsets, Group: group, Topic: topic})))
}

func deleteGroup(t *trial) {
	group, topic, _ := t.groupWithCommits()
	t.administer(request{Op: protocol.DeleteGroup, Group: group})
	t.expectCommits(group, topic, byPartition{})
}
