package handlers

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/wire"
)

// maxDescribedProducers is how many producers a response may hold before it refuses further partitions.
const maxDescribedProducers = 500_000

func (h *Handlers) describeProducers(_ context.Context, _ *wire.Call, req *kmsg.DescribeProducersRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeProducersResponse)
	total := 0
	for _, t := range req.Topics {
		topic := kmsg.DescribeProducersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			producers, err := h.producersOf(t.Topic, index, total)
			total += len(producers)
			partition := kmsg.DescribeProducersResponseTopicPartition{Partition: index, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
			for _, p := range producers {
				partition.ActiveProducers = append(partition.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
					ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
					CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.TransactionStart,
				})
			}
			topic.Partitions = append(topic.Partitions, partition)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (h *Handlers) producersOf(topic string, index int32, described int) ([]log.Producer, error) {
	if described >= maxDescribedProducers {
		return nil, errcode.New(kerr.PolicyViolation, "a response holds at most %d producers", maxDescribedProducers)
	}
	if h.cluster.Image().Topic(topic) == nil {
		return nil, cmp.Or[error](checkNameBriefly(topic), kerr.UnknownTopicOrPartition)
	}
	p, err := h.replicas.Leader(topic, index)
	if err != nil {
		return nil, err
	}
	return p.Producers()
}

// checkNameBriefly does not quote the name, which the response would repeat for each partition.
func checkNameBriefly(topic string) error {
	if controller.CheckTopicName(topic) != nil {
		return kerr.InvalidTopicException
	}
	return nil
}
