package console

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/replica"
)

type newRecord struct {
	Partition *int32  `json:"partition"`
	Key       *string `json:"key"`
	Value     *string `json:"value"`
	Headers   []struct {
		Key   string  `json:"key"`
		Value *string `json:"value"`
	} `json:"headers"`
}

func bytesOf(text *string) []byte {
	if text == nil {
		return nil
	}
	return append([]byte{}, *text...)
}

// produce writes one record with acks=all.
func (c *console) produce(r *http.Request) (any, error) {
	var record newRecord
	if err := readBody(r, &record); err != nil {
		return nil, err
	}
	var receipt replica.Receipt
	_, err := c.look(func(r *http.Request, brokers local.Brokers) (_ any, err error) {
		receipt, err = record.appendTo(r, brokers)
		return nil, err
	})(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	return map[string]int64{"partition": int64(*record.Partition), "offset": receipt.BaseOffset}, receipt.Wait(ctx)
}

func (n *newRecord) appendTo(r *http.Request, brokers local.Brokers) (none replica.Receipt, _ error) {
	t, err := topicOf(r, brokers)
	if err != nil {
		return none, err
	} else if metadata.Internal(t.Name) {
		return none, fmt.Errorf("only the broker writes to %s", t.Name)
	}
	if n.Partition == nil { // as Java's client would choose
		n.Partition = new(int32(kgo.StickyKeyPartitioner(nil).ForTopic(t.Name).Partition(&kgo.Record{Key: bytesOf(n.Key)}, int(t.PartitionCount()))))
	}
	if *n.Partition < 0 || *n.Partition >= t.PartitionCount() {
		return none, notFound("the topic has partitions 0 to %d", t.PartitionCount()-1)
	}
	p, stats := brokers.Replica(t.Name, *n.Partition)
	if !stats.Leader {
		return none, failure{http.StatusServiceUnavailable, fmt.Errorf("no broker of this process leads partition %d", *n.Partition)}
	}
	var headers []batch.Header
	for _, h := range n.Headers {
		headers = append(headers, batch.Header{Key: bytesOf(&h.Key), Value: bytesOf(h.Value)})
	}
	var b batch.Builder
	b.Add(time.Now().UnixMilli(), bytesOf(n.Key), bytesOf(n.Value), headers...)
	return p.Produce(b.Build(), replica.AppendOptions{AcksAll: true, LeaderEpoch: replica.AnyEpoch})
}
