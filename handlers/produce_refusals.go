package handlers

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/wire"
)

// maxErrorRecords bounds the bad records that one response names.
const maxErrorRecords = 1000

// refusals sums up what was wrong with a request.
type refusals struct {
	count, records int

	// The first of them.
	topic     *kmsg.ProduceRequestTopic
	partition int32
	err       error
}

func (r *refusals) listRecords(answer *kmsg.ProduceResponseTopicPartition, err error) {
	bad, ok := errors.AsType[*batch.RecordErrors](err)
	for i := 0; ok && i < len(bad.Records) && r.records < maxErrorRecords; i++ {
		r.records++
		answer.ErrorRecords = append(answer.ErrorRecords,
			kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: bad.Records[i].Index, ErrorMessage: new(bad.Records[i].Message)})
	}
}

func (r *refusals) add(t *kmsg.ProduceRequestTopic, partition int32, err error) {
	if r.count++; r.count == 1 {
		r.topic, r.partition, r.err = t, partition, err
	}
}

// firstRefusal says where and why, with the topic's name even if the request gave its id. It is nil if there was none.
func (h *Handlers) firstRefusal(r refusals) error {
	if r.count == 0 {
		return nil
	}
	name := r.topic.Topic
	if t := h.cluster.Image().TopicByID(r.topic.TopicID); t != nil {
		name = t.Name
	}
	if name == "" {
		return fmt.Errorf("topic id %s, partition %d: %w", uuid.UUID(r.topic.TopicID), r.partition, r.err)
	}
	return fmt.Errorf("topic %.300q, partition %d: %w", name, r.partition, r.err)
}

// A producer retries at once, so its connection gets the same error logged only once in refusalQuiet.
const refusalQuiet = time.Minute

type loggedRefusal struct {
	code     int16
	at       time.Time
	repeated int // requests since, which got no line
}

func (h *Handlers) logRefusals(call *wire.Call, r refusals) {
	last := &stateOf(call).logged
	switch code := errcode.Of(r.err); {
	case code == kerr.NotLeaderForPartition.Code: // which every election brings
	case code == last.code && time.Since(last.at) < refusalQuiet:
		last.repeated++
	default:
		h.logger.Warn("refused records", "client", call.RemoteAddr, "client.id", fmt.Sprintf("%.200s", call.ClientID), "batches", r.count,
			"reason", h.firstRefusal(r), "earlier_unlogged", last.repeated)
		*last = loggedRefusal{code: code, at: time.Now()}
	}
}
