//go:build compat

package parity

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The requests that scenarios of every family need. Each names a topic both ways, and its version picks one.

const timeoutMillis = 30_000

type topic struct {
	name string
	id   [16]byte
}

// topic creates a topic with settings given as "name=value".
func (s *scenario) topic(name string, partitions int32, settings ...string) topic {
	s.t.Helper()
	created := s.sendAt(7, createTopics(newTopic(s.name(name), partitions, 1, settings...))).(*kmsg.CreateTopicsResponse).Topics[0]
	if created.ErrorCode != 0 {
		s.t.Fatalf("Kafka refuses the topic: %s", brief(created))
	}
	return topic{created.Topic, created.TopicID}
}

// missing is a topic that does not exist.
func (s *scenario) missing() topic { return topic{s.name("missing"), [16]byte{7: 7}} }

// offsetsTopic is the internal topic of the group coordinators.
func (s *scenario) offsetsTopic() topic {
	s.t.Helper()
	t := s.sendAt(12, metadata("__consumer_offsets")).(*kmsg.MetadataResponse).Topics[0]
	return topic{*t.Topic, t.TopicID}
}

// setting splits "name=value". Without an equals sign the value is null.
func setting(text string) (name string, value *string) {
	if name, value, ok := strings.Cut(text, "="); ok {
		return name, &value
	}
	return text, nil
}

func newTopic(name string, partitions int32, replicas int16, settings ...string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	for _, text := range settings {
		name, value := setting(text)
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: value})
	}
	return t
}

func createTopics(topics ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: timeoutMillis}
}

func metadata(names ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

func produce(t topic, partition int32, b batch) *kmsg.ProduceRequest {
	return produceBytes(t, partition, b.bytes())
}

func produceBytes(t topic, partition int32, data []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: timeoutMillis, Topics: []kmsg.ProduceRequestTopic{
		{Topic: t.name, TopicID: t.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: data}}},
	}}
}

// fetch reads partitions from one offset, without waiting and without a session.
func fetch(t topic, offset int64, partitions ...int32) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch, req.MaxBytes = -1, -1, 8<<20
	req.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: t.id}}
	for _, index := range partitions {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = index, offset, 4<<20
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
	}
	return req
}

func listOffsets(t topic, timestamp int64, partitions ...int32) *kmsg.ListOffsetsRequest {
	req := &kmsg.ListOffsetsRequest{ReplicaID: -1, TimeoutMillis: timeoutMillis, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: t.name}}}
	for _, index := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions,
			kmsg.ListOffsetsRequestTopicPartition{Partition: index, CurrentLeaderEpoch: -1, Timestamp: timestamp})
	}
	return req
}

// resource is something that has settings.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

func (t topic) resource() resource { return resource{kmsg.ConfigResourceTypeTopic, t.name} }

func describeConfigs(r resource, names ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{
		IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: r.kind, ResourceName: r.name, ConfigNames: names}},
	}
}

// alter edits settings: "name=value" sets, "name+=value" appends, "name-=value" subtracts, and "name" deletes.
func alter(r resource, edits ...string) *kmsg.IncrementalAlterConfigsRequest {
	altered := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
	for _, edit := range edits {
		var c kmsg.IncrementalAlterConfigsRequestResourceConfig
		switch c.Name, c.Value = setting(edit); {
		case c.Value == nil:
			c.Op = kmsg.IncrementalAlterConfigOpDelete
		case strings.HasSuffix(c.Name, "+"):
			c.Op = kmsg.IncrementalAlterConfigOpAppend
		case strings.HasSuffix(c.Name, "-"):
			c.Op = kmsg.IncrementalAlterConfigOpSubtract
		}
		c.Name = strings.TrimRight(c.Name, "+-")
		altered.Configs = append(altered.Configs, c)
	}
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{altered}}
}

// edited applies a change to a request, within an expression.
func edited[R any](req R, edit func(R)) R {
	edit(req)
	return req
}
