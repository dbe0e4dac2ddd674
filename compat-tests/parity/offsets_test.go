//go:build compat

package parity

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func commit(m member, t topic, offset int64, partitions ...int32) *kmsg.OffsetCommitRequest {
	req := &kmsg.OffsetCommitRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: t.name, TopicID: t.id}},
	}
	for _, index := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions,
			kmsg.OffsetCommitRequestTopicPartition{Partition: index, Offset: offset, Timestamp: -1, LeaderEpoch: 3, Metadata: new("note")})
	}
	return req
}

func allOffsets(group string) *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
}

func offsets(group string, t topic, partitions ...int32) *kmsg.OffsetFetchRequest {
	req := allOffsets(group)
	req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: t.name, Partitions: partitions}}
	req.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: t.name, TopicID: t.id, Partitions: partitions}}
	return req
}

func deleteOffsets(group string, t topic, partitions ...int32) *kmsg.OffsetDeleteRequest {
	req := &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: t.name}}}
	for _, index := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: index})
	}
	return req
}

func TestOffsetCommit(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 3)
	for v := range s.versions(kmsg.OffsetCommit) {
		simple := member{group: s.name("simple", v), generation: -1}
		s.send(commit(simple, s.missing(), 1, 0))
		s.send(commit(simple, orders, 1))
		s.send(describeGroups(simple.group))
		s.send(commit(simple, orders, 5, 0, 3, -1, 0))
		s.send(commit(simple, orders, -7, 1))
		s.send(commit(member{group: simple.group, id: "stranger", generation: 1}, orders, 1, 0))
		for _, note := range []*string{nil, new(strings.Repeat("x", 4096)), new(strings.Repeat("x", 4097)), new(strings.Repeat("ü", 4096))} {
			s.send(edited(commit(simple, orders, 6, 2, 0), func(r *kmsg.OffsetCommitRequest) { r.Topics[0].Partitions[0].Metadata = note }))
			s.send(allOffsets(simple.group))
		}
		for _, instance := range []*string{nil, new("static")} {
			m := s.found(member{group: s.name(instance == nil, "-", v), instance: instance})
			for i, sender := range append(impostors(m), member{group: m.group, generation: -1}, m) {
				s.send(commit(sender, orders, int64(i), 0, 3))
			}
			s.send(allOffsets(m.group))
		}
	}
}

func TestOffsetFetch(t *testing.T) {
	s := begin(t)
	a, b := s.topic("a", 3), s.topic("b", 1)
	simple := member{group: s.name("group"), generation: -1}
	s.send(commit(simple, a, 5, 0, 2))
	s.send(commit(simple, b, 6, 0))
	for v := range s.versions(kmsg.OffsetFetch) {
		for _, group := range []string{simple.group, s.name("missing")} {
			s.send(offsets(group, a, 0, 1, 2, 3, -1, 0))
			s.send(offsets(group, a))
			s.send(offsets(group, s.missing(), 0))
			s.send(edited(offsets(group, b, 0), func(r *kmsg.OffsetFetchRequest) {
				r.RequireStable, r.Groups[0].MemberID, r.Groups[0].MemberEpoch = true, new("stranger"), 4
			}))
			if v >= 2 {
				s.send(allOffsets(group))
			}
		}
		s.send(offsets("", a, 0))
		s.send(edited(offsets(simple.group, a, 0), func(r *kmsg.OffsetFetchRequest) {
			r.Groups = append(r.Groups, allOffsets(s.name("missing")).Groups...)
		}))
	}
}

func TestOffsetsGoWithTheirTopic(t *testing.T) {
	s := begin(t)
	doomed, kept := s.topic("doomed", 1), s.topic("kept", 1)
	simple := member{group: s.name("group"), generation: -1}
	s.send(commit(simple, doomed, 5, 0))
	s.send(commit(simple, kept, 6, 0))
	s.send(deleteTopics(doomed.name))
	s.pinned[kmsg.OffsetFetch] = 9
	await(s, allOffsets(simple.group), func(r *kmsg.OffsetFetchResponse) bool { return len(r.Groups[0].Topics) == 1 })
	s.send(offsets(simple.group, s.topic("doomed", 1), 0))
}

func TestDeleteGroups(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 1)
	for v := range s.versions(kmsg.DeleteGroups) {
		active, empty := s.found(member{group: s.name("active", v)}), s.found(member{group: s.name("empty", v)})
		simple, pending := member{group: s.name("simple", v), generation: -1}, s.introduce(member{group: s.name("pending", v)})
		for _, m := range []member{active, empty, simple} {
			s.send(commit(m, orders, 1, 0))
		}
		s.send(leave(empty))
		groups := []string{active.group, empty.group, simple.group, pending.group, s.name("missing"), simple.group}
		s.send(&kmsg.DeleteGroupsRequest{Groups: groups})
		s.send(&kmsg.DeleteGroupsRequest{Groups: groups})
		s.send(&kmsg.DeleteGroupsRequest{})
		s.send(describeGroups(groups...))
		for _, group := range groups {
			s.send(allOffsets(group))
		}
		s.found(member{group: empty.group}) // counts its generations afresh
	}
}

func TestOffsetDelete(t *testing.T) {
	s := begin(t)
	subscribed, other := s.topic("consumers", 2), s.topic("other", 2)
	for range s.versions(kmsg.OffsetDelete) {
		consumer, simple := s.found(member{group: subscribed.name}), member{group: s.name("simple"), generation: -1}
		joinAs := func(group, protocolType string, metadata []byte) member {
			m := s.introduce(member{group: s.name(group)})
			m = m.after(s.send(edited(join(m, "range"), func(r *kmsg.JoinGroupRequest) { r.ProtocolType, r.Protocols[0].Metadata = protocolType, metadata })))
			s.send(edited(syncGroup(m, m), func(r *kmsg.SyncGroupRequest) { r.ProtocolType = &protocolType }))
			return m
		}
		for _, m := range []member{consumer, simple, joinAs("workers", "connect", []byte("opaque"))} {
			s.send(commit(m, subscribed, 1, 0, 1))
			s.send(commit(m, other, 2, 0, 1))
			s.send(deleteOffsets(m.group, subscribed, 0, 5))
			s.send(deleteOffsets(m.group, other, 0, 0, -1))
			s.send(deleteOffsets(m.group, other))
			s.send(deleteOffsets(m.group, s.missing(), 0))
			s.send(allOffsets(m.group))
			s.send(leave(m))
			s.send(deleteOffsets(m.group, subscribed, 0, 1))
			s.send(deleteOffsets(m.group, other, 0, 1))
			s.send(allOffsets(m.group))
			s.send(describeGroups(m.group))
		}
		s.send(deleteOffsets(s.name("missing"), other, 0))
		s.send(deleteOffsets(s.name("missing"), s.missing(), 0))
		s.send(deleteOffsets("", other, 0))
	}
}
