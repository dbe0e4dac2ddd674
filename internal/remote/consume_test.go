package remote_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/internal/brokertest"
	"github.com/klamm/klamm/internal/remote"
)

func startBroker(t *testing.T, topicSettings ...string) *brokertest.Broker {
	b := brokertest.Start(t, map[string]string{
		"log.cleaner.backoff.ms": "5", "offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
	})
	b.CreateTopic("t", 1, topicSettings...)
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newProducer(t *testing.T, b *brokertest.Broker, options ...kgo.Opt) *kgo.Client {
	producer, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.Addr), kgo.DefaultProduceTopic("t"))...)
	must(t, err)
	t.Cleanup(producer.Close)
	return producer
}

func write(t *testing.T, producer *kgo.Client, key string, value []byte) {
	t.Helper()
	must(t, producer.ProduceSync(t.Context(), &kgo.Record{Key: []byte(key), Value: value}).FirstErr())
}

func beginWith(t *testing.T, b *brokertest.Broker, key string) *kgo.Client {
	producer := newProducer(t, b, kgo.TransactionalID(key))
	must(t, producer.BeginTransaction())
	write(t, producer, key, []byte("v"))
	return producer
}

// keysToEnd fails the test if the reading does not end by itself.
func keysToEnd(t *testing.T, b *brokertest.Broker, group string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	client, err := remote.Connect(ctx, remote.Target{Bootstrap: b.Addr, Timeout: 20 * time.Second})
	must(t, err)
	defer client.Close()
	var keys []string
	must(t, client.Consume(ctx, remote.Consumption{Topic: "t", From: remote.Start, Group: group, Committed: true, ToEnd: true}, func(r *kgo.Record) error {
		keys = append(keys, string(r.Key))
		return nil
	}))
	must(t, ctx.Err())
	return strings.Join(keys, " ")
}

func wantKeys(t *testing.T, b *brokertest.Broker, group, want string) {
	t.Helper()
	if got := keysToEnd(t, b, group); got != want {
		t.Fatalf("read %q, want %q", got, want)
	}
}

func TestReadingEndsAtABatchThatCompactionHasEmptied(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "cleanup.policy", "compact", "delete.retention.ms", "0", "max.compaction.lag.ms", "1")
	producer := newProducer(t, b)
	write(t, producer, "kept", []byte("v"))
	write(t, producer, "deleted", nil)
	brokertest.Await(t, "kept", func() string { return keysToEnd(t, b, "") })
	wantKeys(t, b, "g", "kept")
	wantKeys(t, b, "g", "")
}

func TestReadingEndsAtAMarker(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	must(t, beginWith(t, b, "committed").EndTransaction(t.Context(), kgo.TryCommit))
	must(t, beginWith(t, b, "aborted").EndTransaction(t.Context(), kgo.TryAbort))
	brokertest.Await(t, "committed", func() string { return keysToEnd(t, b, "") })
}

func TestReadingEndsAtAnAbortedRecordBeforeAnOpenTransaction(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	write(t, newProducer(t, b), "plain", []byte("v"))
	aborting := beginWith(t, b, "aborted")
	beginWith(t, b, "open")
	must(t, aborting.EndTransaction(t.Context(), kgo.TryAbort))
	wantKeys(t, b, "", "plain")
}
