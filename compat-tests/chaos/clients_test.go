//go:build compat

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/compat-tests/internal/history"
)

// clients is all that uses the cluster during a run.
type clients struct {
	*cluster
	programs *programs

	writing, reading         sync.WaitGroup
	stopWriting, stopReading context.CancelFunc
	names                    []string // of those whose progress is awaited

	mu        sync.Mutex
	succeeded map[string]time.Duration // when each began its latest success
	positions map[position]int64       // the highest offset that each group has polled
}

type position struct {
	group, topic string
	partition    int32
}

func startClients(t *testing.T, c *cluster, seed uint64) *clients {
	cl := &clients{cluster: c, succeeded: map[string]time.Duration{}, positions: map[position]int64{}}
	var writing, reading context.Context
	writing, cl.stopWriting = context.WithCancel(t.Context())
	reading, cl.stopReading = context.WithCancel(t.Context())
	t.Cleanup(cl.writing.Wait)
	t.Cleanup(cl.reading.Wait)
	random := func() *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(len(cl.names)))) }
	write := func(name, topic string, loop func(*writer, context.Context)) {
		cl.names = append(cl.names, name)
		w := &writer{clients: cl, name: name, topic: topic, random: random(), abandon: t.Context()}
		cl.writing.Go(func() { loop(w, writing) })
	}
	read := func(group string, topics []string, members int, options ...kgo.Opt) {
		cl.names = append(cl.names, group)
		for _, topic := range topics {
			c.history.Add(history.Event{Kind: history.Subscribe, Group: group, Topic: topic})
		}
		for i := range members {
			r := &reader{clients: cl, group: group, name: fmt.Sprint(group, i), topics: topics, options: options, restarts: i > 0}
			cl.reading.Go(func() { r.run(reading) })
		}
	}

	write("P", plain, (*writer).idempotently)
	write("K", table, (*writer).idempotently)
	write("T", transactions, (*writer).inTransactions)
	write("U", transactions, (*writer).inTransactions)
	write("L", table, (*writer).inTransactions)
	write("commits", plain, (*writer).commitOffsets)
	write("ends", "", (*writer).listEnds)
	read("assigned", []string{plain, transactions, copied}, 1)
	read("classic", []string{plain, transactions}, 2, kgo.ConsumerGroup("classic"))
	read("consumer", []string{plain, transactions}, 2, kgo.ConsumerGroup("consumer"), kgo.ServerSideBalancer())
	cl.programs = startPrograms(t, c)
	return cl
}

func (cl *clients) succeed(name string, began time.Duration) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.succeeded[name] = max(cl.succeeded[name], began)
}

// awaitProgress waits until each client has done something that it began after the call.
func (cl *clients) awaitProgress(ctx context.Context) error {
	since := cl.history.Now()
	return harness.Poll(ctx, func() error {
		cl.mu.Lock()
		defer cl.mu.Unlock()
		if stuck := slices.DeleteFunc(slices.Clone(cl.names), func(name string) bool { return cl.succeeded[name] > since }); len(stuck) > 0 {
			return fmt.Errorf("no fault is left, and %v get nothing done", stuck)
		}
		return nil
	})
}

// finish stops the writers, and then the readers once they have reached the end.
func (cl *clients) finish(t *testing.T) {
	cl.programs.stopWriter(t)
	cl.stopWriting()
	cl.writing.Wait()
	last := cl.awaitCopy(t)
	cl.programs.awaitReader(t, last[transactions])
	harness.Eventually(t, func() error {
		cl.mu.Lock()
		defer cl.mu.Unlock()
		for at, offset := range cl.positions {
			if want := last[at.topic][at.partition]; offset < want {
				return fmt.Errorf("%+v is stuck at offset %d of %d", at, offset, want)
			}
		}
		return nil
	})
	cl.stopReading()
	cl.reading.Wait()
	cl.programs.stopJob()
}

// awaitCopy waits until the job is done, and returns the offset of each partition's last record.
func (cl *clients) awaitCopy(t *testing.T) (last map[string]map[int32]int64) {
	harness.Eventually(t, func() error {
		last = map[string]map[int32]int64{}
		counts := map[string]int{}
		for _, r := range cl.readAll(t) {
			if last[r.Topic] == nil {
				last[r.Topic] = map[int32]int64{}
			}
			last[r.Topic][r.Partition] = r.Offset
			counts[r.Topic]++
		}
		if counts[copied] < counts[transactions] {
			return fmt.Errorf("the job has copied %d records of %d", counts[copied], counts[transactions])
		}
		return nil
	})
	return last
}

func (cl *clients) events() []history.Event { return cl.programs.around(cl.history.Events()) }
