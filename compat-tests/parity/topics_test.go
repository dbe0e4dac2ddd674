//go:build compat

package parity

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func assigned(name string, replicas map[int32][]int32) kmsg.CreateTopicsRequestTopic {
	t := newTopic(name, -1, -1)
	for partition, brokers := range replicas {
		t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: brokers})
	}
	return t
}

func validating(req *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsRequest {
	req.ValidateOnly = true
	return req
}

func deleteTopics(names ...string) *kmsg.DeleteTopicsRequest {
	req := &kmsg.DeleteTopicsRequest{TopicNames: names, TimeoutMillis: timeoutMillis}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	return req
}

func grow(t topic, count int32, replicas ...[]int32) *kmsg.CreatePartitionsRequest {
	grown := kmsg.CreatePartitionsRequestTopic{Topic: t.name, Count: count}
	for _, brokers := range replicas {
		grown.Assignment = append(grown.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: brokers})
	}
	return &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{grown}, TimeoutMillis: timeoutMillis}
}

func TestCreateTopics(t *testing.T) {
	s := begin(t)
	taken := s.topic("taken.name", 1)
	for v := range s.versions(kmsg.CreateTopics) {
		good := []kmsg.CreateTopicsRequestTopic{
			newTopic(s.name("plain", v), 2, 1, "retention.ms=1000000000", "cleanup.policy=compact, delete"),
			newTopic(s.name("defaults", v), -1, -1),
			assigned(s.name("manual", v), map[int32][]int32{0: {1}, 1: {1}}),
		}
		s.send(validating(createTopics(good...)))
		s.send(metadata(good[0].Topic))
		s.send(createTopics(append(good, newTopic(taken.name, 1, 1))...))
		s.send(metadata(good[0].Topic, good[1].Topic, good[2].Topic))
		s.send(createTopics())

		bad := createTopics(
			newTopic(taken.name, 0, 0), newTopic(s.name("taken_name"), 1, 1),
			newTopic(s.name("twice"), 1, 1), newTopic(s.name("twice"), 2, 1),
			newTopic(s.name("no-partitions"), 0, 1), newTopic(s.name("negative-partitions"), -2, 1),
			newTopic(s.name("no-replicas"), 1, 0), newTopic(s.name("negative-replicas"), 1, -2), newTopic(s.name("neither"), 0, 0),
			newTopic(s.name("many-replicas"), 1, 2),
			newTopic(s.name("unknown-setting"), 1, 1, "no.such=1"), newTopic(s.name("null-setting"), 1, 1, "retention.ms"),
			newTopic(s.name("bad-setting-and-count"), 0, 1, "retention.ms=soon"),
			assigned(s.name("gap"), map[int32][]int32{0: {1}, 2: {1}}), assigned(s.name("from-one"), map[int32][]int32{1: {1}}),
			assigned(s.name("unknown-broker"), map[int32][]int32{0: {9}}), assigned(s.name("same-broker"), map[int32][]int32{0: {1, 1}}),
			assigned(s.name("no-broker"), map[int32][]int32{0: {}}), assigned(s.name("negative-index"), map[int32][]int32{-1: {1}}),
			*edited(new(assigned(s.name("count-too"), map[int32][]int32{0: {1}})), func(t *kmsg.CreateTopicsRequestTopic) { t.NumPartitions = 1 }),
			*edited(new(assigned(s.name("factor-too"), map[int32][]int32{0: {1}})), func(t *kmsg.CreateTopicsRequestTopic) { t.ReplicationFactor = 1 }),
		)
		s.send(bad)
		s.send(validating(bad))
		s.send(createTopics(newTopic(s.name("huge"), 10_001, 1), newTopic(s.name("beside-huge"), 1, 1)))
	}
}

func TestTopicNames(t *testing.T) {
	s := begin(t)
	longest := s.name(strings.Repeat("x", 249-len(s.prefix)))
	for _, name := range []string{
		"", ".", "..", "...", "-", "_", "a b", "a/b", "a:b", "grüße", "a\x00", longest, longest + "x",
		"__consumer_offsets", "__consumer.offsets", "__cluster_metadata", "__mine",
	} {
		s.send(validating(createTopics(newTopic(name, 1, 1))))
		s.send(metadata(name))
		s.send(describeConfigs(topic{name: name}.resource(), "cleanup.policy"))
	}
	s.send(validating(createTopics(newTopic(s.name("a.b"), 1, 1), newTopic(s.name("a_b"), 1, 1))))
	long := s.topic(longest[len(s.prefix):], 1)
	s.send(produce(long, 0, records("a")))
	s.send(deleteTopics(long.name))
}

func TestDeleteTopics(t *testing.T) {
	s := begin(t)
	kept := s.topic("kept", 1)
	for range s.versions(kmsg.DeleteTopics) {
		doomed := s.topic("doomed", 1)
		s.send(produce(doomed, 0, records("the topic is empty each time")))
		s.send(deleteTopics(doomed.name, s.missing().name, "bad name", "", kept.name, kept.name))
		s.send(metadata(doomed.name, kept.name))
		s.send(produce(doomed, 0, records("a")))
		s.send(fetch(doomed, 0, 0))
		s.send(deleteTopics())
	}
	type ref = kmsg.DeleteTopicsRequestTopic
	for _, refs := range [][]ref{
		{{}}, {{TopicID: s.missing().id}}, {{Topic: &kept.name, TopicID: kept.id}},
		{{TopicID: kept.id}, {TopicID: kept.id}}, {{TopicID: kept.id}, {Topic: &kept.name}},
		{{TopicID: kept.id}}, {{TopicID: kept.id}},
	} {
		s.send(&kmsg.DeleteTopicsRequest{Topics: refs, TimeoutMillis: timeoutMillis})
	}
}

func TestCreatePartitions(t *testing.T) {
	s := begin(t)
	for v := range s.versions(kmsg.CreatePartitions) {
		growing := s.topic(string('a'+rune(v)), 2)
		for _, validateOnly := range []bool{true, false} {
			for _, req := range []*kmsg.CreatePartitionsRequest{
				grow(growing, 2), grow(growing, 1), grow(growing, 0), grow(growing, -1),
				grow(s.missing(), 3), grow(topic{name: "bad name"}, 3),
				grow(growing, 4, []int32{1}), grow(growing, 3, []int32{1}, []int32{1}),
				grow(growing, 3, []int32{9}), grow(growing, 3, []int32{1, 1}), grow(growing, 3, []int32{}),
				edited(grow(growing, 3), func(r *kmsg.CreatePartitionsRequest) {
					r.Topics[0].Assignment = []kmsg.CreatePartitionsRequestTopicAssignment{}
				}),
				edited(grow(growing, 3), func(r *kmsg.CreatePartitionsRequest) { r.Topics = append(r.Topics, r.Topics[0]) }),
				edited(grow(growing, 3), func(r *kmsg.CreatePartitionsRequest) { r.Topics = nil }),
				grow(growing, 3), grow(growing, 4, []int32{1}),
			} {
				req.ValidateOnly = validateOnly
				s.send(req)
			}
			s.send(metadata(growing.name))
		}
		s.send(produce(growing, 3, records("a")))
	}
	s.differing("internal-topics-do-not-grow").send(edited(grow(s.offsetsTopic(), 51), func(r *kmsg.CreatePartitionsRequest) { r.ValidateOnly = true }))
}

func TestMetadata(t *testing.T) {
	s := begin(t)
	one, three := s.topic("one", 1), s.topic("three", 3)
	for v := range s.versions(kmsg.Metadata) {
		s.send(metadata(one.name, three.name, one.name, "bad name", "__consumer_offsets"))
		s.listing().send(metadata())
		s.listing().send(&kmsg.MetadataRequest{IncludeTopicAuthorizedOperations: true})
		s.send(edited(metadata(one.name, "bad name"), func(r *kmsg.MetadataRequest) {
			r.IncludeClusterAuthorizedOperations, r.IncludeTopicAuthorizedOperations, r.AllowAutoTopicCreation = true, true, true
		}))
		if v >= 4 {
			s.send(edited(metadata(s.missing().name), func(r *kmsg.MetadataRequest) { r.IncludeTopicAuthorizedOperations = true }))
		}
		if v >= 10 {
			type ref = kmsg.MetadataRequestTopic
			for _, refs := range [][]ref{
				{{TopicID: one.id}}, {{TopicID: s.missing().id}}, {{TopicID: one.id}, {TopicID: one.id}},
				{{TopicID: one.id, Topic: &three.name}}, {{TopicID: one.id}, {Topic: &three.name}},
			} {
				s.send(&kmsg.MetadataRequest{Topics: refs, IncludeTopicAuthorizedOperations: true})
			}
		}
	}
}

func TestAutomaticCreation(t *testing.T) {
	s := begin(t)
	for _, v := range []int16{0, 3, 4, 13} {
		req := edited(metadata(s.name(v)), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true })
		s.differing("created-at-once").sendAt(v, req)
		await(s, metadata(s.name(v)), func(r *kmsg.MetadataResponse) bool { return r.Topics[0].ErrorCode == 0 })
	}
}

func TestDescribeTopicPartitions(t *testing.T) {
	s := begin(t)
	a, b, c := s.topic("a", 3), s.topic("b", 1), s.topic("z", 2)
	type cursor = kmsg.DescribeTopicPartitionsRequestCursor
	page := func(limit int32, from *cursor, names ...string) *kmsg.DescribeTopicPartitionsRequest {
		req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit, Cursor: from}
		for _, name := range names {
			req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
		}
		return req
	}
	for range s.versions(kmsg.DescribeTopicPartitions) {
		for _, limit := range []int32{-1, 0, 1, 2, 3, 4, 5, 6, 2000} {
			for _, from := range []*cursor{
				nil, {Topic: a.name, Partition: 2}, {Topic: a.name, Partition: 3}, {Topic: a.name, Partition: 9}, {Topic: b.name},
				{Topic: s.missing().name}, {Topic: a.name, Partition: -1}, {Topic: "not asked for"},
			} {
				s.send(page(limit, from, c.name, a.name, s.missing().name, b.name))
			}
		}
		s.send(page(100, nil, a.name, a.name, "__consumer_offsets"))
		s.send(page(100, nil, "bad name"))
		s.differing("errors-name-their-cause").send(page(100, nil, ""))
		s.send(page(1, nil, a.name, "zz bad name"))
		s.send(page(2, &cursor{Topic: a.name, Partition: 2}))
		s.send(page(2, &cursor{Topic: a.name, Partition: -1}))
		s.listing().send(page(2000, &cursor{Topic: s.prefix}))
	}
}
