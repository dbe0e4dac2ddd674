package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

func (h *Handlers) unregisterBroker(ctx context.Context, _ *wire.Call, req *kmsg.UnregisterBrokerRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.UnregisterBrokerResponse)
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	err := h.commitEach(ctx, []metadata.Change{func(d *metadata.Draft) error { return controller.Unregister(d, req.BrokerID) }, controller.Settle})[0]
	if resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err); err == nil {
		h.logger.Info("unregistered a broker", "id", req.BrokerID)
	}
	return resp
}
