package handlers

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/spans"
	"github.com/klamm/klamm/replica"
	"github.com/klamm/klamm/wire"
)

const (
	acksNone   = 0
	acksLeader = 1
	acksAll    = -1
)

// unsettled is a partition's answer that stands only once its receipt is done.
type unsettled struct {
	receipt replica.Receipt
	answer  *kmsg.ProduceResponseTopicPartition
}

// produce appends each partition's batch before it returns, and leaves only the waiting for later, so that
// pipelined requests keep their order. Batches came with v3, zstd with v7, joining a transaction by itself with v12, and topic ids
// with v13.
func (h *Handlers) produce(ctx context.Context, call *wire.Call, req *kmsg.ProduceRequest) wire.Reply {
	resp := req.ResponseKind().(*kmsg.ProduceResponse)
	resp.Topics = make([]kmsg.ProduceResponseTopic, len(req.Topics))
	var waiting []unsettled
	var refused refusals
	w := writing{call: call, req: req}
	w.verified, w.transactionErr = h.verifyProduce(ctx, req)
	appending := spans.Begin(ctx, "append")
	for i := range req.Topics {
		t, topic := &req.Topics[i], &resp.Topics[i]
		topic.Topic, topic.TopicID = t.Topic, t.TopicID
		topic.Partitions = make([]kmsg.ProduceResponseTopicPartition, len(t.Partitions))
		ahead := h.produceInParallel(w, t, topic)
		for j := range t.Partitions {
			sent, answer := &t.Partitions[j], &topic.Partitions[j]
			var o outcome
			if ahead != nil {
				o = ahead[j]
			} else {
				o.receipt, o.err = h.produceTo(w, t, sent, answer)
			}
			if o.err != nil {
				refuseBatch(answer, req.Version, o.err)
				refused.listRecords(answer, o.err)
				refused.add(t, sent.Partition, o.err)
				noteRefusal(call, sent.Records)
				continue
			}
			if req.Version >= 3 {
				appending.Link(sent.Records)
			}
			if !o.receipt.Done() {
				waiting = append(waiting, unsettled{o.receipt, answer})
			}
		}
	}

	appending.End()

	reply := wire.Reply{Response: resp}
	if req.Acks == acksNone {
		reply = wire.Reply{Hangup: h.firstRefusal(refused)} // closing is the only way to tell this client
	} else if refused.count > 0 {
		h.logRefusals(call, refused)
	}
	if len(waiting) > 0 {
		return h.settle(*call, waiting, reply, resp, millis(req.TimeoutMillis))
	} else if refused.count > 0 {
		h.hintInProduce(*call, resp)
	}
	return reply
}

// writing is a Produce under way.
type writing struct {
	call           *wire.Call
	req            *kmsg.ProduceRequest
	verified       *verification
	transactionErr error // refuses every partition
}

func (h *Handlers) produceTo(
	w writing, t *kmsg.ProduceRequestTopic, sent *kmsg.ProduceRequestTopicPartition, answer *kmsg.ProduceResponseTopicPartition,
) (replica.Receipt, error) {
	answer.Default()
	if answer.Partition = sent.Partition; w.transactionErr != nil {
		return replica.Receipt{}, w.transactionErr
	}
	req := w.req
	p, err := h.leader(req.Version >= 13, t.Topic, t.TopicID, sent.Partition)
	legacy := req.Version < 3 && batch.Legacy(sent.Records)
	if err == nil && !legacy {
		err = batch.CheckFraming(sent.Records, req.Version >= 7)
	}
	switch {
	case err != nil:
		return replica.Receipt{}, err
	case req.Acks != acksNone && req.Acks != acksLeader && req.Acks != acksAll:
		return replica.Receipt{}, errcode.New(kerr.InvalidRequiredAcks, "acks must be 0, 1 or -1, not %d", req.Acks)
	case metadata.Internal(p.Topic()):
		return replica.Receipt{}, errcode.New(kerr.InvalidTopicException, "only the broker writes to %s", p.Topic())
	}
	options := replica.AppendOptions{
		AcksAll: req.Acks == acksAll, LeaderEpoch: replica.AnyEpoch, RefuseZstd: req.Version < 7, Legacy: legacy,
		FirstBatchFailed: firstBatchFailed(w.call, sent.Records),
	}
	if transactional(sent.Records) {
		if options.Guard, err = w.verified.outcome(p, sent.Partition, kerr.NotEnoughReplicas); err != nil {
			return replica.Receipt{}, err
		}
		options.EpochPerTransaction = !w.verified.VerifyOnly
	}
	receipt, err := p.Produce(sent.Records, options)
	if transactional(sent.Records) {
		err = afterAppend(err, kerr.NotEnoughReplicas)
	}
	answer.BaseOffset, answer.LogAppendTime = receipt.BaseOffset, receipt.LogAppendTime
	if err == nil || !slices.Contains(withoutLogStart, errcode.Of(err)) {
		answer.LogStartOffset = p.LogStart()
	}
	return receipt, err
}

// withoutLogStart lists the failed appends for which Kafka leaves out where the log starts.
var withoutLogStart = []int16{
	kerr.CorruptMessage.Code, kerr.MessageTooLarge.Code, kerr.RecordListTooLarge.Code, kerr.NotLeaderForPartition.Code, kerr.KafkaStorageError.Code,
}

func (h *Handlers) settle(call wire.Call, waiting []unsettled, reply wire.Reply, resp *kmsg.ProduceResponse, timeout time.Duration) wire.Reply {
	deadline := time.Now().Add(timeout)
	return wire.Reply{Later: func(ctx context.Context) wire.Reply {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		defer spans.Begin(ctx, "wait for replicas").End()
		for _, u := range waiting {
			if err := u.receipt.Wait(ctx); err != nil {
				refuseBatch(u.answer, resp.Version, err)
			}
		}
		h.hintInProduce(call, resp)
		return reply
	}}
}

func refuseBatch(answer *kmsg.ProduceResponseTopicPartition, version int16, err error) {
	answer.BaseOffset, answer.LogAppendTime = -1, -1
	answer.ErrorCode, answer.ErrorMessage = storageErrorFor(version >= 4, err), errcode.Message(err)
}
