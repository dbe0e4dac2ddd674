package handlers

import (
	"context"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/handlers/internal/quota"
	"github.com/klamm/klamm/internal/messages"
	"github.com/klamm/klamm/wire"
)

// A client over its quota is answered at once and told how long to wait, and its connection is muted for that long
// (KIP-219). As in Kafka that goes for every version: an old client does not wait by itself, but is not heard either.

func (h *Handlers) allowance(call *wire.Call, name string) (a quota.Allowance, limited bool) {
	if quotas := h.cluster.Image().Quotas; quotas.Len() > 0 {
		return quota.Find(quotas, name, strings.TrimPrefix(call.Principal, "User:"), call.ClientID)
	}
	return a, false
}

// produceWithinQuota stores the records in any case. The wait begins at once, so that it stops pipelined requests too.
func (h *Handlers) produceWithinQuota(ctx context.Context, call *wire.Call, req *kmsg.ProduceRequest) wire.Reply {
	a, limited := h.allowance(call, quota.ProducerRate)
	if !limited {
		return h.produce(ctx, call, req)
	}
	bytes := 0
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			bytes += len(p.Records)
		}
	}
	throttle := h.meter.Charge(a, bytes, time.Now())
	reply := messages.OnceReady(h.produce(ctx, call, req), func(reply wire.Reply) wire.Reply {
		if resp, ok := reply.Response.(*kmsg.ProduceResponse); ok { // acks=0 has none
			resp.ThrottleMillis = throttle
		}
		return reply
	})
	reply.Mute = millis(throttle)
	return reply
}

// fetchWithinQuota gives no records to a consumer that should still be waiting, so a new connection gains it nothing.
func (h *Handlers) fetchWithinQuota(ctx context.Context, call *wire.Call, req *kmsg.FetchRequest) wire.Reply {
	a, limited := h.allowance(call, quota.ConsumerRate)
	if limited {
		_, follower := h.fetcher(req)
		limited = follower == nil
	}
	if !limited {
		return h.fetch(ctx, call, req)
	}
	if throttle := h.meter.Charge(a, 0, time.Now()); throttle > 0 {
		if req.SessionEpoch == 0 {
			req.SessionEpoch = -1 // opens no session, whose first answer would have to list every partition
		}
		reply := h.fetchBatches(ctx, call, req, true)
		reply.Response.(*kmsg.FetchResponse).ThrottleMillis, reply.Mute = throttle, millis(throttle)
		return reply
	}
	req.MaxBytes = min(req.MaxBytes, h.meter.BurstBytes(a))
	return messages.OnceReady(h.fetch(ctx, call, req), func(reply wire.Reply) wire.Reply {
		if resp, ok := reply.Response.(*kmsg.FetchResponse); ok {
			resp.ThrottleMillis = h.meter.Charge(a, fetchedBytes(resp, reply.Records), time.Now())
			reply.Mute = max(reply.Mute, millis(resp.ThrottleMillis))
		}
		return reply
	})
}

func fetchedBytes(resp *kmsg.FetchResponse, inFiles []wire.Records) (bytes int) {
	for _, records := range inFiles {
		bytes += records.From.Len()
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			bytes += len(p.RecordBatches) // converted to an old format
		}
	}
	return bytes
}
