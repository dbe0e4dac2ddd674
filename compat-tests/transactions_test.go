//go:build compat

package compat

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestJavaCopiesOnlyWhatFranzGoCommittedAndCommitsItsOffsetsWithTheCopies(t *testing.T) {
	t.Parallel()
	addr := harness.Serve(t, nil).Addr
	createTopic(t, addr, "input", 1, nil)
	createTopic(t, addr, "output", 1, nil)
	producer := newFranz(t, addr, kgo.TransactionalID("writer"), kgo.DefaultProduceTopic("input"))
	for _, value := range []string{"first", "aborted", "last"} {
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(harness.Context(t), kgo.StringRecord(value)).FirstErr())
		must(t, producer.EndTransaction(harness.Context(t), value != "aborted"))
	}

	harness.Background(t, harness.Java("Job", addr, "input", "output", "copiers", "copier"))
	consumer := newFranz(t, addr, kgo.ConsumeTopics("output"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	var copies []string
	for ctx := harness.Context(t); !slices.Contains(copies, "LAST"); {
		fetches := consumer.PollFetches(ctx)
		must(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { copies = append(copies, string(r.Value)) })
	}
	if want := []string{"FIRST", "LAST"}; !slices.Equal(copies, want) {
		t.Errorf("the output is %q, want %q", copies, want)
	}
	awaitCommitted(t, addr, "copiers", "input")
}
