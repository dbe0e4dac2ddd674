package scenario

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/internal/compat/protocol"
)

func producing() []Scenario {
	all := []Scenario{
		{"produce/order", "5,000 records are stored once each, in order", "produce", produceIntact(func(topic string) []protocol.Record { return numbered(topic, "n", 5000) })},
		{"produce/delivery-reports", "The offsets that the client reports are where its records are", "produce delivery_reports", deliveryReports},
		{"produce/acks-0", "Requests carry acks 0, and the records arrive", "produce acks", produceWithAcks("0", 0)},
		{"produce/acks-1", "Requests carry acks 1, and the records arrive", "produce acks", produceWithAcks("1", 1)},
		{"produce/acks-all", "Requests carry acks -1, and the records arrive", "produce acks", produceWithAcks("all", -1)},
	}
	for _, c := range codecs[1:] {
		all = append(all, Scenario{"produce/" + c.name, "The stored batches are in " + c.name, "produce " + c.name, func(t *trial) {
			t.produceInCodec(c, compressible(t.topic(1, "compression.type", "producer")))
		}})
	}
	return append(all, []Scenario{
		{"produce/headers", "Headers are stored in order", "produce headers", produceIntact(withHeaders)},
		{"produce/odd-headers", "Headers may repeat a key, and be null, empty or binary", "produce headers", produceIntact(withOddHeaders)},
		{"produce/nulls", "A null key and a null value stay null", "produce", produceIntact(withNulls)},
		{"produce/empty", "An empty key and an empty value do not turn null", "produce", produceIntact(withEmpties)},
		{"produce/binary", "Keys and values may hold every byte", "produce", produceIntact(withBinary)},
		{"produce/large", "A record of 2 MiB is stored", "produce", produceLarge},
		{"produce/too-large", "A record over the topic's limit is reported as failed", "produce", produceTooLarge},
		{"produce/timestamps", "Given timestamps are stored, also out of order", "produce timestamps", produceTimestamps},
		{"produce/default-timestamp", "A record without a timestamp gets the present", "produce timestamps", produceDefaultTimestamp},
		{"produce/idempotent", "Batches carry a producer id", "produce idempotence", produceIdempotent},
		{"produce/lost-answer", "A retry after a lost answer stores nothing twice", "produce idempotence", produceThroughLostAnswer},
	}...)
}

func produceIntact(records func(topic string) []protocol.Record) func(*trial) {
	return func(t *trial) {
		want := records(t.topic(1))
		t.produce(settings{}, want)
		t.expectStored(want)
	}
}

func deliveryReports(t *trial) {
	topic := t.topic(3)
	t.write(spread(topic, "old", 3))
	sent := numbered(topic, "new", 30)
	reported := t.open(protocol.Producer, settings{}).produce(sent)
	t.equal("positions in the reply", len(sent), len(reported))
	stored := map[protocol.Position]string{}
	for _, r := range plain(t.awaitStored(topic, 60)) {
		stored[protocol.Position{Topic: topic, Partition: r.Partition, Offset: r.Offset}] = content(r)
	}
	for i, at := range reported {
		t.equal(fmt.Sprintf("at the reported offset %d of partition %d", at.Offset, at.Partition), content(sent[i]), stored[at])
	}
}

func produceWithAcks(setting string, onWire int16) func(*trial) {
	return func(t *trial) {
		want := numbered(t.topic(1), "n", 100)
		// It stays open, since with acks 0 a client may drop at close what it has not yet sent.
		c := t.open(protocol.Producer, settings{Acks: setting})
		c.produce(want)
		t.expectStored(want)
		t.equal("acks in the requests", []int16{onWire}, slices.Sorted(maps.Keys(c.proxy.Seen().Acks)))
	}
}

func (t *trial) produceInCodec(c codec, records []protocol.Record) []*kgo.Record {
	if c.name == "none" {
		t.produce(settings{}, records)
		return t.expectStored(records)
	}
	t.produce(settings{Compression: c.name}, records)
	stored := t.expectStored(records)
	for _, r := range stored {
		t.equal(fmt.Sprint("the codec at offset ", r.Offset), c.name, codecs[r.Attrs.CompressionType()].name)
	}
	return stored
}

func produceLarge(t *trial) {
	want := withNoise(t.topic(1, "max.message.bytes", fmt.Sprint(largeLimit)), largeBytes)
	t.produce(settings{MaxRecordBytes: largeLimit}, want)
	t.expectStored(want)
}

func produceTooLarge(t *trial) {
	topic := t.topic(1, "max.message.bytes", "10000")
	c := t.open(protocol.Producer, settings{})
	small := numbered(topic, "small", 1)
	c.produce(small)
	c.refused("the record is over max.message.bytes", request{Op: protocol.Produce, Records: withNoise(topic, 50_000)})
	t.expectStored(small)
}

func produceTimestamps(t *trial) {
	want := withTimes(t.topic(1, "message.timestamp.type", "CreateTime"), 10, 30, 0, 20)
	t.produce(settings{}, want)
	for i, r := range t.expectStored(want) {
		t.equal(fmt.Sprint("the timestamp at offset ", i), want[i].Timestamp, r.Timestamp.UnixMilli())
	}
}

func produceDefaultTimestamp(t *trial) {
	want := numbered(t.topic(1, "message.timestamp.type", "CreateTime"), "n", 3)
	from := time.Now().Add(-time.Second)
	t.produce(settings{}, want)
	to := time.Now().Add(time.Second)
	for _, r := range t.expectStored(want) {
		if r.Timestamp.Before(from) || r.Timestamp.After(to) {
			t.fail(fmt.Sprintf("a timestamp from %d to %d", from.UnixMilli(), to.UnixMilli()), r.Timestamp.UnixMilli())
		}
	}
}

func produceIdempotent(t *trial) {
	want := numbered(t.topic(1), "n", 300)
	c := t.open(protocol.Producer, settings{Idempotent: true})
	for part := range slices.Chunk(want, 100) {
		c.produce(part)
	}
	for _, r := range t.expectStored(want) {
		if r.ProducerID < 0 {
			t.fail(fmt.Sprint("a producer id at offset ", r.Offset), r.ProducerID)
		}
	}
}

func produceThroughLostAnswer(t *trial) {
	want := numbered(t.topic(1), "n", 30)
	c := t.open(protocol.Producer, settings{Idempotent: true})
	c.produce(want[:10])
	c.proxy.LoseProduceAnswer()
	c.produce(want[10:20])
	c.produce(want[20:])
	t.equal("answers lost on the way", 1, c.proxy.Seen().Lost)
	t.expectStored(want)
}
