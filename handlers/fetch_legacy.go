package handlers

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/buffer"
	"github.com/klamm/klamm/wire"
)

// A response is converted in memory, so only so many of so much are under way.
const (
	maxLegacyResponses = 8
	legacyFetchBytes   = 4 << 20
)

// fetchLegacy serves Fetch v0 and v1 in message format 0, and v2 and v3 in format 1. Kafka 4 has dropped them.
func (h *Handlers) fetchLegacy(call wire.Call, req *kmsg.FetchRequest) wire.Reply {
	req.MaxBytes = min(req.MaxBytes, legacyFetchBytes)
	deadline := time.Now().Add(millis(req.MaxWaitMillis))
	return wire.Reply{Later: func(ctx context.Context) wire.Reply {
		// Such a reader never sees a marker or an emptied batch, so it cannot step over one by itself.
		for {
			req.MaxWaitMillis = int32(time.Until(deadline).Milliseconds())
			reply := h.fetchBatches(ctx, &call, req, false)
			if reply.Later != nil {
				reply = reply.Later(ctx)
			}
			if len(reply.Records) == 0 {
				return reply
			}
			select {
			case h.legacyTurns <- struct{}{}:
			case <-ctx.Done():
				return reply // nobody is left to read it
			}
			done := func() { <-h.legacyTurns }
			if onlySkipped := downgrade(req, reply); !onlySkipped {
				return wire.Reply{Response: reply.Response, Done: done}
			}
			done()
		}
	}}
}

// downgrade puts a reply's records into its response as messages, and releases them. If that leaves nothing to tell,
// it has moved the request past those records.
func downgrade(req *kmsg.FetchRequest, reply wire.Reply) (onlySkipped bool) {
	asked := map[topicPartition]*kmsg.FetchRequestTopicPartition{}
	for _, t := range req.Topics {
		for i := range t.Partitions {
			asked[topicPartition{t.Topic, t.Partitions[i].Partition}] = &t.Partitions[i]
		}
	}
	found, room, news, skipped := reply.Records, int(req.MaxBytes), false, false
	for _, t := range reply.Response.(*kmsg.FetchResponse).Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			if len(found) > 0 && found[0].Field == &p.RecordBatches {
				want := asked[topicPartition{t.Topic, p.Partition}]
				if from := want.FetchOffset; room > 0 || !news {
					want.FetchOffset = convert(p, found[0], batch.Downgrade{Format: int8(req.Version / 2), From: from, MaxBytes: min(room, int(want.PartitionMaxBytes))})
					room, skipped = room-len(p.RecordBatches), skipped || want.FetchOffset > from
				}
				found[0].From.Release()
				found = found[1:]
			}
			news = news || len(p.RecordBatches) > 0 || p.ErrorCode != 0
		}
	}
	return skipped && !news
}

// convert returns the offset to go on from, if it gives no messages.
func convert(p *kmsg.FetchResponseTopicPartition, records wire.Records, how batch.Downgrade) (next int64) {
	stored := buffer.Get(records.From.Len())
	defer stored.Release()
	var messages []byte
	err := records.From.ReadInto(stored.Bytes)
	if err == nil {
		messages, next, err = how.Messages(stored.Bytes)
	}
	if len(messages) > 0 {
		p.RecordBatches = messages // an error comes again with the next fetch
	} else {
		p.ErrorCode = storageErrorFor(false, err)
	}
	return next
}
