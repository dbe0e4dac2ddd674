package handlers_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/brokertest"
)

// clientVersions are the releases whose requests a client sends, one for each protocol of transactions.
var clientVersions = map[string]func() *kversion.Versions{"older": kversion.V3_6_0, "newer": kversion.Stable}

func TestAJobsOutputAndOffsetsCountOnlyIfItCommits(t *testing.T) {
	for _, replicas := range [][]int32{{1}, {2, 3, 1}} {
		cluster := brokertest.StartCluster(t, klamm.Config{Brokers: len(replicas), Settings: map[string]string{
			"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3",
		}})
		for name, versions := range clientVersions {
			t.Run(fmt.Sprintf("%s protocol on %d", name, len(replicas)), func(t *testing.T) {
				cluster.CreateTopic(name+"-in", replicas)
				cluster.CreateTopic(name+"-out", slices.Sorted(slices.Values(replicas)))
				runJob(t, name, kgo.SeedBrokers(cluster.Addr(1)), kgo.MaxVersions(versions()),
					kgo.MetadataMinAge(10*time.Millisecond), kgo.FetchMaxWait(50*time.Millisecond), kgo.ProducerLinger(0),
					kgo.FetchIsolationLevel(kgo.ReadCommitted()))
			})
		}
	}
}

// runJob copies two records, and aborts its first try at each.
func runJob(t *testing.T, name string, options ...kgo.Opt) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	outside, err := kgo.NewClient(append(options, kgo.ConsumeTopics(name+"-out"))...)
	must(err)
	defer outside.Close()
	job, err := kgo.NewGroupTransactSession(append(options, kgo.TransactionalID(name), kgo.ConsumerGroup(name), kgo.ConsumeTopics(name+"-in"))...)
	must(err)
	defer job.Close()

	for i, input := range []string{"a", "b"} {
		must(outside.ProduceSync(ctx, &kgo.Record{Topic: name + "-in", Value: []byte(input)}).FirstErr())
		for _, commit := range []bool{false, true} {
			polled := job.PollFetches(ctx)
			must(polled.Err())
			must(job.Begin())
			for _, r := range polled.Records() {
				must(job.ProduceSync(ctx, &kgo.Record{Topic: name + "-out", Value: fmt.Append(nil, string(r.Value), commit)}).FirstErr())
			}
			committed, err := job.End(ctx, kgo.TransactionEndTry(commit))
			if must(err); committed != commit {
				t.Fatalf("committed is %t, want %t", committed, commit)
			}
		}
		polled := outside.PollFetches(ctx)
		must(polled.Err())
		wantEpoch := map[string]int16{"older": 0, "newer": int16(2*i + 1)}[name]
		if got := polled.Records(); len(got) != 1 || string(got[0].Value) != input+"true" || got[0].ProducerEpoch != wantEpoch {
			t.Fatalf("read %d records, the first %q in epoch %d; want only %strue in epoch %d", len(got), got[0].Value, got[0].ProducerEpoch, input, wantEpoch)
		}
	}
	brokertest.Await(t, 2, func() int64 {
		resp, err := (&kmsg.OffsetFetchRequest{Group: name}).RequestWith(ctx, outside)
		must(err)
		return resp.Topics[0].Partitions[0].Offset
	})
}
