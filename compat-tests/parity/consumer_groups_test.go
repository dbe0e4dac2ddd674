//go:build compat

package parity

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Members ask for the range assignor wherever they share a topic: which partition the uniform one moves is free.

type (
	beatRequest  = kmsg.ConsumerGroupHeartbeatRequest
	beatResponse = kmsg.ConsumerGroupHeartbeatResponse
)

// beat is a heartbeat that says nothing new.
func beat(m member) *beatRequest {
	return &beatRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, MemberEpoch: m.generation, RebalanceTimeoutMillis: -1}
}

func (m member) at(epoch int32) member {
	m.generation = epoch
	return m
}

func enter(m member, topics ...topic) *beatRequest {
	req := beat(m.at(0))
	req.RebalanceTimeoutMillis, req.ServerAssignor = 300_000, new("range")
	req.SubscribedTopicNames, req.Topics = []string{}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for _, t := range topics {
		req.SubscribedTopicNames = append(req.SubscribedTopicNames, t.name)
	}
	return req
}

func owning(m member, t topic, partitions ...int32) *beatRequest {
	return edited(beat(m), func(r *beatRequest) {
		r.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: t.id, Partitions: partitions}}
	})
}

func describeConsumers(groups ...string) *kmsg.ConsumerGroupDescribeRequest {
	return &kmsg.ConsumerGroupDescribeRequest{Groups: groups}
}

func groupResource(id string) resource { return resource{kmsg.ConfigResourceTypeGroupConfig, id} }

// briskGroup names a group that assigns without a pause, so that its answers do not depend on time.
func (s *scenario) briskGroup(name ...any) string {
	s.t.Helper()
	s.send(alter(groupResource(s.name(name...)), "consumer.assignment.interval.ms=0"))
	return s.name(name...)
}

// step sends a heartbeat, describes the group, and returns the member as the answer leaves it.
func (s *scenario) step(req *beatRequest) member {
	s.t.Helper()
	resp := s.send(req).(*beatResponse)
	if resp.ErrorCode != 0 {
		s.t.Fatalf("Kafka refused %s: %s", brief(req), brief(resp))
	}
	s.send(describeConsumers(req.Group))
	return member{group: req.Group, id: *resp.MemberID, instance: req.InstanceID, generation: resp.MemberEpoch}
}

func TestConsumerHeartbeatsAreChecked(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 2)
	for version := range s.versions(kmsg.ConsumerGroupHeartbeat) {
		m := member{group: s.briskGroup("g", version), id: "a"}
		for _, edit := range []func(*beatRequest){
			func(r *beatRequest) { r.Group = "" },
			func(r *beatRequest) { r.Group = " " },
			func(r *beatRequest) { r.InstanceID = new("") },
			func(r *beatRequest) { r.RackID = new("") },
			func(r *beatRequest) { r.RebalanceTimeoutMillis = -1 },
			func(r *beatRequest) { r.SubscribedTopicNames = nil },
			func(r *beatRequest) { r.Topics = nil },
			func(r *beatRequest) { r.Topics = owning(m, orders, 0).Topics },
			func(r *beatRequest) { r.ServerAssignor = new("sticky") },
			func(r *beatRequest) { r.MemberEpoch, r.MemberID = 1, "" },
			func(r *beatRequest) { r.MemberEpoch = 1 },
			func(r *beatRequest) { r.MemberEpoch = -1 },
			func(r *beatRequest) { r.MemberEpoch = -2 },
			func(r *beatRequest) { r.MemberEpoch = -3 },
			func(r *beatRequest) { r.SubscribedTopicNames, r.SubscribedTopicRegex = nil, new("(") },
		} {
			s.send(edited(enter(m, orders), edit))
		}
		s.send(describeConsumers(m.group))
		s.send(enter(member{group: s.name("unnamed", version)}, orders))
		m = s.step(enter(m, orders))
		for _, epoch := range []int32{m.generation + 1, m.generation - 1, -1} {
			s.send(beat(member{group: m.group, id: "stranger", generation: epoch}))
			s.send(beat(m.at(epoch)))
		}
	}
}

func TestConsumersHandPartitionsOver(t *testing.T) {
	s := begin(t)
	orders, refunds := s.topic("orders", 4), s.topic("refunds", 1)
	for version := range s.versions(kmsg.ConsumerGroupHeartbeat) {
		group := s.briskGroup("g", version)
		a := s.step(enter(member{group: group, id: "a"}, orders))
		s.step(owning(a, orders, 0, 1, 2, 3))
		b := s.step(edited(enter(member{group: group, id: "b"}, orders), func(r *beatRequest) { r.RackID = new("east") }))
		s.step(beat(a))
		s.step(owning(a, orders, 0, 1, 2))
		s.step(beat(b))
		s.step(owning(a, orders, 0, 1))
		s.send(beat(a)) // the answer was lost
		s.send(owning(a, orders, 0, 1, 2))
		a = s.step(edited(enter(a, orders), func(r *beatRequest) { r.MemberEpoch, r.Topics = a.generation, owning(a, orders, 0, 1).Topics }))
		b = s.step(beat(b))
		b = s.step(edited(beat(b), func(r *beatRequest) { r.SubscribedTopicNames = []string{refunds.name, s.missing().name} }))
		b = s.step(owning(b, orders))
		a = s.step(beat(a))
		a = s.step(enter(a, orders)) // as after being fenced
		s.step(beat(b.at(-1)))
		a = s.step(edited(beat(a), func(r *beatRequest) { r.ServerAssignor = new("uniform") }))
		a = s.step(edited(beat(a), func(r *beatRequest) { r.ServerAssignor = new("range") }))
		s.step(beat(a.at(-1)))
		s.step(enter(a))
	}
}

func TestConsumersFollowTheirTopics(t *testing.T) {
	s := begin(t)
	m := s.step(enter(member{group: s.briskGroup("g"), id: "a"}, topic{name: s.name("late")}))
	late := s.topic("late", 1)
	m = s.step(beat(m))
	s.send(&kmsg.CreatePartitionsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: late.name, Count: 3}}})
	m = s.step(beat(m))
	s.send(&kmsg.DeleteTopicsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &late.name}}})
	m = s.step(beat(m))
	s.step(owning(m, late))
}

func TestConsumersSubscribeByPattern(t *testing.T) {
	s := begin(t)
	s.topic("orders", 2)
	s.topic("orders-old", 1)
	m := member{group: s.briskGroup("g"), id: "a"}
	req := edited(enter(m), func(r *beatRequest) { r.SubscribedTopicRegex = new(s.name("ord.rs")) })
	s.differing("patterns-match-at-once").send(req)
	await(s.differing("patterns-match-at-once"), req, func(r *beatResponse) bool { return len(r.Assignment.Topics) > 0 })
}

func TestStaticConsumers(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 2)
	first := s.step(enter(member{group: s.briskGroup("g"), id: "first", instance: new("i")}, orders))
	second := member{group: first.group, id: "second", instance: first.instance}
	s.send(enter(second, orders))
	for _, epoch := range []int32{first.generation, -1, -2} {
		s.send(beat(second.at(epoch)))
		s.send(beat(member{group: first.group, id: first.id, instance: new("other"), generation: epoch}))
	}
	s.step(beat(first.at(-2)))
	s.send(beat(first))
	s.send(commit(first, orders, 1, 0))
	second = s.step(enter(second, orders))
	s.send(beat(first))
	s.send(commit(first, orders, 1, 0))
	s.send(commit(second.at(1), orders, 1, 0))
	s.step(beat(second.at(-2)))
	s.step(enter(second, orders))
	s.send(leave(member{group: first.group, instance: new("other")}, first, member{instance: first.instance}))
	s.send(describeConsumers(first.group))
	s.step(beat(s.step(enter(first, orders)).at(-1)))
}

func TestOffsetsOfConsumers(t *testing.T) {
	s := begin(t)
	orders, refunds, unread := s.topic("orders", 1), s.topic("refunds", 1), s.topic("unread", 1)
	old := s.step(enter(member{group: s.briskGroup("g"), id: "a"}, orders))
	m := s.step(edited(beat(old), func(r *beatRequest) { r.SubscribedTopicNames = []string{orders.name, refunds.name} }))
	outsider := member{group: m.group, generation: -1}
	senders := []member{m, old, old.at(old.generation - 1), m.at(m.generation + 1), m.at(-1), outsider, {group: m.group, id: "stranger", generation: m.generation}}
	p := s.transactor("p")
	s.send(p.addOffsets(m.group))
	for _, sender := range senders {
		for _, topic := range []topic{orders, refunds, unread} {
			for range s.versions(kmsg.TxnOffsetCommit) {
				s.send(p.commit(sender, topic, 5, 0))
			}
		}
	}
	s.finish(p, true)
	s.send(allOffsets(m.group))
	for _, sender := range senders {
		for version := range s.versions(kmsg.OffsetCommit) {
			for _, topic := range []topic{orders, refunds, unread} {
				s.send(commit(sender, topic, int64(version), 0))
			}
		}
		for range s.versions(kmsg.OffsetFetch) {
			for _, req := range []*kmsg.OffsetFetchRequest{allOffsets(m.group), offsets(m.group, orders, 0)} {
				req.Groups[0].MemberID, req.Groups[0].MemberEpoch = &sender.id, sender.generation
				s.send(req)
			}
		}
	}
	s.send(deleteOffsets(m.group, orders, 0))
	s.send(deleteOffsets(m.group, unread, 0))
	s.send(&kmsg.DeleteGroupsRequest{Groups: []string{m.group}})
	s.step(beat(m.at(-1)))
	s.send(commit(outsider, unread, 1, 0))
	s.send(deleteOffsets(m.group, orders, 0))
	s.send(allOffsets(m.group))
	s.send(&kmsg.DeleteGroupsRequest{Groups: []string{m.group}})
	s.send(allOffsets(m.group))
	s.send(describeConsumers(m.group))
	s.send(describeGroups(m.group))
}

func TestGroupsOfBothProtocolsAreDescribed(t *testing.T) {
	s := begin(t)
	old := s.found(member{group: s.name("classic")})
	m := s.step(enter(member{group: s.name("consumer"), id: "a"}, s.topic("orders", 2)))
	for range s.versions(kmsg.ConsumerGroupDescribe) {
		req := describeConsumers(m.group, old.group, s.name("missing"), "", m.group)
		s.send(req)
		req.IncludeAuthorizedOperations = true
		s.send(req)
		s.send(describeConsumers())
	}
	for range s.versions(kmsg.DescribeGroups) {
		s.send(describeGroups(m.group))
	}
	for range s.versions(kmsg.ListGroups) {
		for _, filter := range [][]string{nil, {"Consumer"}, {"classic"}, {"stable"}, {"Reconciling"}} {
			s.listing().send(&kmsg.ListGroupsRequest{TypesFilter: filter})
			s.listing().send(&kmsg.ListGroupsRequest{StatesFilter: filter})
		}
	}
	s.send(beat(old))
	s.send(beat(old.at(-1)))
	s.send(enter(member{group: old.group, id: "a"})) // its assignment is no consumer's
	s.send(heartbeat(m))
	s.send(syncGroup(m))
	s.send(leave(m))
	s.send(describeConsumers(m.group))
}

// cooperate is a JoinGroup that says what the member owns.
func cooperate(m member, t topic, owned ...int32) *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{
		Version: 3, Topics: []string{t.name}, Generation: m.generation, Rack: new("west"),
		OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: t.name, Partitions: owned}},
	}
	return edited(join(m, "range"), func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Metadata = subscription.AppendTo(nil) })
}

func TestLiveGroupChangesItsProtocol(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 4)
	old := s.introduce(member{group: s.briskGroup("g")})
	old = old.after(s.send(cooperate(old, orders)))
	all := kmsg.ConsumerMemberAssignment{Version: 3, Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: orders.name, Partitions: []int32{0, 1, 2, 3}}}}
	s.send(edited(syncGroup(old, old), func(r *kmsg.SyncGroupRequest) { r.GroupAssignment[0].MemberAssignment = all.AppendTo(nil) }))
	rejoin := func(owned ...int32) {
		t.Helper()
		s.send(heartbeat(old))
		s.send(commit(old, orders, 1, 0))
		old = old.after(s.send(cooperate(old, orders, owned...)))
		s.send(syncGroup(old))
		s.send(describeConsumers(old.group))
	}

	young := s.step(enter(member{group: old.group, id: "young"}, orders))
	s.send(syncGroup(old))
	rejoin(0, 1, 2, 3)
	s.step(beat(young))
	rejoin(0, 1)
	s.step(beat(young))
	for _, m := range append(impostors(old), old) {
		s.send(heartbeat(m))
		s.send(syncGroup(m))
		s.send(commit(m, orders, 1, 0))
	}
	s.send(edited(syncGroup(old), func(r *kmsg.SyncGroupRequest) { r.Protocol = new("other") }))
	s.send(join(member{group: old.group}, "other"))
	s.send(edited(join(member{group: old.group}, "range"), func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }))
	s.send(edited(cooperate(old, orders), func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Metadata = []byte{0} }))
	for range s.versions(kmsg.JoinGroup) {
		guest := s.introduce(member{group: old.group})
		s.send(leave(guest.after(s.send(join(guest, "range")))))
	}
	rejoin(0, 1)

	s.step(beat(young.at(-1)))
	s.listing().send(&kmsg.ListGroupsRequest{})
	rejoin(0, 1)
	s.send(leave(old))
	s.step(beat(s.step(enter(young, orders)).at(-1)))
	s.found(member{group: old.group})
	s.send(allOffsets(old.group))
}

func TestStaticMemberChangesItsProtocol(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 2)
	group := s.briskGroup("g")
	s.step(enter(member{group: group, id: "anchor"}))
	old := member{group: group, instance: new("i")}
	old = old.after(s.send(cooperate(old, orders)))
	s.send(syncGroup(old))
	young := s.step(enter(member{group: group, id: "young", instance: old.instance}, orders))
	s.send(heartbeat(old))
	s.send(cooperate(old, orders))
	s.step(beat(young.at(-2)))
	old.id = ""
	old = old.after(s.send(cooperate(old, orders)))
	s.send(syncGroup(old))
	s.send(describeConsumers(group))
}

func TestGroupSettings(t *testing.T) {
	s := begin(t)
	g := groupResource(s.name("g"))
	for _, edit := range []string{
		"consumer.session.timeout.ms=44999", "consumer.session.timeout.ms=60001", "consumer.session.timeout.ms=soon", "consumer.session.timeout.ms=50000",
		"consumer.heartbeat.interval.ms=4999", "consumer.heartbeat.interval.ms=15001", "consumer.heartbeat.interval.ms=6000",
		"consumer.assignment.interval.ms=-1", "consumer.assignment.interval.ms=15001", "no.such=1", "no.such",
		"share.isolation.level=maybe", "share.isolation.level=read_committed",
	} {
		s.send(alter(g, edit))
	}
	s.send(alter(groupResource(""), "consumer.session.timeout.ms=50000"))
	s.send(describeConfigs(groupResource("")))
	s.differing("ignored-group-settings").send(describeConfigs(g))
	s.differing("ignored-group-settings").send(tryAlter(g, "share.session.timeout.ms=1"))
	s.step(enter(member{group: g.name, id: "a"}))
	list := &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(g.kind)}}
	s.listing().send(list)
	s.send(replace(g, "consumer.session.timeout.ms=46000"))
	s.send(describeConfigs(g, "consumer.session.timeout.ms", "consumer.heartbeat.interval.ms", "share.isolation.level"))
	s.send(alter(g, "consumer.session.timeout.ms"))
	s.listing().send(list)
}
