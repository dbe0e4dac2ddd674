package handlers

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/txn"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/replica"
)

// A write that opens a transaction in a partition must be known to the coordinator, or nobody would ever close it
// (KIP-890). The partition gives a guard first, and checks it again at the append, in case the transaction has ended
// meanwhile.

// verification is the transactional writes of one request.
type verification struct {
	txn.Addition
	// abortable says that the client knows TRANSACTION_ABORTABLE.
	abortable bool

	guards  map[metadata.TopicPartition]log.Guard
	refused map[metadata.TopicPartition]error
}

// need has a partition verified, unless the transaction is already open there.
func (v *verification) need(p *replica.Partition, index int32) {
	if guard, open := p.Guard(v.ProducerID, v.ProducerEpoch); !open {
		if v.guards == nil {
			v.guards = map[metadata.TopicPartition]log.Guard{}
		}
		v.guards[metadata.TopicPartition{Topic: p.Topic(), Partition: index}] = guard
	}
}

func (h *Handlers) verify(ctx context.Context, v *verification) {
	if len(v.guards) == 0 {
		return
	}
	var partitions []metadata.TopicPartition
	for tp := range v.guards {
		partitions = append(partitions, tp)
	}
	v.Partitions = v.Partitions.With(partitions...)
	coordinator := metadata.NoBroker
	if t := h.cluster.Image().Topic(metadata.TransactionsTopic); t != nil {
		coordinator = t.Partition(txn.PartitionFor(v.TransactionalID, t.PartitionCount())).Leader
	}
	var err error
	v.refused, err = h.peers.AddPartitions(ctx, coordinator, v.Addition)
	if err != nil && coordinator != metadata.NoBroker && ctx.Err() == nil {
		h.logger.Warn("cannot ask a transaction's coordinator to confirm a write", "coordinator", coordinator, "error", err)
	}
}

// errUnverified stands for a coordinator that could not be asked. Each API has its own code that makes clients retry.
var errUnverified = errors.New("the transaction's coordinator could not confirm the write")

// outcome returns a partition's guard, or the error for the client.
func (v *verification) outcome(p *replica.Partition, index int32, retry *kerr.Error) (log.Guard, error) {
	tp := metadata.TopicPartition{Topic: p.Topic(), Partition: index}
	switch err := v.refused[tp]; {
	case err == nil:
		return v.guards[tp], nil
	case errors.Is(err, kerr.ProducerFenced):
		return log.Guard{}, errcode.New(kerr.InvalidProducerEpoch, "the producer was replaced, or its transaction timed out")
	case errors.Is(err, kerr.TransactionAbortable) && !v.abortable:
		return log.Guard{}, errcode.New(kerr.InvalidTxnState, "the partition was not added to the transaction")
	case kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions):
		return log.Guard{}, errcode.New(retry, "%w: %s", errUnverified, err.Error())
	default:
		return log.Guard{}, err
	}
}

// afterAppend has the client retry a write whose guard no longer held. A marker of its last transaction or an election
// may have come between, and only the coordinator can tell whether the transaction has ended.
func afterAppend(err error, retry *kerr.Error) error {
	if errors.Is(err, kerr.InvalidTxnState) {
		return errcode.New(retry, "%w: %s", errUnverified, err.Error())
	}
	return err
}

func isBatch(records []byte) bool { return len(records) >= batch.HeaderSize && !batch.Legacy(records) }

func transactional(records []byte) bool {
	return isBatch(records) && batch.Batch(records).Transactional()
}

var errNoTransactionalID = errcode.New(kerr.TransactionalIDAuthorizationFailed, "a transactional batch needs a transactional id")

// verifyProduce returns nil for a request without transactional batches. An error refuses the whole request.
func (h *Handlers) verifyProduce(ctx context.Context, req *kmsg.ProduceRequest) (v *verification, _ error) {
	for i := range req.Topics {
		t := &req.Topics[i]
		for _, sent := range t.Partitions {
			if !transactional(sent.Records) {
				continue
			}
			switch b := batch.Batch(sent.Records); {
			case req.TransactionID == nil:
				return nil, errNoTransactionalID
			case v == nil:
				v = &verification{abortable: req.Version >= 11, Addition: txn.Addition{
					TransactionalID: *req.TransactionID, ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch(), VerifyOnly: req.Version < 12,
				}}
			case b.ProducerID() != v.ProducerID || b.ProducerEpoch() != v.ProducerEpoch:
				return nil, errcode.New(kerr.InvalidProducerIDMapping, "the transactional batches of a request must come from one producer")
			}
			if p, err := h.leader(req.Version >= 13, t.Topic, t.TopicID, sent.Partition); err == nil && !metadata.Internal(p.Topic()) {
				v.need(p, sent.Partition)
			}
		}
	}
	if v != nil {
		h.verify(ctx, v)
	}
	return v, nil
}
