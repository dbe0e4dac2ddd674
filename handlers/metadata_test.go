package handlers_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
)

func describedTopics(c *brokertest.Conn, version int16, create bool, names ...string) []kmsg.MetadataResponseTopic {
	req := &kmsg.MetadataRequest{Version: version, AllowAutoTopicCreation: create}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return brokertest.Call[*kmsg.MetadataResponse](c, req).Topics
}

func TestEmptyTopicListMeansAllOnlyAtVersionZero(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	for version := range int16(14) {
		resp := brokertest.Call[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{}})
		if all := describedTopics(c, version, false); len(all) != 1 || (len(resp.Topics) == 1) != (version == 0) {
			t.Errorf("v%d: null gave %d topics, and empty %d", version, len(all), len(resp.Topics))
		}
		if version >= 2 && (resp.ControllerID != resp.Brokers[0].NodeID || resp.ClusterID == nil) {
			t.Errorf("v%d: %+v", version, resp)
		}
	}
}

// paddedNull is librdkafka's request for all topics, in which the null list takes four bytes and not one.
type paddedNull struct{ *kmsg.MetadataRequest }

func (r paddedNull) AppendTo(dst []byte) []byte {
	return r.MetadataRequest.AppendTo(append(dst, 0, 0, 0))
}

func TestSpareBytesAfterARequestForAllTopicsAreIgnored(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	for version := int16(9); version <= 13; version++ {
		if resp := brokertest.Call[*kmsg.MetadataResponse](c, paddedNull{&kmsg.MetadataRequest{Version: version}}); len(resp.Topics) != 1 {
			t.Errorf("v%d: %+v", version, resp)
		}
	}
}

func TestAutoCreatedTopicIsInTheFirstAnswer(t *testing.T) {
	c := brokertest.Start(t, map[string]string{"num.partitions": "3"}).Dial()
	for version := range int16(14) {
		name := fmt.Sprint("v", version)
		if version >= 4 {
			expectCode(t, describedTopics(c, version, false, name)[0].ErrorCode, kerr.UnknownTopicOrPartition)
		}
		if got := describedTopics(c, version, true, name, name); len(got) != 1 || got[0].ErrorCode != 0 || len(got[0].Partitions) != 3 {
			t.Fatalf("v%d: %+v", version, got)
		}
		mustProduce(t, c, name, 2, batchOf("v"))
	}
	expectCode(t, describedTopics(c, 13, true, "../up")[0].ErrorCode, kerr.InvalidTopicException)
}

func TestAutoCreationCanBeSwitchedOff(t *testing.T) {
	c := brokertest.Start(t, map[string]string{"auto.create.topics.enable": "false"}).Dial()
	expectCode(t, describedTopics(c, 1, true, "t")[0].ErrorCode, kerr.UnknownTopicOrPartition)
	// The coordinators' topic is made all the same.
	found := brokertest.Call[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
	if topics := describedTopics(c, 1, false); found.ErrorCode != 0 || len(topics) != 1 || !topics[0].IsInternal || len(topics[0].Partitions) != 50 {
		t.Errorf("got %+v and %+v", found, topics)
	}
}

func TestIDsLastAcrossARestart(t *testing.T) {
	b := brokertest.Start(t, nil)
	req := &kmsg.MetadataRequest{Version: 13, Topics: []kmsg.MetadataRequestTopic{{TopicID: b.CreateTopic("t", 1)}, {TopicID: [16]byte{9}}}}
	before := brokertest.Call[*kmsg.MetadataResponse](b.Dial(), req)
	b.Restart()
	after := brokertest.Call[*kmsg.MetadataResponse](b.Dial(), req)
	if *after.ClusterID != *before.ClusterID || *after.Topics[0].Topic != "t" {
		t.Errorf("got %+v, then %+v", before, after)
	}
	expectCode(t, after.Topics[1].ErrorCode, kerr.UnknownTopicID)
}

// tooNew is ApiVersions at a version that no broker serves, whose answer comes in the layout of v0.
type tooNew struct{ *kmsg.ApiVersionsRequest }

func (tooNew) ResponseKind() kmsg.Response { return kmsg.NewPtrApiVersionsResponse() }

func TestTooNewApiVersionsIsToldWhatToTry(t *testing.T) {
	c := brokertest.Start(t, nil).Dial()
	refusal := brokertest.Call[*kmsg.ApiVersionsResponse](c, tooNew{&kmsg.ApiVersionsRequest{Version: 99}})
	if expectCode(t, refusal.ErrorCode, kerr.UnsupportedVersion); len(refusal.ApiKeys) != 1 || refusal.ApiKeys[0].ApiKey != kmsg.ApiVersions.Int16() {
		t.Fatalf("got %+v", refusal)
	}
	req := &kmsg.ApiVersionsRequest{Version: refusal.ApiKeys[0].MaxVersion, NodeID: -1, ClientSoftwareName: "test", ClientSoftwareVersion: "1"}
	resp := brokertest.Call[*kmsg.ApiVersionsResponse](c, req)
	if produce := resp.ApiKeys[0]; resp.ErrorCode != 0 || produce.ApiKey != 0 || produce.MinVersion != 0 || resp.FinalizedFeaturesEpoch < 0 {
		t.Errorf("got %+v", resp)
	}
}
