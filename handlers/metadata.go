package handlers

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/wire"
)

func (h *Handlers) metadata(ctx context.Context, call *wire.Call, req *kmsg.MetadataRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.MetadataResponse)
	names, ids, valid := askedTopics(req)
	if !valid {
		return refuseMetadata(req, resp)
	}
	// Before v4 there is no flag, and creation is implied.
	create := (req.AllowAutoTopicCreation || req.Version < 4) && config.AutoCreateTopics.Of(h.settings)
	var failed map[string]error
	if create {
		var allowed []string
		allowed, failed = h.guard.caller(call).creatable(h.cluster.Image(), names)
		maps.Copy(failed, h.autoCreate(ctx, allowed))
	}

	image := h.cluster.Image()
	resp.ClusterID = &image.Cluster.ID
	resp.ControllerID = image.Controller.ID // though every broker serves admin requests
	resp.AuthorizedOperations = authorizedOperations(req.IncludeClusterAuthorizedOperations, clusterOperations)
	for _, b := range image.LiveBrokers() {
		if e, ok := endpoint(call, b); ok {
			resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: b.ID, Host: e.Host, Port: e.Port, Rack: nullIfEmpty(b.Rack)})
		}
	}

	if asksForEveryTopic(req) {
		for _, t := range slices.SortedFunc(image.Topics(), func(a, b *metadata.Topic) int { return strings.Compare(a.Name, b.Name) }) {
			resp.Topics = append(resp.Topics, describeTopic(image, t))
		}
	}
	for _, name := range names {
		if t := image.Topic(name); t != nil {
			resp.Topics = append(resp.Topics, describeTopic(image, t))
		} else {
			resp.Topics = append(resp.Topics, missingTopic(name, failed[name]))
		}
	}
	for i := range resp.Topics {
		resp.Topics[i].AuthorizedOperations = authorizedOperations(req.IncludeTopicAuthorizedOperations, topicOperations)
	}
	for _, id := range ids {
		topic := kmsg.NewMetadataResponseTopic()
		if t := image.TopicByID(id); t != nil {
			topic = describeTopic(image, t)
			topic.AuthorizedOperations = authorizedOperations(req.IncludeTopicAuthorizedOperations, topicOperations)
		} else {
			topic.TopicID, topic.ErrorCode = id, kerr.UnknownTopicID.Code
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// asksForEveryTopic is true for null, and before v1 for an empty list.
func asksForEveryTopic(req *kmsg.MetadataRequest) bool {
	return req.Topics == nil || req.Version == 0 && len(req.Topics) == 0
}

// askedTopics returns each topic of a request once. As in Kafka, names count only if there are no ids.
func askedTopics(req *kmsg.MetadataRequest) (names []string, ids []uuid.UUID, valid bool) {
	seenNames, seenIDs := map[string]bool{}, map[uuid.UUID]bool{}
	for _, t := range req.Topics {
		hasID := t.TopicID != uuid.UUID{}
		switch {
		case req.Version < 12 && (hasID || t.Topic == nil), !hasID && t.Topic == nil:
			return nil, nil, false
		case hasID && !seenIDs[t.TopicID]:
			ids, seenIDs[t.TopicID] = append(ids, t.TopicID), true
		case !hasID && !seenNames[*t.Topic]:
			names, seenNames[*t.Topic] = append(names, *t.Topic), true
		}
	}
	if len(ids) > 0 {
		names = nil
	}
	return names, ids, true
}

func refuseMetadata(req *kmsg.MetadataRequest, resp *kmsg.MetadataResponse) kmsg.Response {
	resp.ErrorCode = kerr.InvalidRequest.Code
	for _, asked := range req.Topics {
		topic := kmsg.NewMetadataResponseTopic()
		topic.Topic, topic.TopicID, topic.ErrorCode = asked.Topic, asked.TopicID, resp.ErrorCode
		if topic.Topic == nil {
			topic.Topic = new("")
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func describeTopic(image *metadata.Image, t *metadata.Topic) kmsg.MetadataResponseTopic {
	topic := kmsg.NewMetadataResponseTopic()
	topic.Topic, topic.TopicID, topic.IsInternal = &t.Name, t.ID, metadata.Internal(t.Name)
	topic.Partitions = make([]kmsg.MetadataResponseTopicPartition, t.PartitionCount())
	for index, p := range t.Partitions() {
		partition := &topic.Partitions[index]
		partition.Partition, partition.Leader, partition.LeaderEpoch = index, p.Leader, p.LeaderEpoch
		partition.Replicas, partition.ISR = p.Replicas, p.ISR
		if !image.Live(p.Leader) {
			partition.Leader, partition.ErrorCode = metadata.NoBroker, kerr.LeaderNotAvailable.Code
		}
		for _, id := range p.Replicas {
			if !image.Live(id) {
				partition.OfflineReplicas = append(partition.OfflineReplicas, id)
			}
		}
	}
	return topic
}

func missingTopic(name string, creationErr error) kmsg.MetadataResponseTopic {
	topic := kmsg.NewMetadataResponseTopic()
	topic.Topic, topic.IsInternal = &name, metadata.Internal(name)
	switch err := controller.CheckTopicName(name); {
	case errors.Is(creationErr, kerr.TopicAuthorizationFailed):
		topic.ErrorCode = errcode.Of(creationErr)
	case err != nil:
		topic.ErrorCode = errcode.Of(err)
	case errors.Is(creationErr, kerr.TopicAlreadyExists) || errors.Is(creationErr, kerr.RequestTimedOut):
		topic.ErrorCode = kerr.LeaderNotAvailable.Code // it is on its way
	default:
		topic.ErrorCode = kerr.UnknownTopicOrPartition.Code
	}
	return topic
}

// autoCreate makes the topics that are missing before the answer is built, which saves clients a retry that some
// of them do not make. It returns why each of the others failed.
func (h *Handlers) autoCreate(ctx context.Context, names []string) map[string]error {
	image := h.cluster.Image()
	var topics []controller.NewTopic
	for _, name := range names {
		if image.Topic(name) == nil && controller.CheckTopicName(name) == nil && len(topics) < controller.MaxNewPartitions {
			topics = append(topics, h.defaultTopic(image, name))
		}
	}
	if len(topics) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	failed := map[string]error{}
	for i, err := range h.create(ctx, topics) {
		if failed[topics[i].Name] = err; err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			h.logger.Warn("cannot create a topic automatically", "topic", topics[i].Name, "error", err)
		}
	}
	return failed
}
