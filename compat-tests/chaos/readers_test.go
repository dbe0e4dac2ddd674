//go:build compat

package chaos

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/compat-tests/internal/history"
)

// memberLife is how often one member of each group is replaced, which makes the group rebalance.
const memberLife = 7 * time.Second

// reader is one franz-go consumer at a time.
type reader struct {
	*clients
	group, name string
	topics      []string
	options     []kgo.Opt // none outside a group
	restarts    bool
}

func (r *reader) run(ctx context.Context) {
	for ctx.Err() == nil {
		life, end := context.WithCancel(ctx)
		if r.restarts {
			time.AfterFunc(memberLife, end)
		}
		r.consume(life)
		end()
	}
}

func (r *reader) consume(ctx context.Context) {
	options := append(slices.Clip(r.options),
		kgo.ConsumeTopics(r.topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(500*time.Millisecond))
	if r.options != nil {
		options = append(options,
			kgo.SessionTimeout(3*time.Second), kgo.HeartbeatInterval(500*time.Millisecond), kgo.RebalanceTimeout(5*time.Second),
			kgo.AutoCommitInterval(200*time.Millisecond), kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsRevoked(r.release), kgo.OnPartitionsLost(r.release))
	}
	client := r.client(options...)
	defer client.CloseAllowingRebalance()
	for harness.Pause(ctx, 20*time.Millisecond) {
		began := r.history.Now()
		fetches := client.PollFetches(ctx)
		fetches.EachError(func(topic string, partition int32, err error) {
			if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost || errors.Is(err, kerr.OffsetOutOfRange) {
				r.note(history.Problem, "%s was told of %s-%d: %v", r.name, topic, partition, err)
			}
		})
		for record := range fetches.RecordsAll() {
			e := seen(history.Poll, r.name, record)
			e.Group = r.group
			r.history.Add(e)
			r.advance(e, began)
		}
		client.AllowRebalance()
	}
}

func (r *reader) release(_ context.Context, _ *kgo.Client, released map[string][]int32) {
	for topic, partitions := range released {
		for _, partition := range partitions {
			r.history.Add(history.Event{Kind: history.Release, Client: r.name, Topic: topic, Partition: partition})
		}
	}
}

func (r *reader) advance(e history.Event, began time.Duration) {
	r.succeed(r.group, began)
	r.mu.Lock()
	defer r.mu.Unlock()
	at := position{r.group, e.Topic, e.Partition}
	r.positions[at] = max(r.positions[at], e.Offset)
}

func seen(kind history.Kind, client string, r *kgo.Record) history.Event {
	id := r.Value
	for _, header := range r.Headers {
		if header.Key == idHeader {
			id = header.Value
		}
	}
	return history.Event{Kind: kind, Client: client, Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, ID: string(id)}
}
