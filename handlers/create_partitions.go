package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

func (h *Handlers) createPartitions(ctx context.Context, _ *wire.Call, req *kmsg.CreatePartitionsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.CreatePartitionsResponse)
	ctx, cancel := adminContext(ctx, req.TimeoutMillis)
	defer cancel()
	image, syncErr := h.cluster.Sync(ctx)
	for asked, repeated := range distinct(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic }) {
		err := syncErr
		if repeated {
			err = errcode.New(kerr.InvalidRequest, "the request names this topic more than once")
		} else if err == nil {
			err = h.grow(ctx, image, asked, req.ValidateOnly)
		}
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{Topic: asked.Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return resp
}

func (h *Handlers) grow(ctx context.Context, image *metadata.Image, asked kmsg.CreatePartitionsRequestTopic, validateOnly bool) error {
	var chosen [][]int32
	if asked.Assignment != nil {
		chosen = [][]int32{}
	}
	for _, a := range asked.Assignment {
		chosen = append(chosen, a.Replicas)
	}
	growth, err := controller.PlanGrowth(image, asked.Topic, asked.Count, chosen)
	if err != nil || validateOnly {
		return err
	}
	if err := h.cluster.Commit(ctx, func(d *metadata.Draft) error { return controller.Grow(d, growth) }); err != nil {
		return err
	}
	h.cluster.Spread(ctx)
	h.logger.Info("added partitions", "topic", asked.Topic, "partitions", asked.Count)
	return nil
}
