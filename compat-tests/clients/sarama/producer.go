package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/klamm/klamm/internal/compat/protocol"
)

func produce(producer sarama.SyncProducer, records []protocol.Record) (positions []protocol.Position, err error) {
	var messages []*sarama.ProducerMessage
	for _, r := range records {
		m := &sarama.ProducerMessage{Topic: r.Topic, Partition: r.Partition, Key: encoder(r.Key), Value: encoder(r.Value)}
		if r.Timestamp != protocol.Unset {
			m.Timestamp = time.UnixMilli(r.Timestamp)
		}
		for _, h := range r.Headers {
			m.Headers = append(m.Headers, sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value})
		}
		messages = append(messages, m)
	}
	err = producer.SendMessages(messages)
	if failed, ok := errors.AsType[sarama.ProducerErrors](err); ok {
		return nil, fmt.Errorf("%w The first: %w", err, failed[0])
	}
	for _, m := range messages {
		positions = append(positions, protocol.Position{Topic: m.Topic, Partition: m.Partition, Offset: m.Offset})
	}
	return positions, err
}

func encoder(data []byte) sarama.Encoder {
	if data == nil {
		return nil
	}
	return sarama.ByteEncoder(data)
}

// partitioner leaves a record to sarama's default partitioner, unless it names its partition.
type partitioner struct {
	sarama.DynamicConsistencyPartitioner
}

func newPartitioner(topic string) sarama.Partitioner {
	return partitioner{sarama.NewHashPartitioner(topic).(sarama.DynamicConsistencyPartitioner)}
}

func (p partitioner) MessageRequiresConsistency(m *sarama.ProducerMessage) bool {
	return m.Partition != protocol.Unset || p.DynamicConsistencyPartitioner.MessageRequiresConsistency(m)
}

func (p partitioner) Partition(m *sarama.ProducerMessage, n int32) (int32, error) {
	if m.Partition != protocol.Unset {
		return m.Partition, nil
	}
	return p.DynamicConsistencyPartitioner.Partition(m, n)
}
