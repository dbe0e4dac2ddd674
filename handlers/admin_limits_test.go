package handlers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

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

func TestDeleteACLsTakes10000FiltersAndFinds10000ACLs(t *testing.T) {
	c := loggedIn(t, authorizingBroker(t), "alice")
	create := &kmsg.CreateACLsRequest{Version: 3}
	for n := range 100 {
		create.Creations = append(create.Creations, aclFor("bob", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, fmt.Sprint(n)).Creations...)
	}
	succeed(t, c, create)
	deleted := func(filters int) []kmsg.DeleteACLsResponseResult {
		req := fill[kmsg.DeleteACLsRequest](`{"Version": 3, "Filters": [{%s}]}`, everyACL).(*kmsg.DeleteACLsRequest)
		req.Filters = slices.Repeat(req.Filters, filters)
		return brokertest.Call[*kmsg.DeleteACLsResponse](c, req).Results
	}
	expectCode(t, deleted(10_001)[0].ErrorCode, kerr.InvalidRequest)
	results := deleted(101)
	expectCode(t, results[99].ErrorCode, nil)
	expectCode(t, results[100].ErrorCode, kerr.InvalidRequest)
	if len(results[99].MatchingACLs) != 100 || len(results[100].MatchingACLs) > 0 {
		t.Errorf("the last two filters found %d and %d ACLs", len(results[99].MatchingACLs), len(results[100].MatchingACLs))
	}
}

func TestPageOfPartitionsEndsAt2000(t *testing.T) {
	_, c := brokerWithTopic(t, 2001)
	page := brokertest.Call[*kmsg.DescribeTopicPartitionsResponse](c, &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 5000})
	if len(page.Topics[0].Partitions) != 2000 || page.NextCursor == nil || page.NextCursor.Partition != 2000 {
		t.Errorf("got %d partitions and the cursor %+v", len(page.Topics[0].Partitions), page.NextCursor)
	}
}

func TestTransactionsAreDescribedUpTo500000PartitionsAndListedByShortPatterns(t *testing.T) {
	const each, fitting = 100, 500_000 / 100
	cluster := transactionCluster(t, 1)
	c, p := cluster.DialAny(), newTransactor(t, cluster, false, time.Minute)
	createdTopics(c, false, askedTopic{Topic: "t", NumPartitions: each, ReplicationFactor: 1})
	all := kmsg.AddPartitionsToTxnRequestTopic{Topic: "t"}
	for index := range int32(each) {
		all.Partitions = append(all.Partitions, index)
	}
	succeed(t, c, &kmsg.AddPartitionsToTxnRequest{Version: 3, TransactionalID: "x", ProducerID: p.id, ProducerEpoch: p.epoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{all}})
	req := &kmsg.DescribeTransactionsRequest{TransactionalIDs: slices.Repeat([]string{"x"}, fitting+1)}
	answers := brokertest.Call[*kmsg.DescribeTransactionsResponse](c, req).TransactionStates
	expectCode(t, answers[fitting-1].ErrorCode, nil)
	expectCode(t, answers[fitting].ErrorCode, kerr.PolicyViolation)

	for length, want := range map[int]*kerr.Error{4096: nil, 4097: kerr.InvalidRegularExpression} {
		req := &kmsg.ListTransactionsRequest{Version: 2, TransactionalIDPattern: new(strings.Repeat("x", length))}
		expectCode(t, brokertest.Call[*kmsg.ListTransactionsResponse](c, req).ErrorCode, want)
	}
}

func TestTransactionsAreNotListedByAShortPatternThatIsCostly(t *testing.T) {
	c := brokertest.Start(t, nil).Dial()
	for pattern, want := range map[string]*kerr.Error{
		strings.Repeat(".{1000}", 21):           kerr.InvalidRegularExpression,
		strings.Repeat(`(?i)[B-\x{1E942}]`, 17): kerr.InvalidRegularExpression,
		strings.Repeat("ж", 17):                 nil, // unlike a topic's name, an id may have these
	} {
		req := &kmsg.ListTransactionsRequest{Version: 2, TransactionalIDPattern: &pattern}
		if got := kerr.TypedErrorForCode(brokertest.Call[*kmsg.ListTransactionsResponse](c, req).ErrorCode); got != want {
			t.Errorf("%.20s gave %v, want %v", pattern, got, want)
		}
	}
}
