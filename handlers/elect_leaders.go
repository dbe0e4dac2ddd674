package handlers

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

// The types of election.
const (
	preferredElection = 0
	uncleanElection   = 1
)

// electLeaders holds preferred or unclean elections. A null list of topics asks for every partition, and then the
// answer leaves out those that needed none.
func (h *Handlers) electLeaders(ctx context.Context, _ *wire.Call, req *kmsg.ElectLeadersRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ElectLeadersResponse)
	ctx, cancel := adminContext(ctx, req.TimeoutMillis)
	defer cancel()
	image, err := h.cluster.Sync(ctx)
	elect := controller.ElectPreferred
	switch req.ElectionType {
	case preferredElection:
	case uncleanElection:
		elect = controller.ElectUnclean
	default:
		err = errcode.New(kerr.InvalidRequest, "there is no election of type %d", req.ElectionType)
	}
	asked := req.Topics
	if asked == nil && err == nil {
		asked = everyPartition(image)
	}
	var partitions []topicPartition
	for _, t := range asked {
		for _, index := range t.Partitions {
			partitions = append(partitions, topicPartition{t.Topic, index})
		}
	}
	errs := make([]error, len(partitions))
	if resp.ErrorCode = errcode.Of(err); err == nil {
		errs = h.cluster.CommitEach(ctx, changesFor(partitions, func(d *metadata.Draft, p topicPartition) error { return elect(d, p.topic, p.partition) }))
		h.awaitLeaders(ctx, partitions, errs)
	}

	for _, t := range asked {
		topic := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			outcome := errors.Join(err, errs[0])
			if errs = errs[1:]; req.Topics != nil || !errors.Is(outcome, kerr.ElectionNotNeeded) {
				topic.Partitions = append(topic.Partitions,
					kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: errcode.Of(outcome), ErrorMessage: errcode.Message(outcome)})
			}
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func everyPartition(image *metadata.Image) (all []kmsg.ElectLeadersRequestTopic) {
	for _, name := range topicNames(image) {
		topic := kmsg.ElectLeadersRequestTopic{Topic: name}
		for index := range image.Topic(name).PartitionCount() {
			topic.Partitions = append(topic.Partitions, index)
		}
		all = append(all, topic)
	}
	return all
}

// awaitLeaders waits for the elections that were begun: an unclean one ends only when the replicas have reported.
func (h *Handlers) awaitLeaders(ctx context.Context, partitions []topicPartition, errs []error) {
	elected := 0
	for i, asked := range partitions {
		if errs[i] == nil {
			elected++
			errs[i] = h.cluster.Await(ctx, func(image *metadata.Image) bool {
				t := image.Topic(asked.topic)
				return t == nil || t.Partition(asked.partition) == nil || t.Partition(asked.partition).Leader != metadata.NoBroker
			})
		}
	}
	if elected > 0 {
		h.logger.Info("held elections on request", "partitions", elected)
		h.cluster.Spread(ctx)
	}
}
