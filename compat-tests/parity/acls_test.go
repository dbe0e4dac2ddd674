//go:build compat

package parity

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// TestACLs has two brokers of its own. Its scenarios take turns, and each begins with no ACL.
func TestACLs(t *testing.T) {
	t.Parallel()
	p, err := startAuthorizingPair()
	t.Cleanup(func() {
		if err := p.close(); err != nil {
			t.Error(err)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, run := range map[string]func(*scenario){
		"AreCreatedFoundAndDeleted": aclsAreCreatedFoundAndDeleted, "ThatAreMalformed": malformedACLs, "AreWeighed": aclsAreWeighed,
		"DenyEveryVersion": denialsAtEveryVersion, "OpenWhatEachRightDoes": eachRightAlone,
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, p, theLedger)
			s.grant()
			run(s)
		})
	}
}

type (
	binding   = kmsg.CreateACLsRequestCreation
	aclFilter = kmsg.DeleteACLsRequestFilter
)

const (
	onTopic, onGroup             = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup
	onCluster, onTransactionalID = kmsg.ACLResourceTypeCluster, kmsg.ACLResourceTypeTransactionalId
)

var everyACL = aclFilter{
	ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
}

// allow is an ACL for the user. A name that ends with "+" is a prefix.
func allow(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) binding {
	b := binding{
		ResourceType: kind, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:" + user, Host: "*", Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
	if prefix, ok := strings.CutSuffix(name, "+"); ok {
		b.ResourceName, b.ResourcePatternType = prefix, kmsg.ACLResourcePatternTypePrefixed
	}
	return b
}

// deny is about a topic.
func deny(op kmsg.ACLOperation, name string) binding {
	return changed(allow(op, onTopic, name), func(b *binding) { b.PermissionType = kmsg.ACLPermissionTypeDeny })
}

func changed[T any](value T, edit func(*T)) T { return *edited(&value, edit) }

func createACLs(all ...binding) *kmsg.CreateACLsRequest {
	return &kmsg.CreateACLsRequest{Creations: all}
}

func deleteACLs(filters ...aclFilter) *kmsg.DeleteACLsRequest {
	return &kmsg.DeleteACLsRequest{Filters: filters}
}

func describeACLs(f aclFilter) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	}
}

// grant replaces all ACLs.
func (s *scenario) grant(all ...binding) {
	s.t.Helper()
	s.send(deleteACLs(everyACL))
	for _, result := range s.send(createACLs(all...)).(*kmsg.CreateACLsResponse).Results {
		if result.ErrorCode != 0 {
			s.t.Fatalf("Kafka refuses an ACL of %s", brief(all))
		}
	}
}

func aclsAreCreatedFoundAndDeleted(s *scenario) {
	const read, write = kmsg.ACLOperationRead, kmsg.ACLOperationWrite
	all := []binding{
		allow(read, onTopic, "orders"), allow(write, onTopic, "orders"), deny(read, "ord+"), allow(read, onTopic, "orders+"),
		allow(kmsg.ACLOperationAll, onTopic, "*"), allow(read, onTopic, "*+"), allow(read, onGroup, "orders"), allow(read, onCluster, "kafka-cluster"),
		allow(write, onTransactionalID, "é /%"), allow(kmsg.ACLOperationCreateTokens, kmsg.ACLResourceTypeUser, "User:bob"),
		changed(allow(read, onTopic, "orders"), func(b *binding) { b.Principal, b.Host = "User:*", "10.0.0.1" }),
	}
	filters := []aclFilter{
		changed(everyACL, func(f *aclFilter) { f.Host = new("10.0.0.1") }),
		changed(everyACL, func(f *aclFilter) { f.PermissionType = kmsg.ACLPermissionTypeDeny }),
		changed(everyACL, func(f *aclFilter) { f.Operation = write }),
		changed(everyACL, func(f *aclFilter) { f.ResourceType = onGroup }),
		changed(everyACL, func(f *aclFilter) { f.Principal = new("User:bob") }),
		changed(everyACL, func(f *aclFilter) { f.Principal = new("User:*") }),
	}
	for pattern := kmsg.ACLResourcePatternTypeAny; pattern <= kmsg.ACLResourcePatternTypePrefixed; pattern++ {
		for _, name := range []*string{nil, new("orders"), new("ord"), new("*"), new("")} {
			filters = append(filters, changed(everyACL, func(f *aclFilter) { f.ResourcePatternType, f.ResourceName = pattern, name }))
		}
	}
	for range s.versions(kmsg.CreateACLs) {
		s.grant(all...)
		s.send(createACLs(all[0], all[0]))
		s.send(describeACLs(everyACL))
	}
	for range s.versions(kmsg.DescribeACLs) {
		for _, f := range filters {
			s.send(describeACLs(f))
		}
	}
	for range s.versions(kmsg.DeleteACLs) {
		s.grant(all...)
		s.send(deleteACLs())
		s.send(deleteACLs(filters[:6]...)) // two of them find the same
		s.send(deleteACLs(changed(everyACL, func(f *aclFilter) {
			f.ResourcePatternType, f.ResourceName = kmsg.ACLResourcePatternTypeMatch, new("orders")
		})))
		s.send(describeACLs(everyACL))
	}
}

func malformedACLs(s *scenario) {
	good := allow(kmsg.ACLOperationRead, onTopic, "orders")
	for _, edit := range []func(*binding){
		func(b *binding) { b.ResourceName = "" }, func(b *binding) { b.ResourceType = onCluster },
		func(b *binding) { b.Principal = "alice" }, func(b *binding) { b.Principal = "" }, func(b *binding) { b.Principal = "Group:" },
		func(b *binding) { b.Host = "" }, func(b *binding) { b.Host = "example.invalid" }, func(b *binding) { b.Host = "::1" },
		func(b *binding) { b.Host = "10.0.0.0/8" }, func(b *binding) { b.Host = "10.0.0.0/33" }, func(b *binding) { b.Operation = 99 },
	} {
		s.send(createACLs(changed(good, edit), good))
	}
	s.send(describeACLs(everyACL))
	for _, edit := range []func(*binding){
		func(b *binding) { b.ResourceType = kmsg.ACLResourceTypeAny }, func(b *binding) { b.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch },
		func(b *binding) { b.Operation = kmsg.ACLOperationAny }, func(b *binding) { b.PermissionType = kmsg.ACLPermissionTypeAny },
		func(b *binding) { b.Operation = kmsg.ACLOperationUnknown },
	} {
		s.differing("malformed-acls").send(createACLs(changed(good, edit)))
	}
	for _, op := range []kmsg.ACLOperation{kmsg.ACLOperationUnknown, 99} {
		unknown := changed(everyACL, func(f *aclFilter) { f.Operation = op })
		s.differing("malformed-acls").send(describeACLs(unknown))
		if op == kmsg.ACLOperationUnknown {
			s.differing("malformed-acls").send(deleteACLs(unknown))
		} else {
			s.send(deleteACLs(unknown))
		}
	}
	s.grant()
	s.differing("short-acls").send(createACLs(allow(kmsg.ACLOperationRead, onTopic, strings.Repeat("x", 1001))))
	s.differing("short-acls").send(deleteACLs(everyACL))
}

// aclsAreWeighed reads the outcome from the operations that Metadata reports.
func aclsAreWeighed(s *scenario) {
	const all, read, describe = kmsg.ACLOperationAll, kmsg.ACLOperationRead, kmsg.ACLOperationDescribe
	orders, other := s.topic("orders", 1), s.topic("other", 1)
	from := func(b binding, host string) binding { return changed(b, func(b *binding) { b.Host = host }) }
	whom := func(b binding, principal string) binding {
		return changed(b, func(b *binding) { b.Principal = principal })
	}
	for _, acls := range [][]binding{
		{allow(all, onTopic, "*"), deny(read, orders.name)},
		{allow(read, onTopic, orders.name), deny(all, s.name("or+"))},
		{allow(kmsg.ACLOperationWrite, onTopic, orders.name+"+"), deny(kmsg.ACLOperationWrite, "*")},
		{allow(read, onTopic, "*"), deny(describe, other.name)},
		{allow(all, onTopic, "*+"), allow(all, onGroup, "*")},
		{whom(allow(read, onTopic, orders.name), "User:*"), whom(allow(all, onTopic, "*"), "User:bob"), whom(allow(all, onTopic, "*"), "Group:"+user)},
		{from(allow(read, onTopic, orders.name), "127.0.0.1"), from(allow(all, onTopic, "*"), "10.0.0.1"), from(allow(all, onTopic, "*"), "localhost")},
		{from(allow(all, onTopic, "*"), "127.0.0.0/8"), from(deny(read, "*"), "10.0.0.0/8")},
	} {
		s.grant(acls...)
		s.as(user).send(withOperations(metadata(orders.name, other.name)))
		s.as(user).send(initProducer(-1, -1))
	}
}

func withOperations(req *kmsg.MetadataRequest) *kmsg.MetadataRequest {
	req.IncludeTopicAuthorizedOperations, req.IncludeClusterAuthorizedOperations = true, true
	return req
}

// attempts has requests of every API that needs a right. They change nothing even if they are allowed.
func (s *scenario) attempts(topics ...topic) []kmsg.Request {
	m, p := member{group: s.name("group"), id: "nobody", generation: 1}, transactor{id: s.name("id"), producer: 1 << 40}
	broker := resource{kmsg.ConfigResourceTypeBroker, "1"}
	all := []kmsg.Request{
		&kmsg.FindCoordinatorRequest{CoordinatorKey: m.group, CoordinatorKeys: []string{m.group}},
		&kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKey: p.id, CoordinatorKeys: []string{p.id}},
		join(m, "range"), syncGroup(m), heartbeat(m), leave(m), beat(m), describeGroups(m.group), describeConsumers(m.group), allOffsets(m.group),
		&kmsg.ListGroupsRequest{}, &kmsg.DeleteGroupsRequest{Groups: []string{m.group}}, describeConfigs(groupResource(m.group), "none"),
		initProducer(-1, -1), edited(p.init(), func(r *kmsg.InitProducerIDRequest) { r.TransactionTimeoutMillis = -1 }),
		p.addOffsets(m.group), p.end(true), describeTransactions(p.id), kmsg.NewPtrListTransactionsRequest(),
		describeACLs(everyACL), createACLs(allow(kmsg.ACLOperationRead, onTopic, "")),
		deleteACLs(changed(everyACL, func(f *aclFilter) { f.Principal = new("User:nobody") })),
		describeUsers("bob"), &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: upsertions{upsertion("bob", 1, 1)}},
		&kmsg.DescribeClientQuotasRequest{}, tryQuota("user=bob", quotaOp{Key: quotaNames[0], Value: ample}),
		describeConfigs(broker, "none"), tryAlter(broker), &kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: true, EndpointType: 1},
		&kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: "none", Partitions: []int32{0}}}},
		&kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(kmsg.ConfigResourceTypeBroker)}}, &kmsg.UnregisterBrokerRequest{BrokerID: 77},
		&kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: timeoutMillis},
	}
	for _, t := range topics {
		const absent = 7 // a partition
		all = append(all,
			produce(t, absent, records("a")), p.produce(t, absent, 0), fetch(t, 0, 0), listOffsets(t, -1, 0), endOfEpoch(t, absent, 0, -1),
			edited(fetch(t, 0, absent), func(r *kmsg.FetchRequest) { r.ReplicaID, r.ReplicaState.ID = 2, 2 }),
			deleteRecords(t, 0, absent), describeProducers(t, 0), withOperations(metadata(t.name)),
			&kmsg.DescribeTopicPartitionsRequest{Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: t.name}}, ResponsePartitionLimit: 10},
			commit(m, t, 1, absent), offsets(m.group, t, 0), deleteOffsets(m.group, t, 0),
			edited(beat(m), func(r *beatRequest) { r.SubscribedTopicNames = []string{t.name} }),
			p.add(t, 0), p.commit(m, t, 1, absent), p.marker(t, false, 0, absent),
			validating(createTopics(newTopic(t.name, 1, 1))), grow(t, 1), describeConfigs(t.resource(), "retention.ms"), tryAlter(t.resource()),
			edited(replace(t.resource()), func(r *kmsg.AlterConfigsRequest) { r.ValidateOnly = true }),
			elect(0, kmsg.ElectLeadersRequestTopic{Topic: t.name, Partitions: []int32{0}}), reassign(t.name, absent, []int32{1}),
		)
	}
	return all
}

// topicDeletions are by name and by id.
func topicDeletions(t topic) []kmsg.Request {
	return []kmsg.Request{
		deleteTopics(t.name),
		&kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: t.id}}, TimeoutMillis: timeoutMillis},
	}
}

func denialsAtEveryVersion(s *scenario) {
	orders, alice := s.topic("orders", 1), s.as(user)
	s.found(member{group: s.name("listed")})
	s.transactor("listed")
	requests := append(s.attempts(orders, s.missing()), topicDeletions(orders)...)
	requests = append(append(requests, topicDeletions(s.missing())...), &kmsg.MetadataRequest{},
		edited(metadata(s.missing().name), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true }),
		edited(produce(orders, 0, records("a")), func(r *kmsg.ProduceRequest) { r.Acks = 0 }))
	// With the second set, a request about a group or a transaction gets as far as its topics.
	for _, acls := range [][]binding{{}, {allow(kmsg.ACLOperationAll, onGroup, s.name("group")), allow(kmsg.ACLOperationAll, onTransactionalID, s.name("id"))}} {
		s.grant(acls...)
		for _, req := range requests {
			for version := range s.versions(kmsg.Key(req.Key())) {
				if f, ok := req.(*kmsg.FetchRequest); ok {
					if f.ReplicaState.ID = -1; version >= 15 { // kmsg would write it at any version
						f.ReplicaState.ID = f.ReplicaID
					}
				}
				if req.Key() != kmsg.Produce.Int16() || version >= 3 {
					alice.send(req)
				}
			}
		}
	}
	for _, acls := range [][]binding{{}, {allow(kmsg.ACLOperationDescribe, onTopic, "*")}} {
		s.grant(acls...)
		for _, t := range []topic{orders, s.missing()} {
			alice.send(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: t.id}}})
			alice.send(edited(metadata(t.name), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true }))
			for _, req := range topicDeletions(t) {
				alice.send(req)
			}
		}
	}
	if code := alice.send(fetch(orders, 0, 0)).(*kmsg.FetchResponse).Topics[0].Partitions[0].ErrorCode; code != kerr.TopicAuthorizationFailed.Code {
		s.t.Errorf("Kafka does not hold the user to the ACLs: %v", kerr.ErrorForCode(code))
	}
}

// eachRightAlone shows that each API asks for the same operation on the same kind of resource as in Kafka.
func eachRightAlone(s *scenario) {
	requests := s.attempts(s.topic("orders", 1), s.missing())
	for op := kmsg.ACLOperationRead; op <= kmsg.ACLOperationIdempotentWrite; op++ {
		for _, acls := range [][]binding{
			{allow(op, onCluster, "kafka-cluster")},
			{allow(op, onGroup, s.name("+")), allow(op, onTransactionalID, s.name("+"))},
			{allow(op, onTopic, s.name("+")), allow(kmsg.ACLOperationAll, onGroup, s.name("+")), allow(kmsg.ACLOperationAll, onTransactionalID, s.name("+"))},
		} {
			s.grant(acls...)
			s.t.Logf("with %v on %v", op, acls[0].ResourceType)
			for _, req := range requests {
				s.as(user).listing().send(req)
			}
			s.as(user).send(deleteTopics(s.missing().name))
		}
	}
}
