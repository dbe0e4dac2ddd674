package handlers

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/coordinator/txn"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/wire"
)

// txnOffsetCommit is OffsetCommit as part of a transaction.
//
//	v2 leader epochs    v3 the member, which fences a zombie (KIP-447)    v5 no AddOffsetsToTxn first    v6 topic ids
func (h *Handlers) txnOffsetCommit(ctx context.Context, _ *wire.Call, req *kmsg.TxnOffsetCommitRequest) kmsg.Response {
	var topics []kmsg.OffsetCommitRequestTopic
	for _, t := range req.Topics {
		topic := kmsg.OffsetCommitRequestTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata, Timestamp: -1,
			})
		}
		topics = append(topics, topic)
	}
	answers := h.commitOffsets(topics, req.Version >= 6, func(offsets []group.Offset) ([]error, error) {
		refused, err := h.commitInTransaction(ctx, req, offsets)
		switch {
		case req.Version < 6 && (errors.Is(err, kerr.GroupIDNotFound) || errors.Is(err, kerr.StaleMemberEpoch)):
			err = kerr.IllegalGeneration
		case req.Version < 2 && errors.Is(err, kerr.CoordinatorLoadInProgress): // those clients do not retry it
			err = kerr.CoordinatorNotAvailable
		}
		return refused, err
	})

	resp := req.ResponseKind().(*kmsg.TxnOffsetCommitResponse)
	for _, t := range answers {
		topic := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (h *Handlers) commitInTransaction(ctx context.Context, req *kmsg.TxnOffsetCommitRequest, offsets []group.Offset) ([]error, error) {
	if req.Group == "" {
		return nil, kerr.InvalidGroupID
	}
	tp, err := offsetsPartition(h.cluster.Image(), req.Group)
	if err != nil {
		return nil, kerr.NotCoordinator
	}
	p, err := h.replicas.Leader(tp.Topic, tp.Partition)
	if err != nil {
		return nil, errcode.New(kerr.NotCoordinator, "%w", err)
	}
	v := &verification{abortable: req.Version >= 4, Addition: txn.Addition{
		TransactionalID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch, VerifyOnly: req.Version < 5,
	}}
	v.need(p, tp.Partition)
	h.verify(ctx, v)
	guard, err := v.outcome(p, tp.Partition, kerr.CoordinatorNotAvailable)
	if err != nil {
		return nil, err
	}
	refused, err := h.groups.Commit(ctx, req.Group, group.CommitRequest{
		Identity: group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID}, Generation: req.Generation, RetentionMs: -1, Offsets: offsets,
		Transaction: &group.Transaction{ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch, Guard: guard},
	})
	return refused, afterAppend(err, kerr.CoordinatorNotAvailable)
}
