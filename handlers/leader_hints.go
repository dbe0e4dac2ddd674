package handlers

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

// A client that came to the wrong broker is told the right one, which saves it a Metadata request (KIP-951).

// hints collects the brokers that one response points to.
type hints struct {
	call    wire.Call
	image   *metadata.Image
	brokers []kmsg.FetchResponseBroker
}

// leader returns a partition that was refused with a code, if that code says that its leader is another.
func (h *hints) leader(code int16, t *metadata.Topic, index int32) *metadata.Partition {
	if code != kerr.NotLeaderForPartition.Code && code != kerr.FencedLeaderEpoch.Code || t == nil || t.Partition(index) == nil {
		return nil
	}
	p := t.Partition(index)
	if h.image.Live(p.Leader) && !slices.ContainsFunc(h.brokers, func(b kmsg.FetchResponseBroker) bool { return b.NodeID == p.Leader }) {
		b := h.image.Broker(p.Leader)
		if e, ok := endpoint(&h.call, b); ok {
			h.brokers = append(h.brokers, kmsg.FetchResponseBroker{NodeID: b.ID, Host: e.Host, Port: e.Port, Rack: nullIfEmpty(b.Rack)})
		}
	}
	return p
}

func (h *Handlers) hintInFetch(call wire.Call, resp *kmsg.FetchResponse) {
	if resp.Version < 16 {
		return
	}
	hints := hints{call: call, image: h.cluster.Image()}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			answer := &t.Partitions[i]
			if p := hints.leader(answer.ErrorCode, hints.image.TopicByID(t.TopicID), answer.Partition); p != nil {
				answer.CurrentLeader.LeaderID, answer.CurrentLeader.LeaderEpoch = p.Leader, p.LeaderEpoch
			}
		}
	}
	resp.Brokers = hints.brokers
}

func (h *Handlers) hintInProduce(call wire.Call, resp *kmsg.ProduceResponse) {
	if resp.Version < 10 {
		return
	}
	hints := hints{call: call, image: h.cluster.Image()}
	for _, t := range resp.Topics {
		topic := hints.image.Topic(t.Topic)
		if resp.Version >= 13 {
			topic = hints.image.TopicByID(t.TopicID)
		}
		for i := range t.Partitions {
			answer := &t.Partitions[i]
			if p := hints.leader(answer.ErrorCode, topic, answer.Partition); p != nil {
				answer.CurrentLeader.LeaderID, answer.CurrentLeader.LeaderEpoch = p.Leader, p.LeaderEpoch
			}
		}
	}
	for _, b := range hints.brokers {
		resp.Brokers = append(resp.Brokers, kmsg.ProduceResponseBroker(b))
	}
}
