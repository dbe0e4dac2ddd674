package handlers

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/replica"
	"github.com/klamm/klamm/wire"
)

// The timestamps that ask about tiered storage.
const (
	earliestLocal         = -4
	latestTiered          = -5
	earliestPendingUpload = -6
)

// specialTimestamps gives the first version that may ask for each negative timestamp.
var specialTimestamps = map[int64]int16{
	replica.Latest: 0, replica.Earliest: 0, replica.MaxTimestamp: 7, earliestLocal: 8, latestTiered: 9, earliestPendingUpload: 11,
}

var noOffset = log.Found{Offset: -1, Timestamp: -1, LeaderEpoch: -1}

func (h *Handlers) listOffsets(_ context.Context, _ *wire.Call, req *kmsg.ListOffsetsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ListOffsetsResponse)
	set := newPartitionSet[kmsg.ListOffsetsRequestTopicPartition]()
	for _, t := range req.Topics {
		for _, asked := range t.Partitions {
			set.add(t.Topic, asked.Partition, asked)
		}
	}
	for _, name := range set.topics {
		topic := kmsg.ListOffsetsResponseTopic{Topic: name}
		for _, index := range set.partitions[name] {
			found, err := noOffset, error(kerr.InvalidRequest)
			if asked := set.asked[topicPartition{name, index}]; len(asked) == 1 {
				found, err = h.listOffset(req, name, asked[0])
			}
			if req.Version < 5 && errors.Is(err, kerr.OffsetNotAvailable) {
				err = kerr.LeaderNotAvailable
			}
			topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsResponseTopicPartition{
				Partition: index, ErrorCode: errcode.Of(err),
				Offset: found.Offset, Timestamp: found.Timestamp, LeaderEpoch: found.LeaderEpoch,
				OldStyleOffsets: oldStyle(found),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// oldStyle is the answer of v0. Kafka gave the starts of segments there, of which clients use the first.
func oldStyle(found log.Found) []int64 {
	if found.Offset < 0 {
		return nil
	}
	return []int64{found.Offset}
}

func (h *Handlers) listOffset(req *kmsg.ListOffsetsRequest, topic string, asked kmsg.ListOffsetsRequestTopicPartition) (log.Found, error) {
	if since, known := specialTimestamps[asked.Timestamp]; asked.Timestamp < 0 && (!known || req.Version < since) {
		return noOffset, kerr.UnsupportedVersion
	}
	p, err := h.replicas.Leader(topic, asked.Partition)
	if err != nil {
		return noOffset, err
	}
	query := replica.OffsetQuery{Timestamp: asked.Timestamp, LeaderEpoch: asked.CurrentLeaderEpoch, ReadCommitted: req.IsolationLevel == readCommitted}
	if asked.Timestamp <= earliestLocal {
		query.Timestamp = replica.Earliest
	}
	found, err := p.ListOffset(query)
	if req.Version == 0 && err == nil && found.Offset < 0 { // it asks for a place to start from, and not for a record
		query.Timestamp = replica.Latest
		return p.ListOffset(query)
	}
	if asked.Timestamp == latestTiered || asked.Timestamp == earliestPendingUpload {
		return noOffset, err
	}
	return found, err
}
