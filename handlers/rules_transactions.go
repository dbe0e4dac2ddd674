package handlers

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/auth/acl"
	"github.com/klamm/klamm/internal/errcode"
)

// The rules of the APIs about producer ids and transactions.

// initProducerIDRule gives an idempotent producer its id if it may write to any topic at all (KIP-679).
func initProducerIDRule(c caller, req *kmsg.InitProducerIDRequest) verdict {
	var err error
	if req.TransactionalID != nil {
		err = c.need(acl.Write, acl.TransactionalID, *req.TransactionalID)
	} else if !c.rights.AllowsSome(c.Client, acl.Write, acl.Topic) {
		err = c.needCluster(acl.IdempotentWrite)
	}
	return refusingIf(err, req, func(resp *kmsg.InitProducerIDResponse, code int16, _ *string) {
		resp.ErrorCode, resp.ProducerID, resp.ProducerEpoch = code, -1, -1
	})
}

// addPartitionsToTxnRule lets no partition be added if one is denied. From v4 the request is a broker's.
func addPartitionsToTxnRule(c caller, req *kmsg.AddPartitionsToTxnRequest) verdict {
	if req.Version >= 4 {
		return refusingIf(c.needCluster(acl.ClusterAction), req, func(resp *kmsg.AddPartitionsToTxnResponse, code int16, _ *string) { resp.ErrorCode = code })
	}
	whole := c.need(acl.Write, acl.TransactionalID, req.TransactionalID)
	errs := each(req.Topics, func(t kmsg.AddPartitionsToTxnRequestTopic) error {
		if whole != nil {
			return whole
		}
		return c.need(acl.Write, acl.Topic, t.Topic)
	})
	if whole == nil && cmp.Or(errs...) == nil {
		return verdict{}
	}
	return refusing(req, func(resp *kmsg.AddPartitionsToTxnResponse) {
		for i, t := range req.Topics {
			topic, known := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}, c.guard.image().Topic(t.Topic)
			for _, index := range t.Partitions {
				var otherwise error = kerr.OperationNotAttempted
				if known == nil || known.Partition(index) == nil {
					otherwise = kerr.UnknownTopicOrPartition
				}
				topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: errcode.Of(cmp.Or(errs[i], otherwise))})
			}
			resp.Topics = append(resp.Topics, topic)
		}
	})
}

func (c caller) needOffsetsInTransaction(transactionalID, group string) error {
	if err := c.need(acl.Write, acl.TransactionalID, transactionalID); err != nil {
		return err
	}
	return c.need(acl.Read, acl.Group, group)
}

func addOffsetsToTxnRule(c caller, req *kmsg.AddOffsetsToTxnRequest) verdict {
	return refusingIf(c.needOffsetsInTransaction(req.TransactionalID, req.Group), req,
		func(resp *kmsg.AddOffsetsToTxnResponse, code int16, _ *string) { resp.ErrorCode = code })
}

func txnOffsetCommitRule(c caller, req *kmsg.TxnOffsetCommitRequest) verdict {
	whole := c.needOffsetsInTransaction(req.TransactionalID, req.Group)
	refused := sift(&req.Topics, func(t kmsg.TxnOffsetCommitRequestTopic) error {
		if whole != nil {
			return whole
		}
		return c.needTopic(acl.Read, req.Version >= 6, t.Topic, t.TopicID)
	}, func(t kmsg.TxnOffsetCommitRequestTopic, err error) kmsg.TxnOffsetCommitResponseTopic {
		topic := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: errcode.Of(err)})
		}
		return topic
	})
	add := func(resp *kmsg.TxnOffsetCommitResponse) { resp.Topics = append(refused, resp.Topics...) }
	if whole != nil {
		return refusing(req, add)
	}
	return amending(add)
}

func endTxnRule(c caller, req *kmsg.EndTxnRequest) verdict {
	return refusingIf(c.need(acl.Write, acl.TransactionalID, req.TransactionalID), req, func(resp *kmsg.EndTxnResponse, code int16, _ *string) { resp.ErrorCode = code })
}

// writeTxnMarkersRule lets in brokers, and an operator who aborts a hanging transaction.
func writeTxnMarkersRule(c caller, req *kmsg.WriteTxnMarkersRequest) verdict {
	if c.may(acl.Alter, acl.Cluster, acl.ClusterName) {
		return verdict{}
	}
	return refusingIf(c.needCluster(acl.ClusterAction), req, func(resp *kmsg.WriteTxnMarkersResponse, code int16, _ *string) {
		for _, m := range req.Markers {
			marker := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
			for _, t := range m.Topics {
				topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic}
				for _, index := range t.Partitions {
					topic.Partitions = append(topic.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: code})
				}
				marker.Topics = append(marker.Topics, topic)
			}
			resp.Markers = append(resp.Markers, marker)
		}
	})
}

func describeTransactionsRule(c caller, req *kmsg.DescribeTransactionsRequest) verdict {
	refused := sift(&req.TransactionalIDs, func(id string) error { return c.need(acl.Describe, acl.TransactionalID, id) },
		func(id string, err error) kmsg.DescribeTransactionsResponseTransactionState {
			return kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: errcode.Of(err)}
		})
	return amending(func(resp *kmsg.DescribeTransactionsResponse) {
		for i := range resp.TransactionStates {
			state := &resp.TransactionStates[i]
			state.Topics = slices.DeleteFunc(state.Topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool { return !c.sees(t.Topic) })
		}
		resp.TransactionStates = append(resp.TransactionStates, refused...)
	})
}

func listTransactionsRule(c caller, _ *kmsg.ListTransactionsRequest) verdict {
	return amending(func(resp *kmsg.ListTransactionsResponse) {
		resp.TransactionStates = slices.DeleteFunc(resp.TransactionStates, func(t kmsg.ListTransactionsResponseTransactionState) bool {
			return !c.may(acl.Describe, acl.TransactionalID, t.TransactionalID)
		})
	})
}
