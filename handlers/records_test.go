package handlers_test

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/brokertest"
)

// What the tests of the data path share.

func batchOf(values ...string) []byte {
	return buildBatch(batch.Builder{}, time.Now().UnixMilli(), values...)
}

// buildBatch gives the records consecutive timestamps.
func buildBatch(builder batch.Builder, timestamp int64, values ...string) []byte {
	for i, value := range values {
		builder.Add(timestamp+int64(i), nil, []byte(value))
	}
	return builder.Build()
}

func sequenced(producerID int64, sequence int32, values ...string) []byte {
	return buildBatch(batch.Builder{Producer: &batch.Producer{ID: producerID, Sequence: sequence}}, time.Now().UnixMilli(), values...)
}

func resealed(b []byte) []byte {
	binary.BigEndian.PutUint32(b[17:], crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}

func valuesIn(t testing.TB, records []byte) (values []string) {
	t.Helper()
	for b := range batch.All(records) {
		err := b.Walk(func(r batch.Record) bool {
			values = append(values, string(r.Value))
			return true
		})
		if err != nil || !b.ValidCRC() {
			t.Fatalf("the batch at offset %d is damaged (%v)", b.BaseOffset(), err)
		}
	}
	return values
}

func produceRequest(topic string, partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}}},
	}}
}

func produced(c *brokertest.Conn, req *kmsg.ProduceRequest) kmsg.ProduceResponseTopicPartition {
	return brokertest.Call[*kmsg.ProduceResponse](c, req).Topics[0].Partitions[0]
}

func mustProduce(t testing.TB, c *brokertest.Conn, topic string, partition int32, records []byte) int64 {
	t.Helper()
	answer := produced(c, produceRequest(topic, partition, records))
	expectCode(t, answer.ErrorCode, nil)
	return answer.BaseOffset
}

// fetchRequest asks for partitions 0, 1 and so on, from the given offsets, without waiting.
func fetchRequest(topic string, offsets ...int64) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaID, req.MinBytes, req.MaxBytes = 12, -1, 1, 50<<20
	if len(offsets) > 0 {
		req.Topics = []kmsg.FetchRequestTopic{{Topic: topic}}
	}
	for index, offset := range offsets {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = int32(index), offset, 1<<20
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
	}
	return req
}

func fetched(c *brokertest.Conn, req *kmsg.FetchRequest) []kmsg.FetchResponseTopicPartition {
	return partitionsIn(brokertest.Call[*kmsg.FetchResponse](c, req))
}

func partitionsIn(resp kmsg.Response) (partitions []kmsg.FetchResponseTopicPartition) {
	for _, t := range resp.(*kmsg.FetchResponse).Topics {
		partitions = append(partitions, t.Partitions...)
	}
	return partitions
}

func expectValues(t testing.TB, p kmsg.FetchResponseTopicPartition, want ...string) {
	t.Helper()
	expectCode(t, p.ErrorCode, nil)
	if got := valuesIn(t, p.RecordBatches); !slices.Equal(got, want) || p.RecordBatches == nil {
		t.Fatalf("partition %d holds %.40q (null: %t), want %.40q", p.Partition, got, p.RecordBatches == nil, want)
	}
}

func expectCode(t testing.TB, code int16, want *kerr.Error) {
	t.Helper()
	if got := kerr.TypedErrorForCode(code); got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func brokerWithTopic(t testing.TB, partitions int32, settings ...string) (*brokertest.Broker, *brokertest.Conn) {
	b := brokertest.Start(t, nil)
	b.CreateTopic("t", partitions, settings...)
	return b, b.Dial()
}
