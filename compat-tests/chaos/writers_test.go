//go:build compat

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/compat-tests/internal/history"
)

const (
	keysEach           = 30
	transactionTimeout = 4 * time.Second
	idHeader           = "id"
)

// writer is one franz-go producer at a time. Its loops end with their context, once what they began is settled.
type writer struct {
	*clients
	name, topic string
	random      *rand.Rand
	abandon     context.Context
	sent        int
}

func (w *writer) producer(options ...kgo.Opt) *kgo.Client {
	return w.client(append(options,
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProduceRequestTimeout(time.Second), kgo.UnknownTopicRetries(-1),
		kgo.ProducerOnDataLossDetected(func(topic string, partition int32) {
			w.note(history.Problem, "%s was told that %s-%d lost its records", w.name, topic, partition)
		}))...)
}

func (w *writer) send(client *kgo.Client, txn string, done func(error)) {
	w.sent++
	key := w.random.IntN(keysEach)
	e := history.Event{
		Kind: history.Send, Client: w.name, Topic: w.topic, ID: fmt.Sprint(w.name, ".", w.sent), Txn: txn,
		Key: fmt.Sprint(w.name, key), Tombstone: w.topic == table && w.random.IntN(4) == 0,
	}
	// Keys fall quiet for a while, so that their last record meets several compactions.
	if w.topic == table {
		e.Key += fmt.Sprint("/", w.sent/300)
	}
	r := &kgo.Record{Topic: e.Topic, Partition: int32(key % partitions), Key: []byte(e.Key), Value: []byte(e.ID)}
	if e.Tombstone {
		r.Value, r.Headers = nil, []kgo.RecordHeader{{Key: idHeader, Value: r.Value}}
	}
	w.history.Add(e)
	client.Produce(w.abandon, r, func(r *kgo.Record, err error) {
		if err == nil {
			w.history.Add(history.Event{Kind: history.Ack, Topic: e.Topic, ID: e.ID, Partition: r.Partition, Offset: r.Offset})
		}
		done(err)
	})
}

func (w *writer) flush(client *kgo.Client) error {
	ctx, cancel := context.WithTimeout(w.abandon, harness.Patience)
	defer cancel()
	return client.Flush(ctx)
}

func (w *writer) idempotently(ctx context.Context) {
	client := w.producer()
	defer client.Close()
	for harness.Pause(ctx, 10*time.Millisecond) {
		began := w.history.Now()
		w.send(client, "", func(err error) {
			if err == nil {
				w.succeed(w.name, began)
			} else if w.abandon.Err() == nil {
				w.note(history.Problem, "%s, which retries without end, got: %v", w.name, err)
			}
		})
	}
	_ = w.flush(client) // what is left fails at Close
}

// inTransactions commits most and aborts some. After an error, and now and then in the middle of a transaction, it
// starts over as a crashed application does.
func (w *writer) inTransactions(ctx context.Context) {
	for id, number := 0, 0; ctx.Err() == nil; {
		client := w.producer(kgo.TransactionalID(fmt.Sprint(w.name, id)), kgo.TransactionTimeout(transactionTimeout))
		for alive := true; alive && harness.Pause(ctx, 30*time.Millisecond); {
			number++
			crash := w.random.IntN(100)
			alive = w.transact(client, fmt.Sprint(w.name, "#", number), crash < 2) == nil && crash >= 2
			if crash == 0 && w.random.IntN(2) == 0 {
				id++ // nobody takes over, so only the timeout ends it
			}
		}
		client.Close()
	}
}

func (w *writer) transact(client *kgo.Client, txn string, leaveOpen bool) error {
	began := w.history.Now()
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	var failed atomic.Bool
	for range 1 + w.random.IntN(5) {
		w.send(client, txn, func(err error) { failed.CompareAndSwap(false, err != nil) })
	}
	if err := w.flush(client); err != nil || leaveOpen {
		return err
	}
	if failed.Load() || w.random.IntN(4) == 0 {
		return client.EndTransaction(w.abandon, kgo.TryAbort)
	}
	w.history.Add(history.Event{Kind: history.Commit, Txn: txn})
	if err := client.EndTransaction(w.abandon, kgo.TryCommit); err != nil {
		return err
	}
	w.history.Add(history.Event{Kind: history.Committed, Txn: txn})
	w.succeed(w.name, began)
	return nil
}
