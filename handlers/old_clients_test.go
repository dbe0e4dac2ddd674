package handlers_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/brokertest"
)

func clientOf(t *testing.T, b *brokertest.Broker, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.Addr), kgo.DefaultProduceTopic("t"))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func polled(t *testing.T, client *kgo.Client, count int) (values []string) {
	for len(values) < count {
		fetches := client.PollFetches(t.Context())
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		fetches.EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
	}
	return values
}

func TestOldAndNewClientsReadEachOther(t *testing.T) {
	b := brokertest.Start(t, nil)
	b.CreateTopic("t", 1)
	ages := []*kversion.Versions{kversion.V0_9_0(), kversion.V0_10_0(), kversion.V0_10_2(), kversion.Stable()}
	var want []string
	for age, versions := range ages {
		for i, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression()} {
			value := fmt.Sprintf("%d %d %0500d", age, i, 0)
			client := clientOf(t, b, kgo.MaxVersions(versions), kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(codec))
			if err := client.ProduceSync(t.Context(), kgo.StringRecord(value), kgo.StringRecord(value+"!")).FirstErr(); err != nil {
				t.Fatal(err)
			}
			want = append(want, value, value+"!")
		}
	}
	for age, versions := range ages {
		reader := clientOf(t, b, kgo.MaxVersions(versions), kgo.ConsumeTopics("t"), kgo.FetchMaxPartitionBytes(1500))
		if got := polled(t, reader, len(want)); !slices.Equal(got, want) {
			t.Errorf("reader %d got %.4q", age, got)
		}
	}
}

// librdkafka loses records if a recent Fetch gives it an old format.
func TestOldMessagesAreFetchedAsBatches(t *testing.T) {
	b, c := brokerWithTopic(t, 1)
	for _, versions := range []*kversion.Versions{kversion.V0_9_0(), kversion.V0_10_2()} {
		client := clientOf(t, b, kgo.MaxVersions(versions), kgo.DisableIdempotentWrite())
		if err := client.ProduceSync(t.Context(), kgo.StringRecord("old")).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	p := fetched(c, fetchRequest("t", 0))[0]
	expectValues(t, p, "old", "old")
	for stored := range batch.All(p.RecordBatches) {
		if header := new(kmsg.RecordBatch); header.ReadFrom(stored) != nil || header.Magic != 2 {
			t.Errorf("got %+v", header)
		}
	}
}

func TestOldReaderGetsPastATransactionMarker(t *testing.T) {
	b := brokertest.Start(t, nil)
	b.CreateTopic("t", 1)
	writer := clientOf(t, b, kgo.TransactionalID("writer"))
	for _, value := range []string{"first", "second"} {
		err := writer.BeginTransaction()
		if err == nil {
			err = writer.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr()
		}
		if err == nil {
			err = writer.EndTransaction(t.Context(), kgo.TryCommit)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	// With room for one batch, the read after "first" finds the marker alone.
	reader := clientOf(t, b, kgo.MaxVersions(kversion.V0_10_2()), kgo.ConsumeTopics("t"), kgo.FetchMaxPartitionBytes(1))
	if got := polled(t, reader, 2); !slices.Equal(got, []string{"first", "second"}) {
		t.Errorf("got %q", got)
	}
}

func TestOldestListOffsetsGivesAPlaceToStartFrom(t *testing.T) {
	b := brokertest.Start(t, nil)
	b.CreateTopic("t", 1)
	c := b.Dial()
	produced(c, produceRequest("t", 0, batchOf("a", "b")))
	for timestamp, want := range map[int64]int64{-2: 0, -1: 2, 1: 0, 1 << 50: 2} {
		resp := brokertest.Call[*kmsg.ListOffsetsResponse](c, &kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
			{Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: timestamp, MaxNumOffsets: 1}}},
		}})
		if p := resp.Topics[0].Partitions[0]; p.ErrorCode != 0 || !slices.Equal(p.OldStyleOffsets, []int64{want}) {
			t.Errorf("timestamp %d gave %v, error %d", timestamp, p.OldStyleOffsets, p.ErrorCode)
		}
	}
}
