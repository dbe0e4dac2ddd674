package remote

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Consumption says what to read.
type Consumption struct {
	Topic      string
	Partitions []int32 // nil for all
	// From counts, in a group, only where that has committed nothing.
	From  Position
	Group string
	// Committed leaves out the records of aborted and open transactions.
	Committed bool
	// Create has a broker that creates topics on demand create this one.
	Create bool

	// It stops at the end that the log had when it began, after so many records, or after so long without one.
	ToEnd bool
	Max   int
	Idle  time.Duration
}

// Consume shows records until a bound is reached or ctx ends. A group commits those that were shown, and no others.
func (c *Client) Consume(ctx context.Context, o Consumption, show func(*kgo.Record) error) error {
	if o.Group != "" && o.Partitions != nil {
		return errors.New("a group chooses the partitions, so name either")
	}
	r := &reading{Consumption: o}
	starts, err := c.plan(ctx, r)
	if err != nil || r.done() {
		return err
	}
	consumer, err := kgo.NewClient(append(slices.Clone(c.options), r.options(starts)...)...)
	if err != nil {
		return err
	}
	defer consumer.CloseAllowingRebalance()

	for last := time.Now(); err == nil && ctx.Err() == nil && !r.done() && (o.Idle == 0 || time.Since(last) < o.Idle); consumer.AllowRebalance() {
		polling, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		fetches := consumer.PollFetches(polling)
		cancel()
		for _, failure := range fetches.Errors() {
			if !errors.Is(failure.Err, context.DeadlineExceeded) && !errors.Is(failure.Err, context.Canceled) {
				err = explain("topic", o.Topic, failure.Err)
			}
		}
		for record := range fetches.RecordsAll() {
			if last = time.Now(); err != nil || r.done() {
				break
			}
			err = r.take(consumer, record, show)
		}
		if err == nil && o.ToEnd && fetches.NumRecords() == 0 {
			c.passHidden(ctx, r)
		}
	}
	if o.Group != "" {
		committing, cancel := c.bounded(context.WithoutCancel(ctx))
		defer cancel()
		err = cmp.Or(err, explain("group", o.Group, consumer.CommitMarkedOffsets(committing)))
	}
	return err
}

// reading is how far a Consume has come.
type reading struct {
	Consumption
	shown int
	// firsts and ends are those of the logs.
	firsts, ends map[int32]int64

	mu sync.Mutex
	// unread has the next offset of each partition that is short of its end. In a group, it is nil until they are assigned.
	unread map[int32]int64
}

func (c *Client) plan(ctx context.Context, r *reading) (starts map[int32]int64, err error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	if r.Create {
		c.awaitTopic(ctx, r.Topic)
	}
	if starts, err = c.resolve(ctx, r.From, r.Topic, r.Partitions); err != nil || !r.ToEnd {
		return starts, err
	}
	if r.firsts, err = c.resolve(ctx, Start, r.Topic, r.Partitions); err != nil {
		return nil, err
	}
	list := c.admin.ListEndOffsets
	if r.Committed {
		list = c.admin.ListCommittedOffsets
	}
	ends, err := list(ctx, r.Topic)
	r.ends = map[int32]int64{}
	ends.Each(func(o kadm.ListedOffset) { r.ends[o.Partition] = o.Offset })
	if r.Group == "" {
		r.begin(starts)
	}
	return starts, explain("topic", r.Topic, cmp.Or(err, ends.Error()))
}

// awaitTopic asks for a topic as a consumer does, until it exists. Whatever goes wrong, the next call will tell.
func (c *Client) awaitTopic(ctx context.Context, topic string) {
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation, req.Topics = true, []kmsg.MetadataRequestTopic{{Topic: &topic}}
	for ticks := time.Tick(100 * time.Millisecond); ; <-ticks {
		resp, err := req.RequestWith(ctx, c.kafka)
		if err != nil || len(resp.Topics) == 0 || !kerr.IsRetriable(kerr.ErrorForCode(resp.Topics[0].ErrorCode)) {
			return
		}
	}
}

func (r *reading) begin(starts map[int32]int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unread = map[int32]int64{}
	for partition, start := range starts {
		if max(start, r.firsts[partition]) < r.ends[partition] {
			r.unread[partition] = start
		}
	}
}

// reach notes that a partition has nothing more to show below an offset.
func (r *reading) reach(partition int32, next int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if next >= r.ends[partition] {
		delete(r.unread, partition)
	} else if _, unread := r.unread[partition]; unread {
		r.unread[partition] = next
	}
}

func (r *reading) options(starts map[int32]int64) []kgo.Opt {
	// A marker may be the last thing in a log, and so the only sign of its end.
	options := []kgo.Opt{kgo.KeepControlRecords(), kgo.FetchMaxWait(time.Second), kgo.FetchIsolationLevel(r.isolation())}
	if r.Group == "" {
		offsets := map[int32]kgo.Offset{}
		for partition, start := range starts {
			offsets[partition] = kgo.NewOffset().At(start)
		}
		return append(options, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.Topic: offsets}))
	}
	// An eager assignor tells of all the partitions at each rebalance.
	return append(options, kgo.ConsumerGroup(r.Group), kgo.ConsumeTopics(r.Topic), kgo.AutoCommitMarks(), kgo.BlockRebalanceOnPoll(),
		kgo.Balancers(kgo.RangeBalancer()),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
			if len(assigned[r.Topic]) == 0 {
				r.begin(nil)
			}
		}),
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			begins := map[int32]int64{}
			for partition, committed := range maps.Clone(offsets[r.Topic]) {
				if begins[partition] = committed.EpochOffset().Offset; begins[partition] < 0 {
					begins[partition], offsets[r.Topic][partition] = starts[partition], kgo.NewOffset().At(starts[partition])
				}
			}
			r.begin(begins)
			return offsets, nil
		}))
}

func (r *reading) isolation() kgo.IsolationLevel {
	if r.Committed {
		return kgo.ReadCommitted()
	}
	return kgo.ReadUncommitted()
}

func (r *reading) done() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Max > 0 && r.shown >= r.Max || r.ToEnd && r.unread != nil && len(r.unread) == 0
}

func (r *reading) take(consumer *kgo.Client, record *kgo.Record, show func(*kgo.Record) error) error {
	if r.ToEnd {
		r.reach(record.Partition, record.Offset+1)
		if record.Offset >= r.ends[record.Partition] {
			return nil
		}
	}
	if !record.Attrs.IsControl() {
		if err := show(record); err != nil {
			return err
		}
		r.shown++
	}
	consumer.MarkCommitRecords(record)
	return nil
}
