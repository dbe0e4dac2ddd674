package remote

import (
	"cmp"
	"context"
	"maps"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A consumer passes some offsets without a word: a batch that compaction has emptied, the records of an aborted
// transaction, and what has been deleted. If a log ends in those, only a fetch of our own shows that nothing is left.

// passHidden moves the unread partitions past such offsets, until one has a record for the consumer to bring. After an
// error the consumer reports it, or the next quiet poll tries again.
func (c *Client) passHidden(ctx context.Context, r *reading) {
	r.mu.Lock()
	unread := maps.Clone(r.unread)
	r.mu.Unlock()
	if len(unread) == 0 {
		return
	}
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	topic, topicErr := c.topic(ctx, r.Topic)
	starts, err := c.admin.ListStartOffsets(ctx, r.Topic)
	if cmp.Or(topicErr, err) != nil {
		return
	}
	for partition, offset := range unread {
		offset = max(offset, offsetOf(starts, r.Topic, partition))
		for offset < r.ends[partition] {
			next := c.afterHidden(ctx, r, topic, partition, offset)
			if next <= offset {
				r.reach(partition, offset)
				return
			}
			offset = next
		}
		r.reach(partition, offset)
	}
}

// afterHidden fetches once, and returns an offset up to which there is no record from the given one on.
func (c *Client) afterHidden(ctx context.Context, r *reading, topic kadm.TopicDetail, partition int32, offset int64) int64 {
	const maxBytes = 256 << 10 // the first batch comes whatever its size
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = partition, offset, maxBytes
	req := kmsg.NewPtrFetchRequest()
	req.Topics = []kmsg.FetchRequestTopic{{Topic: r.Topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	if r.Committed {
		req.IsolationLevel = 1
	}
	resp, err := req.RequestWith(ctx, c.kafka.Broker(int(topic.Partitions[partition].Leader)))
	if err != nil || len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return offset
	}
	how := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: r.isolation(), KeepControlRecords: true}
	fetched, next := kgo.ProcessFetchPartition(how, &resp.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	if len(fetched.Records) > 0 {
		return fetched.Records[0].Offset
	}
	return next
}
