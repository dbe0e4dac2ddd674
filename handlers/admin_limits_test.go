package handlers_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
)

func TestDescribeConfigsRefusesResourcesOnceItHolds400000Settings(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	describe := func(times int) []kmsg.DescribeConfigsResponseResource {
		asked := slices.Repeat([]kmsg.DescribeConfigsRequestResource{{ResourceType: topicT.kind, ResourceName: topicT.name}}, times)
		return brokertest.Call[*kmsg.DescribeConfigsResponse](c, &kmsg.DescribeConfigsRequest{Version: 4, Resources: asked}).Resources
	}
	each := len(describe(1)[0].Configs)
	fitting := (400_000 + each - 1) / each
	answers := describe(fitting + 1)
	last, refused := answers[fitting-1], answers[fitting]
	expectCode(t, last.ErrorCode, nil)
	expectCode(t, refused.ErrorCode, kerr.PolicyViolation)
	if len(last.Configs) != each || len(refused.Configs) > 0 {
		t.Errorf("the last two resources have %d and %d settings, want %d and 0", len(last.Configs), len(refused.Configs), each)
	}
}

func TestDescribeProducersRefusesPartitionsOnceItHolds500000Producers(t *testing.T) {
	const each, fitting = 100, 500_000 / 100
	_, c := brokerWithTopic(t, 1)
	for id := range int64(each) {
		mustProduce(t, c, "t", 0, sequenced(id, 0, "a"))
	}
	req := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "t", Partitions: make([]int32, fitting+1)}}}
	answers := brokertest.Call[*kmsg.DescribeProducersResponse](c, req).Topics[0].Partitions
	last, refused := answers[fitting-1], answers[fitting]
	expectCode(t, last.ErrorCode, nil)
	expectCode(t, refused.ErrorCode, kerr.PolicyViolation)
	if len(last.ActiveProducers) != each || len(refused.ActiveProducers) > 0 {
		t.Errorf("the last two partitions have %d and %d producers, want %d and 0", len(last.ActiveProducers), len(refused.ActiveProducers), each)
	}
}
