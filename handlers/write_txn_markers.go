package handlers

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/replica"
	"github.com/klamm/klamm/wire"
)

// markerTimeout is how long markers wait to be replicated. Their coordinator then sends them again.
const markerTimeout = 5 * time.Second

// writeTxnMarkers comes from a coordinator, or from an operator who aborts a hanging transaction. All markers are
// appended before any is awaited.
func (h *Handlers) writeTxnMarkers(ctx context.Context, _ *wire.Call, req *kmsg.WriteTxnMarkersRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.WriteTxnMarkersResponse)
	ctx, cancel := context.WithTimeout(ctx, markerTimeout)
	defer cancel()
	waits := map[*int16]func() error{}
	for _, m := range req.Markers {
		marker := batch.Marker{ProducerID: m.ProducerID, ProducerEpoch: m.ProducerEpoch, Commit: m.Committed, CoordinatorEpoch: m.CoordinatorEpoch}
		answer := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
		for _, t := range m.Topics {
			partitions := make([]kmsg.WriteTxnMarkersResponseMarkerTopicPartition, len(t.Partitions))
			for i, index := range t.Partitions {
				partitions[i].Partition = index
				waits[&partitions[i].ErrorCode] = h.writeMarker(ctx, t.Topic, index, marker, m.TransactionVersion >= 2)
			}
			answer.Topics = append(answer.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic, Partitions: partitions})
		}
		resp.Markers = append(resp.Markers, answer)
	}
	for code, wait := range waits {
		*code = errcode.Of(wait())
	}
	return resp
}

// writeMarker returns how to wait for the outcome.
func (h *Handlers) writeMarker(ctx context.Context, topic string, index int32, m batch.Marker, epochPerTransaction bool) func() error {
	p, err := h.replicas.Leader(topic, index)
	var receipt replica.Receipt
	switch {
	case err != nil:
	case m.ProducerID < 0 || m.ProducerEpoch < 0:
		err = errcode.New(kerr.InvalidRequest, "a marker needs a producer")
	case topic == metadata.TransactionsTopic: // nothing is open there, and a refusal would keep the transaction from ending
		return func() error { return nil }
	case topic == metadata.OffsetsTopic:
		outcome := h.groups.EndTransaction(ctx, index, m, epochPerTransaction)
		return func() error {
			err := <-outcome
			if errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorLoadInProgress) || errors.Is(err, kerr.CoordinatorNotAvailable) {
				return kerr.NotLeaderForPartition
			}
			return err
		}
	default:
		receipt, err = p.AppendMarker(m, replica.AppendOptions{AcksAll: true, LeaderEpoch: replica.AnyEpoch, EpochPerTransaction: epochPerTransaction})
	}
	if err != nil {
		return func() error { return err }
	}
	return func() error { return receipt.Wait(ctx) }
}

// Local answers the requests that a broker makes of its peers, when that peer is the broker itself. No rule applies.
func (h *Handlers) Local(ctx context.Context, req kmsg.Request) kmsg.Response {
	if markers, ok := req.(*kmsg.WriteTxnMarkersRequest); ok {
		return h.writeTxnMarkers(ctx, nil, markers)
	}
	return h.addPartitionsToTxn(ctx, nil, req.(*kmsg.AddPartitionsToTxnRequest))
}
