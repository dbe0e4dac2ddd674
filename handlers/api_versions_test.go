package handlers_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
)

type versionsByAPI = map[kmsg.Key][]int16

// fixedVersions are those that a client looks for by number, or sends whatever is advertised.
var fixedVersions = map[string]versionsByAPI{
	"librdkafka before 2.11.1": {
		kmsg.Produce: {0, 3, 7}, kmsg.Fetch: {4, 10}, kmsg.ListOffsets: {1}, kmsg.FindCoordinator: {0}, kmsg.InitProducerID: {0},
		kmsg.OffsetCommit: {1, 2}, kmsg.OffsetFetch: {1}, kmsg.JoinGroup: {0}, kmsg.SyncGroup: {0}, kmsg.Heartbeat: {0}, kmsg.LeaveGroup: {0},
		kmsg.OffsetForLeaderEpoch: {2}, kmsg.AddPartitionsToTxn: {0}, kmsg.AddOffsetsToTxn: {0}, kmsg.DescribeConfigs: {1},
	},
	"kafka-python 2.0 and aiokafka 0.12": {
		kmsg.ApiVersions: {0}, kmsg.Metadata: {0, 1}, kmsg.Produce: {7}, kmsg.Fetch: {4}, kmsg.ListOffsets: {1},
		kmsg.FindCoordinator: {0}, kmsg.JoinGroup: {2, 5}, kmsg.OffsetCommit: {2}, kmsg.OffsetFetch: {1},
	},
	"sarama before 1.46": {kmsg.Metadata: {0, 5, 7, 9, 10}, kmsg.JoinGroup: {1}, kmsg.OffsetCommit: {1}, kmsg.DescribeConfigs: {0}, kmsg.DeleteGroups: {0}},
	"kafka-go": {
		kmsg.Metadata: {1, 6}, kmsg.Produce: {7}, kmsg.Fetch: {5, 10}, kmsg.ListOffsets: {1}, kmsg.FindCoordinator: {0},
		kmsg.JoinGroup: {1, 2}, kmsg.SyncGroup: {0}, kmsg.Heartbeat: {0}, kmsg.LeaveGroup: {0}, kmsg.OffsetCommit: {2}, kmsg.OffsetFetch: {1},
		kmsg.ListGroups: {1}, kmsg.CreateTopics: {0}, kmsg.DeleteTopics: {0},
	},
	"KafkaJS": {
		kmsg.ApiVersions: {2}, kmsg.Metadata: {6}, kmsg.Produce: {7}, kmsg.Fetch: {11}, kmsg.ListOffsets: {3}, kmsg.FindCoordinator: {2},
		kmsg.JoinGroup: {5}, kmsg.SyncGroup: {3}, kmsg.Heartbeat: {3}, kmsg.LeaveGroup: {3}, kmsg.OffsetCommit: {5}, kmsg.OffsetFetch: {4},
		kmsg.CreateTopics: {3}, kmsg.DeleteTopics: {1}, kmsg.DescribeConfigs: {2}, kmsg.DescribeGroups: {2},
		kmsg.InitProducerID: {1}, kmsg.AddPartitionsToTxn: {1}, kmsg.AddOffsetsToTxn: {1}, kmsg.EndTxn: {1}, kmsg.TxnOffsetCommit: {1},
	},
	"Kafka Streams": {kmsg.CreateTopics: {4}, kmsg.DeleteRecords: {0}, kmsg.InitProducerID: {3}, kmsg.TxnOffsetCommit: {3}, kmsg.OffsetFetch: {7}},
}

func advertisedAPIs(c *brokertest.Conn) map[kmsg.Key]kmsg.ApiVersionsResponseApiKey {
	apis := map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{}
	for _, api := range brokertest.Call[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{}).ApiKeys {
		apis[kmsg.Key(api.ApiKey)] = api
	}
	return apis
}

func TestVersionsThatClientsHaveFixedAreAdvertised(t *testing.T) {
	apis := advertisedAPIs(brokertest.Start(t, nil).Dial())
	for client, needs := range fixedVersions {
		for key, versions := range needs {
			if api, ok := apis[key]; !ok || slices.Min(versions) < api.MinVersion || slices.Max(versions) > api.MaxVersion {
				t.Errorf("%s needs %s %v, and is offered %+v", client, key.Name(), versions, api)
			}
		}
	}
}

// A client does without an API that is absent, but may give up on one that only answers errors.
func TestAPIsOfFeaturesThatAreNotBuiltAreNotAdvertised(t *testing.T) {
	apis := advertisedAPIs(brokertest.Start(t, nil).Dial())
	for _, key := range []kmsg.Key{kmsg.DescribeQuorum, kmsg.ShareGroupHeartbeat, kmsg.StreamsGroupHeartbeat, kmsg.GetTelemetrySubscriptions} {
		if _, ok := apis[key]; ok {
			t.Errorf("%s is advertised", key.Name())
		}
	}
}

func TestVersionProbeOfPythonClientsIsAnsweredInOrder(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	c.Send(&kmsg.ApiVersionsRequest{})
	c.Send(&kmsg.MetadataRequest{})
	if versions := c.Receive().(*kmsg.ApiVersionsResponse); versions.ErrorCode != 0 || len(versions.ApiKeys) == 0 {
		t.Errorf("got %+v", versions)
	}
	if described := c.Receive().(*kmsg.MetadataResponse); len(described.Brokers) != 1 || len(described.Topics) != 1 {
		t.Errorf("got %+v", described)
	}
}
