package hints

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/messages"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

// watchSizes lets a reply pass that waits for its only batch, which has then been taken.
func (h *Hints) watchSizes(call *wire.Call, req *kmsg.ProduceRequest, reply wire.Reply, image func() *metadata.Image) wire.Reply {
	if reply.Later == nil {
		h.checkSizes(call, reply, image)
	} else if len(req.Topics) > 1 || len(req.Topics) == 1 && len(req.Topics[0].Partitions) > 1 {
		sender := *call
		return messages.OnceReady(reply, func(reply wire.Reply) wire.Reply {
			h.checkSizes(&sender, reply, image)
			return reply
		})
	}
	return reply
}

func (h *Hints) checkSizes(call *wire.Call, reply wire.Reply, image func() *metadata.Image) {
	resp, ok := reply.Response.(*kmsg.ProduceResponse)
	for i := 0; ok && i < len(resp.Topics); i++ {
		t := &resp.Topics[i]
		for j := range t.Partitions {
			if p := &t.Partitions[j]; p.ErrorCode == kerr.MessageTooLarge.Code && p.ErrorMessage != nil {
				topic := messages.TopicName(image(), t.Topic, t.TopicID)
				h.give(subject{kind: "batch-too-large", name: topic}, fmt.Sprintf("Topic %s refused client %s: %s.", topic, clientOf(call), *p.ErrorMessage),
					"Compress or split the records, lower the producer's batch size, or raise the limit: klamm topic alter "+topic+" --config max.message.bytes=N.")
			}
		}
	}
}

// watchStableOffsets looks out for a read_committed consumer that is kept from the end of a log.
func (h *Hints) watchStableOffsets(req *kmsg.FetchRequest, reply wire.Reply, image func() *metadata.Image) wire.Reply {
	if req.IsolationLevel == 0 {
		return reply
	}
	return messages.OnceReady(reply, func(reply wire.Reply) wire.Reply {
		resp, ok := reply.Response.(*kmsg.FetchResponse)
		for i := 0; ok && i < len(resp.Topics); i++ {
			t := &resp.Topics[i]
			for _, p := range t.Partitions {
				if p.ErrorCode == 0 && p.LastStableOffset < p.HighWatermark {
					h.watchTransaction(messages.TopicName(image(), t.Topic, t.TopicID), p.Partition, p.LastStableOffset)
				}
			}
		}
		return reply
	})
}

func (h *Hints) watchTransaction(topic string, index int32, stable int64) {
	h.later(subject{"open-transaction", topic, index}, func(brokers local.Brokers) (again bool) {
		p, stats := brokers.Replica(topic, index)
		if p == nil || stats.LastStable == stats.HighWatermark {
			return false
		} else if stats.LastStable != stable { // another is open now
			stable = stats.LastStable
			return true
		}
		producers, _ := p.Producers() // none, if it no longer leads
		for _, producer := range producers {
			if producer.TransactionStart == stable {
				h.give(subject{kind: "open-transaction", name: topic},
					fmt.Sprintf("A transaction of producer %d has been open for over %v, and keeps read_committed consumers of %s-%d at offset %d, while the log ends at %d.",
						producer.ID, h.delay, topic, index, stable, stats.HighWatermark),
					"Have the producer commit or abort. If it is gone, start it again with the same transactional.id, or wait for its transaction.timeout.ms.")
			}
		}
		return false
	})
}
