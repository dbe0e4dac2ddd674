//go:build compat

package compat

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// franz drives franz-go, in this process.
type franz struct{}

func (franz) String() string { return "franz-go" }

func newFranz(t *testing.T, addr string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	c, err := kgo.NewClient(append(options, kgo.SeedBrokers(addr))...)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

// franzSettings translates the settings that the tests use.
var franzSettings = map[string][]kgo.Opt{
	"acks=0":                              {kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()},
	"acks=1":                              {kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()},
	"acks=all":                            {kgo.RequiredAcks(kgo.AllISRAcks())},
	"compression.type=none":               {kgo.ProducerBatchCompression(kgo.NoCompression())},
	"compression.type=gzip":               {kgo.ProducerBatchCompression(kgo.GzipCompression())},
	"compression.type=snappy":             {kgo.ProducerBatchCompression(kgo.SnappyCompression())},
	"compression.type=lz4":                {kgo.ProducerBatchCompression(kgo.Lz4Compression())},
	"compression.type=zstd":               {kgo.ProducerBatchCompression(kgo.ZstdCompression())},
	"partition.assignment.strategy=range": {kgo.Balancers(kgo.RangeBalancer())},
	"group.protocol=consumer":             {kgo.ServerSideBalancer()},
}

func franzOptions(t *testing.T, s settings) []kgo.Opt {
	t.Helper()
	var options []kgo.Opt
	for name, value := range s {
		switch known := franzSettings[name+"="+value]; {
		case known != nil:
			options = append(options, known...)
		case name == "group.id":
			options = append(options, kgo.ConsumerGroup(value))
		case name == "client.id":
			options = append(options, kgo.ClientID(value))
		default:
			t.Fatalf("no franz-go option for %s=%s", name, value)
		}
	}
	return options
}

func (franz) produce(t *testing.T, addr string, loads ...load) {
	t.Helper()
	for _, l := range loads {
		producer := newFranz(t, addr, franzOptions(t, l.Settings)...)
		must(t, producer.ProduceSync(harness.Context(t), franzRecords(l)...).FirstErr())
		producer.Close()
	}
}

func franzRecords(l load) []*kgo.Record {
	var headers []kgo.RecordHeader
	for header := range slices.Chunk(l.Headers, 2) {
		headers = append(headers, kgo.RecordHeader{Key: *header[0], Value: toBytes(header[1])})
	}
	var records []*kgo.Record
	for _, m := range l.Messages {
		records = append(records, &kgo.Record{Topic: l.Topic, Key: toBytes(m.Key), Value: toBytes(m.Value), Headers: headers})
	}
	return records
}

func (franz) read(t *testing.T, addr, topic string) []record {
	t.Helper()
	unread := endOffsets(t, addr, topic)
	maps.DeleteFunc(unread, func(_ int32, end int64) bool { return end == 0 })
	consumer := newFranz(t, addr, kgo.ConsumeTopics(topic))
	defer consumer.Close()
	var records []record
	for ctx := harness.Context(t); len(unread) > 0; {
		fetches := consumer.PollFetches(ctx)
		must(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			records = append(records, fromFranz(r))
			if r.Offset+1 == unread[r.Partition] {
				delete(unread, r.Partition)
			}
		}
	}
	return records
}

func fromFranz(r *kgo.Record) record {
	result := record{
		Partition:     r.Partition,
		Offset:        r.Offset,
		TimestampType: map[int8]string{0: "create", 1: "logappend"}[r.Attrs.TimestampType()],
		Timestamp:     r.Timestamp.UnixMilli(),
		message:       message{Key: fromBytes(r.Key), Value: fromBytes(r.Value)},
	}
	for _, header := range r.Headers {
		result.Headers = append(result.Headers, &header.Key, fromBytes(header.Value))
	}
	return result
}

type franzMember struct {
	consumer *kgo.Client
	polling  sync.WaitGroup
	// grants counts the partitions that it was handed. An eager rebalance hands
	// over all of a member's partitions again; a cooperative one, only new ones.
	grants atomic.Int64

	mu       sync.Mutex
	consumed []record
}

func (franz) join(t *testing.T, addr, topic string, s settings) member {
	t.Helper()
	m := &franzMember{}
	countGrants := kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, granted map[string][]int32) {
		m.grants.Add(int64(len(granted[topic])))
	})
	m.consumer = newFranz(t, addr, append(franzOptions(t, s), kgo.ConsumeTopics(topic), countGrants)...)
	m.polling.Go(func() {
		for {
			fetches := m.consumer.PollFetches(context.Background())
			if fetches.IsClientClosed() {
				return
			}
			if err := fetches.Err(); err != nil {
				t.Logf("franz-go's member carries on after: %v", err)
			}
			m.mu.Lock()
			for r := range fetches.RecordsAll() {
				m.consumed = append(m.consumed, fromFranz(r))
			}
			m.mu.Unlock()
		}
	})
	t.Cleanup(func() { m.stop(t) })
	return m
}

func (m *franzMember) records(*testing.T) []record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.consumed)
}

func (m *franzMember) stop(*testing.T) {
	m.consumer.Close()
	m.polling.Wait()
}
