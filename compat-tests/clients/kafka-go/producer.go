package main

import (
	"context"
	"net"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/klamm/klamm/internal/compat/protocol"
)

func newWriter(addr net.Addr, transport *kafka.Transport, s protocol.Settings) *kafka.Writer {
	// The default balancer ignores keys, so an application that has keys takes this one.
	byKey := new(kafka.Hash)
	return &kafka.Writer{
		Addr: addr, Transport: transport, ErrorLogger: errorLogger,
		MaxAttempts: attempts, WriteBackoffMax: backoff, BatchTimeout: 10 * time.Millisecond,
		BatchBytes:   int64(s.MaxRecordBytes),
		RequiredAcks: map[string]kafka.RequiredAcks{"0": kafka.RequireNone, "1": kafka.RequireOne, "all": kafka.RequireAll, "": kafka.RequireAll}[s.Acks],
		Compression:  map[string]kafka.Compression{"gzip": kafka.Gzip, "snappy": kafka.Snappy, "lz4": kafka.Lz4, "zstd": kafka.Zstd}[s.Compression],
		Balancer: kafka.BalancerFunc(func(m kafka.Message, partitions ...int) int {
			if m.Partition != protocol.Unset {
				return m.Partition
			}
			return byKey.Balance(m, partitions...)
		}),
		Completion: func(messages []kafka.Message, _ error) {
			for _, m := range messages {
				*m.WriterData.(*protocol.Position) = protocol.Position{Topic: m.Topic, Partition: int32(m.Partition), Offset: m.Offset}
			}
		},
	}
}

func produce(ctx context.Context, writer *kafka.Writer, records []protocol.Record) ([]protocol.Position, error) {
	positions := make([]protocol.Position, len(records))
	var messages []kafka.Message
	for i, r := range records {
		m := kafka.Message{Topic: r.Topic, Partition: int(r.Partition), Key: r.Key, Value: r.Value, WriterData: &positions[i]}
		if r.Timestamp != protocol.Unset {
			m.Time = time.UnixMilli(r.Timestamp)
		}
		for _, h := range r.Headers {
			m.Headers = append(m.Headers, kafka.Header(h))
		}
		messages = append(messages, m)
	}
	return positions, writer.WriteMessages(ctx, messages...)
}
