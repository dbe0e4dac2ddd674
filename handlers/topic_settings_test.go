package handlers_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
)

func describedSettings(c *brokertest.Conn, version int16, topic string) kmsg.DescribeConfigsResponseResource {
	req := &kmsg.DescribeConfigsRequest{Version: version, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic},
	}}
	return brokertest.Call[*kmsg.DescribeConfigsResponse](c, req).Resources[0]
}

// overrides returns the settings that a tool takes for the topic's own.
func overrides(t *testing.T, c *brokertest.Conn, version int16, topic string) map[string]string {
	t.Helper()
	described, own := describedSettings(c, version, topic), map[string]string{}
	expectCode(t, described.ErrorCode, nil)
	for _, setting := range described.Configs {
		if version == 0 && !setting.IsDefault || setting.Source == kmsg.ConfigSourceDynamicTopicConfig {
			own[setting.Name] = *setting.Value
		}
	}
	return own
}

func TestTopicIsCreatedDescribedAndDeletedAtVersionZero(t *testing.T) {
	c := brokertest.Start(t, nil).Dial()
	create := &kmsg.CreateTopicsRequest{TimeoutMillis: 30_000, Topics: []askedTopic{{
		Topic: "t", NumPartitions: 2, ReplicationFactor: 1, Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms", Value: new("5000")}},
	}}}
	expectCode(t, brokertest.Call[*kmsg.CreateTopicsResponse](c, create).Topics[0].ErrorCode, nil)
	expectPartitionCount(t, c, 2)
	if got := fmt.Sprint(overrides(t, c, 0, "t")); got != "map[retention.ms:5000]" {
		t.Errorf("the settings that are not at their defaults are %s", got)
	}
	deletion := &kmsg.DeleteTopicsRequest{TimeoutMillis: 30_000, TopicNames: []string{"t"}}
	expectCode(t, brokertest.Call[*kmsg.DeleteTopicsResponse](c, deletion).Topics[0].ErrorCode, nil)
	expectCode(t, describedSettings(c, 0, "t").ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestInternalTopicsOfStreamsAndConnectKeepTheirSettingsToTheLetter(t *testing.T) {
	c := brokertest.Start(t, nil).Dial()
	for name, settings := range map[string]map[string]string{
		"repartition": {"cleanup.policy": "delete", "retention.ms": "-1", "segment.bytes": "52428800", "message.timestamp.type": "CreateTime"},
		"windows":     {"cleanup.policy": "compact,delete", "min.compaction.lag.ms": "86400000"},
		"connectors":  {"cleanup.policy": "compact"},
	} {
		topic := askedTopic{Topic: name, NumPartitions: 5, ReplicationFactor: -1}
		for setting, value := range settings {
			topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: setting, Value: &value})
		}
		expectCode(t, createdTopics(c, false, topic)[0].ErrorCode, nil)
		expectCode(t, createdTopics(c, false, topic)[0].ErrorCode, kerr.TopicAlreadyExists)
		partitions := len(describedTopics(c, 13, false, name)[0].Partitions)
		if got := overrides(t, c, 4, name); fmt.Sprint(got) != fmt.Sprint(settings) || partitions != 5 {
			t.Errorf("%s has %d partitions and %v, want 5 and %v", name, partitions, got, settings)
		}
	}
}

// MirrorMaker sets what the source has set, and deletes all the others.
func TestEverySettingOfATopicCanBeCopiedAndDeleted(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	var names, copies []string
	for _, setting := range describedSettings(c, 4, "t").Configs {
		if names = append(names, setting.Name); setting.Value != nil {
			copies = append(copies, setting.Name+"="+*setting.Value)
		}
	}
	topicT.mustAlter(t, c, names...) // none of which is set
	topicT.mustAlter(t, c, copies...)
	if got := overrides(t, c, 4, "t"); len(got) != len(copies) || got["cleanup.policy"] != "delete" {
		t.Errorf("%d settings were copied, and the topic has %v", len(copies), got)
	}
	topicT.mustAlter(t, c, names...)
	if got := overrides(t, c, 4, "t"); len(got) > 0 {
		t.Errorf("the topic still has %v", got)
	}
}
