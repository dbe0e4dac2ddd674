package handlers

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

// maxPartitionsPerPage is Kafka's max.request.partition.size.limit.
const maxPartitionsPerPage = 2000

// describeTopicPartitions is Metadata in pages, with the replicas that are eligible to lead (KIP-966).
func (h *Handlers) describeTopicPartitions(_ context.Context, call *wire.Call, req *kmsg.DescribeTopicPartitionsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeTopicPartitionsResponse)
	image := h.cluster.Image()
	names, from, valid := pagedNames(req)
	if !valid {
		for _, name := range names {
			resp.Topics = append(resp.Topics, pagedTopic(name, kerr.InvalidRequest))
		}
		return resp
	}
	if len(names) == 0 {
		names = topicNames(image)
	}
	c := h.guard.caller(call)
	names = slices.DeleteFunc(names, func(name string) bool { return !c.sees(name) })

	room := max(min(req.ResponsePartitionLimit, maxPartitionsPerPage), 1)
	first, _ := slices.BinarySearch(names, from.Topic)
	for _, name := range slices.Compact(names[first:]) {
		if room == 0 {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		t, err := namedTopic(image, name)
		topic, index := pagedTopic(name, err), int32(0)
		topic.AuthorizedOperations = topicOperations
		if name == from.Topic {
			index = from.Partition
		}
		if t != nil {
			for topic.TopicID, topic.IsInternal = t.ID, metadata.Internal(name); index < t.PartitionCount() && room > 0; index, room = index+1, room-1 {
				topic.Partitions = append(topic.Partitions, pagedPartition(image, index, t.Partition(index)))
			}
		}
		if resp.Topics = append(resp.Topics, topic); t != nil && index < t.PartitionCount() {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: index}
			break
		}
	}
	return resp
}

// pagedNames returns the topics of a request, sorted if it is valid, and where its page begins.
func pagedNames(req *kmsg.DescribeTopicPartitionsRequest) (names []string, from kmsg.DescribeTopicPartitionsRequestCursor, valid bool) {
	for _, t := range req.Topics {
		names = append(names, t.Topic)
	}
	if req.Cursor != nil {
		if from = *req.Cursor; from.Partition < 0 || len(names) > 0 && !slices.Contains(names, from.Topic) {
			return names, from, false
		}
	}
	slices.Sort(names)
	return names, from, true
}

func topicNames(image *metadata.Image) []string {
	var names []string
	for t := range image.Topics() {
		names = append(names, t.Name)
	}
	slices.Sort(names)
	return names
}

func pagedTopic(name string, err error) kmsg.DescribeTopicPartitionsResponseTopic {
	topic := kmsg.NewDescribeTopicPartitionsResponseTopic()
	topic.Topic, topic.ErrorCode = &name, errcode.Of(err)
	return topic
}

func pagedPartition(image *metadata.Image, index int32, p *metadata.Partition) kmsg.DescribeTopicPartitionsResponseTopicPartition {
	partition := kmsg.DescribeTopicPartitionsResponseTopicPartition{
		Partition: index, LeaderID: metadata.NoBroker, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
		EligibleLeaderReplicas: append([]int32{}, p.Eligible...), LastKnownELR: append([]int32{}, p.LastKnown...),
		OfflineReplicas: slices.DeleteFunc(slices.Clone(p.Replicas), image.Live),
	}
	if image.Live(p.Leader) {
		partition.LeaderID = p.Leader
	}
	return partition
}
