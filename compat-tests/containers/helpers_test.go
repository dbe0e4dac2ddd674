//go:build compat

package containers

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o755))
}

// roundTrip writes a record to the topic orders in a transaction, and reads it in a group, so that both internal topics
// are needed. It returns the client.
func roundTrip(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	ctx, name := harness.Context(t), rand.Text()
	client, err := kgo.NewClient(append(options, kgo.AllowAutoTopicCreation(), kgo.TransactionalID(name),
		kgo.ConsumerGroup(name), kgo.ConsumeTopics("orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
	must(t, err)
	t.Cleanup(client.Close)
	must(t, client.BeginTransaction())
	must(t, client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte(name)}).FirstErr())
	must(t, client.EndTransaction(ctx, kgo.TryCommit))
	for {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if string(record.Value) == name {
				return client
			}
		}
	}
}
