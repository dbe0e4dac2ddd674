package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/txn"
	"github.com/klamm/klamm/wire"
)

// initProducerID gives an idempotent producer a fresh id, whichever it had before. A transactional one gets the
// next epoch of its id, and from v3 may say which it had (KIP-360).
func (h *Handlers) initProducerID(ctx context.Context, _ *wire.Call, req *kmsg.InitProducerIDRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.InitProducerIDResponse)
	resp.ProducerID, resp.ProducerEpoch = -1, -1
	switch {
	case (req.ProducerID == -1) != (req.ProducerEpoch == -1), req.TransactionalID != nil && *req.TransactionalID == "":
		resp.ErrorCode = kerr.InvalidRequest.Code
	case req.TransactionalID != nil:
		had := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
		p, err := h.transactions.Init(ctx, *req.TransactionalID, had, millis(req.TransactionTimeoutMillis))
		if resp.ErrorCode = fencedFor(req.Version >= 4, err); err == nil {
			resp.ProducerID, resp.ProducerEpoch = p.ID, p.Epoch
		}
	default:
		ctx, cancel := context.WithTimeout(ctx, commitTimeout)
		defer cancel()
		if id, err := h.producerIDs.Next(ctx); err != nil {
			resp.ErrorCode = kerr.CoordinatorLoadInProgress.Code // clients retry this one
		} else {
			resp.ProducerID, resp.ProducerEpoch = id, 0
		}
	}
	return resp
}
