//go:build compat

package parity

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func initProducer(producer int64, epoch int16) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{ProducerID: producer, ProducerEpoch: epoch, TransactionTimeoutMillis: timeoutMillis}
}

// producer gets a producer id. A fresh Kafka has none to give at first.
func (s *scenario) producer() int64 {
	s.t.Helper()
	return await(s, initProducer(-1, -1), func(r *kmsg.InitProducerIDResponse) bool { return r.ErrorCode == 0 }).ProducerID
}

func describeProducers(t topic, partitions ...int32) *kmsg.DescribeProducersRequest {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: t.name, Partitions: partitions}}}
}

func TestInitProducerID(t *testing.T) {
	s := begin(t)
	known := s.producer()
	for range s.versions(kmsg.InitProducerID) {
		s.send(initProducer(-1, -1))
		s.send(initProducer(known, 0))
		s.send(initProducer(known, -1))
		s.send(initProducer(-1, 0))
		s.send(edited(initProducer(-1, -1), func(r *kmsg.InitProducerIDRequest) { r.TransactionalID = new("") }))
	}
}

func TestSequences(t *testing.T) {
	s := begin(t)
	orders, producer := s.topic("orders", 3), s.producer()
	for _, step := range []struct {
		epoch    int16
		sequence int32
	}{
		{0, 0}, {0, 0}, {0, 2}, {0, 1}, {0, 6}, {0, 4}, {0, 6}, {0, 8}, {0, 10}, {0, 2}, {0, 0},
		{1, 12}, {1, 0}, {0, 12}, {0, 10}, {1, 2}, {5, 0}, {-1, 0}, {math.MaxInt16, 0},
	} {
		s.send(produce(orders, 0, records("a", "b").from(producer, step.epoch, step.sequence)))
		s.send(describeProducers(orders, 0))
	}
	s.send(produce(orders, 1, records("a").from(s.producer(), 3, 7))) // new to an empty partition
	s.send(produce(orders, 1, records("a")))
	wrapping := s.producer()
	s.send(produce(orders, 1, records("a", "b", "c").from(wrapping, 0, math.MaxInt32-1)))
	s.send(produce(orders, 1, records("d").from(wrapping, 0, 1)))
	s.send(fetch(orders, 0, 0, 1))
	s.send(describeProducers(orders, 0, 1))
}

func TestAFirstBatchThatIsRefused(t *testing.T) {
	s := begin(t)
	compacted, producer := s.topic("compacted", 1, "cleanup.policy=compact"), s.producer()
	s.send(produce(compacted, 0, records("k=from another")))
	s.send(produce(compacted, 0, records("no key").from(producer, 0, 0)))
	s.differing("first-batch-is-not-overtaken").send(produce(compacted, 0, records("k=v").from(producer, 0, 1)))
}

func TestDescribeProducers(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 2)
	s.send(produce(orders, 0, records("a", "b").from(s.producer(), 0, 0)))
	s.send(produce(orders, 0, records("c").from(s.producer(), 2, 0)))
	for range s.versions(kmsg.DescribeProducers) {
		s.send(describeProducers(orders, 0, 1, 2, -1, 0))
		s.send(describeProducers(orders))
		s.send(describeProducers(s.missing(), 0))
		s.send(describeProducers(topic{name: "bad name"}, 0))
		s.send(&kmsg.DescribeProducersRequest{})
	}
	for offset := range int64(4) {
		s.send(deleteRecords(orders, offset, 0))
		s.send(describeProducers(orders, 0))
	}
}
