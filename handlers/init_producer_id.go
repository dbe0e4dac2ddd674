package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/wire"
)

// initProducerID gives an idempotent producer a fresh id, whichever it had before.
func (h *Handlers) initProducerID(ctx context.Context, _ *wire.Call, req *kmsg.InitProducerIDRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.InitProducerIDResponse)
	resp.ProducerID, resp.ProducerEpoch = -1, -1
	switch {
	case (req.ProducerID == -1) != (req.ProducerEpoch == -1), req.TransactionalID != nil && *req.TransactionalID == "":
		resp.ErrorCode = kerr.InvalidRequest.Code
	case req.TransactionalID != nil:
		resp.ErrorCode = kerr.NotCoordinator.Code // no broker coordinates transactions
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
