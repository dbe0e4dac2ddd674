//go:build compat

package traffic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

type franzWriter struct {
	producer *kgo.Client
	stop     func() int

	mu           sync.Mutex
	acknowledged map[string]*Position
	failure      error // the first
}

func writeWithFranz(t testing.TB, c *harness.Cluster, topic string, id int) writer {
	w := &franzWriter{producer: c.Client(t), acknowledged: map[string]*Position{}}
	w.stop = pace(t, func(sequence int) {
		record := &kgo.Record{Topic: topic, Key: fmt.Append(nil, sequence%keys), Value: []byte(value(id, sequence))}
		w.producer.Produce(context.Background(), record, w.note)
	})
	return w
}

func (w *franzWriter) note(r *kgo.Record, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.acknowledged[string(r.Value)] = &Position{r.Partition, r.Offset}
	} else if w.failure == nil {
		w.failure = err
	}
}

func (w *franzWriter) finish(t testing.TB) map[string]*Position {
	t.Helper()
	defer w.producer.Close()
	w.stop()
	err := w.producer.Flush(harness.Context(t))
	w.mu.Lock()
	defer w.mu.Unlock()
	if err = errors.Join(err, w.failure); err != nil {
		t.Fatalf("franz-go's producer: %v", err)
	}
	return w.acknowledged
}

type franzReader struct {
	consumer *kgo.Client
	polling  sync.WaitGroup

	mu   sync.Mutex
	read []Record
	errs []error
}

func readWithFranz(t testing.TB, c *harness.Cluster, topic, group string) reader {
	r := &franzReader{consumer: c.Client(t, kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group))}
	r.polling.Go(func() {
		for {
			fetches := r.consumer.PollFetches(context.Background())
			if fetches.IsClientClosed() {
				return
			}
			r.mu.Lock()
			fetches.EachError(func(_ string, _ int32, err error) {
				r.errs = append(r.errs, fmt.Errorf("franz-go's consumer: %w", err))
			})
			fetches.EachRecord(func(record *kgo.Record) { r.read = append(r.read, fromFranz(record)) })
			r.mu.Unlock()
		}
	})
	return r
}

func (r *franzReader) records(testing.TB) []Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.read)
}

func (r *franzReader) finish(testing.TB) []error {
	r.consumer.Close()
	r.polling.Wait()
	return r.errs
}

func fromFranz(r *kgo.Record) Record {
	return Record{Position: Position{r.Partition, r.Offset}, Timestamp: r.Timestamp.UnixMilli(), Value: string(r.Value)}
}
