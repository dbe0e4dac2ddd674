package handlers

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/coordinator/txn"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

// addPartitionsToTxn comes from older producers up to v3. From v4 it comes from the leaders of partitions, which
// verify what such a producer has added, or add for a newer one (KIP-890).
func (h *Handlers) addPartitionsToTxn(ctx context.Context, _ *wire.Call, req *kmsg.AddPartitionsToTxnRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.AddPartitionsToTxnResponse)
	for _, asked := range req.Transactions {
		resp.Transactions = append(resp.Transactions, h.addToTransaction(ctx, req.Version, asked))
	}
	if req.Version >= 4 {
		return resp
	}
	asked := kmsg.AddPartitionsToTxnRequestTransaction{TransactionalID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch}
	for _, t := range req.Topics {
		asked.Topics = append(asked.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic(t))
	}
	for _, t := range h.addToTransaction(ctx, req.Version, asked).Topics {
		topic := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// addToTransaction adds all of the partitions or none.
func (h *Handlers) addToTransaction(ctx context.Context, version int16, asked kmsg.AddPartitionsToTxnRequestTransaction) kmsg.AddPartitionsToTxnResponseTransaction {
	image := h.cluster.Image()
	var partitions []metadata.TopicPartition
	refused := map[metadata.TopicPartition]error{}
	for _, t := range asked.Topics {
		topic := image.Topic(t.Topic)
		for _, index := range t.Partitions {
			tp := metadata.TopicPartition{Topic: t.Topic, Partition: index}
			partitions = append(partitions, tp)
			switch {
			case version < 4 && metadata.Internal(t.Topic): // a producer adds its group's partition with AddOffsetsToTxn
				refused[tp] = kerr.TopicAuthorizationFailed
			case topic == nil || topic.Partition(index) == nil:
				refused[tp] = kerr.UnknownTopicOrPartition
			}
		}
	}
	a := txn.Addition{
		TransactionalID: asked.TransactionalID, ProducerID: asked.ProducerID, ProducerEpoch: asked.ProducerEpoch,
		Partitions: metadata.PartitionSet{}.With(partitions...), VerifyOnly: asked.VerifyOnly,
	}
	held, err := metadata.PartitionSet{}, error(kerr.OperationNotAttempted)
	if len(refused) == 0 {
		held, err = h.transactions.Add(ctx, a, version >= 4)
	}

	answer := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: asked.TransactionalID}
	for _, t := range asked.Topics {
		topic := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			code := fencedFor(version >= 2, err)
			if tp := (metadata.TopicPartition{Topic: t.Topic, Partition: index}); refused[tp] != nil {
				code = errcode.Of(refused[tp])
			} else if err == nil && !held.Has(tp) {
				code = kerr.TransactionAbortable.Code
			}
			topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{Partition: index, ErrorCode: code})
		}
		answer.Topics = append(answer.Topics, topic)
	}
	return answer
}

// addOffsetsToTxn adds the partition of __consumer_offsets that holds a group.
func (h *Handlers) addOffsetsToTxn(ctx context.Context, _ *wire.Call, req *kmsg.AddOffsetsToTxnRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.AddOffsetsToTxnResponse)
	h.autoCreate(ctx, []string{metadata.OffsetsTopic})
	tp, err := offsetsPartition(h.cluster.Image(), req.Group)
	if err == nil {
		_, err = h.transactions.Add(ctx, txn.Addition{
			TransactionalID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch, Partitions: metadata.PartitionSet{tp},
		}, false)
	}
	resp.ErrorCode = fencedFor(req.Version >= 2, err)
	return resp
}

func offsetsPartition(image *metadata.Image, groupID string) (metadata.TopicPartition, error) {
	t := image.Topic(metadata.OffsetsTopic)
	if t == nil {
		return metadata.TopicPartition{}, kerr.CoordinatorNotAvailable
	}
	return metadata.TopicPartition{Topic: t.Name, Partition: group.PartitionFor(groupID, t.PartitionCount())}, nil
}

// endTxn commits or aborts. From v5 that raises the producer's epoch, and the answer gives the new one.
func (h *Handlers) endTxn(ctx context.Context, _ *wire.Call, req *kmsg.EndTxnRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.EndTxnResponse)
	next, err := h.transactions.End(ctx, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, req.Commit, req.Version >= 5)
	if resp.ErrorCode = fencedFor(req.Version >= 2, err); err == nil {
		resp.ProducerID, resp.ProducerEpoch = next.ID, next.Epoch
	}
	return resp
}

// fencedFor is errcode.Of, with a stand-in for clients that predate PRODUCER_FENCED.
func fencedFor(known bool, err error) int16 {
	if !known && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return errcode.Of(err)
}
