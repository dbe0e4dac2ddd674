//go:build compat

package chaos

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/compat-tests/internal/history"
)

// ledgers are groups without members. Their names reach every partition of __consumer_offsets.
var ledgers = []string{"ledger0", "ledger1", "ledger2"}

// ask sends a request once, to one broker, so that the history can say who answered what.
func ask[R kmsg.Response](ctx context.Context, client *kgo.Client, broker int32, request kmsg.Request) (response R, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	answer, err := client.Broker(int(broker)).Request(ctx, request)
	if err != nil {
		return response, false
	}
	return answer.(R), true
}

// commitOffsets reads and raises the ledgers' offsets at every broker in turn, so a deposed coordinator is asked too.
func (w *writer) commitOffsets(ctx context.Context) {
	client := w.client()
	defer client.Close()
	for offset := int64(1); harness.Pause(ctx, 10*time.Millisecond); offset++ {
		began, broker, group := w.history.Now(), 1+w.random.Int32N(brokers), ledgers[w.random.IntN(len(ledgers))]
		if !w.fetchOffset(ctx, client, broker, group) {
			continue
		}
		request := kmsg.NewPtrOffsetCommitRequest()
		request.Group, request.Generation = group, -1
		request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: plain, TopicID: w.plainID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}}}
		e := history.Event{Kind: history.Doubt, Group: group, Offset: offset, Began: w.history.Now(), Broker: broker}
		if r, ok := ask[*kmsg.OffsetCommitResponse](ctx, client, broker, request); ok && r.Topics[0].Partitions[0].ErrorCode == 0 {
			e.Kind = history.Mark
			w.succeed(w.name, began)
		}
		w.history.Add(e)
	}
}

func (c *cluster) fetchOffset(ctx context.Context, client *kgo.Client, broker int32, group string) bool {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Groups = []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}
	e := history.Event{Kind: history.Mark, Group: group, Offset: -1, Began: c.history.Now(), Broker: broker}
	r, ok := ask[*kmsg.OffsetFetchResponse](ctx, client, broker, request)
	if !ok || r.Groups[0].ErrorCode != 0 {
		return false
	}
	for _, topic := range r.Groups[0].Topics {
		e.Offset = topic.Partitions[0].Offset
	}
	c.history.Add(e)
	return true
}

// listEnds asks every broker in turn for the high watermarks and the last stable offsets.
func (w *writer) listEnds(ctx context.Context) {
	client := w.client()
	defer client.Close()
	for harness.Pause(ctx, 20*time.Millisecond) {
		request := kmsg.NewPtrListOffsetsRequest()
		request.ReplicaID, request.IsolationLevel = -1, int8(w.random.IntN(2))
		for _, topic := range topics {
			asked := kmsg.ListOffsetsRequestTopic{Topic: topic}
			for partition := range int32(partitions) {
				asked.Partitions = append(asked.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: -1})
			}
			request.Topics = append(request.Topics, asked)
		}
		e := history.Event{Kind: history.Mark, Group: fmt.Sprint("isolation ", request.IsolationLevel), Began: w.history.Now(), Broker: 1 + w.random.Int32N(brokers)}
		r, ok := ask[*kmsg.ListOffsetsResponse](ctx, client, e.Broker, request)
		for i := 0; ok && i < len(r.Topics); i++ {
			for _, p := range r.Topics[i].Partitions {
				if p.ErrorCode == 0 {
					e.Topic, e.Partition, e.Offset, e.Epoch = r.Topics[i].Topic, p.Partition, p.Offset, p.LeaderEpoch
					w.history.Add(e)
					w.succeed(w.name, e.Began)
				}
			}
		}
	}
}
