package scenario

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/internal/compat/protocol"
)

func consuming() []Scenario {
	all := []Scenario{
		{"consume/order", "5,000 records in many batches arrive once each, in order", reading, consumeInOrder},
		{"consume/partitions", "Every partition of two topics is read", reading, consumePartitions},
		{"consume/live", "A consumer at the end gets what is written later", reading, consumeLive},
	}
	for _, c := range codecs[1:] {
		all = append(all, Scenario{"consume/" + c.name, "Batches in " + c.name + " are read", reading + " " + c.name,
			consumeIntact(compressible, kgo.ProducerBatchCompression(c.kgo))})
	}
	return append(all, []Scenario{
		{"consume/headers", "Headers arrive in order", reading + " headers", consumeIntact(withHeaders)},
		{"consume/odd-headers", "Headers may repeat a key, and be null, empty or binary", reading + " headers", consumeIntact(withOddHeaders)},
		{"consume/nulls", "A null key and a null value stay null", reading, consumeIntact(withNulls)},
		{"consume/empty", "An empty key and an empty value do not turn null", reading, consumeIntact(withEmpties)},
		{"consume/binary", "Keys and values may hold every byte", reading, consumeIntact(withBinary)},
		{"consume/large", "A record of 2 MiB is read, and so is the next", reading, consumeLarge},
		{"consume/timestamps", "Records keep their timestamps, also out of order", reading + " timestamps",
			consumeIntact(func(topic string) []protocol.Record { return withTimes(topic, 10, 30, 0, 20) })},
		{"consume/log-append-time", "With LogAppendTime, every record has the broker's time", reading + " timestamps", consumeLogAppendTime},
		{"consume/compacted", "A compacted topic is read across its gaps", reading, consumeCompacted},
		{"consume/emptied-batch", "A batch that compaction has emptied is stepped over", reading, consumeEmptiedBatch},
		{"position/inside-batch", "Reading starts at an offset in the middle of a batch", "assign", startInsideBatch},
		{"position/seek", "A consumer seeks back, then forward", reading + " seek", seekBackAndForth},
		{"position/earliest", "A new group starts at the oldest record that is left", "subscribe", resetToEarliest},
		{"position/latest", "A new group set to latest skips what is there, and misses nothing after", "subscribe", resetToLatest},
		{"position/out-of-range", "An offset that has been deleted falls back to the earliest", "assign", resetOutOfRange},
	}...)
}

func consumeIntact(records func(topic string) []protocol.Record, options ...kgo.Opt) func(*trial) {
	return func(t *trial) {
		topic := t.topic(1)
		want := t.write(records(topic), options...)
		t.consume(settings{}, 1, topic).expect(want)
	}
}

func consumeInOrder(t *trial) {
	topic := t.topic(1)
	var want []protocol.Record
	for part := range slices.Chunk(numbered(topic, "n", 5000), 250) {
		want = append(want, t.write(part)...)
	}
	t.consume(settings{}, 1, topic).expect(want)
}

func consumePartitions(t *trial) {
	a, b := t.topic(3), t.topic(3)
	want := t.write(slices.Concat(spread(a, "a", 3), spread(b, "b", 3)))
	t.consume(settings{}, 3, a, b).expect(want)
}

func consumeLive(t *trial) {
	topic := t.topic(1)
	c := t.consume(settings{}, 1, topic)
	var want []protocol.Record
	for part := range slices.Chunk(numbered(topic, "n", 15), 5) {
		want = append(want, t.write(part)...)
		c.expect(want)
	}
}

func consumeLarge(t *trial) {
	topic := t.topic(1, "max.message.bytes", fmt.Sprint(largeLimit))
	want := slices.Concat(t.write(withNoise(topic, largeBytes)), t.write(numbered(topic, "next", 1)))
	t.consume(settings{MaxRecordBytes: largeLimit}, 1, topic).expect(want)
}

func consumeLogAppendTime(t *trial) {
	topic := t.topic(1, "message.timestamp.type", "LogAppendTime")
	stored := t.expectStored(t.write(withTimes(topic, 0, 10, 20)))
	t.equal("the stored timestamp type", 1, stored[0].Attrs.TimestampType())
	t.consume(settings{}, 1, topic).expect(plain(stored))
}

func consumeCompacted(t *trial) { consumeAcrossGaps(t) }

// A producer's last batch stays when its records go. With an option, the batch gets a producer of its own.
func consumeEmptiedBatch(t *trial) { consumeAcrossGaps(t, kgo.ClientID("klamm-compat-emptied")) }

func consumeAcrossGaps(t *trial, ofSecond ...kgo.Opt) {
	topic := t.topic(1, "cleanup.policy", "compact", "segment.ms", "100", "min.cleanable.dirty.ratio", "0", "min.compaction.lag.ms", "0")
	// The first batch will lose its start and its end, and the second everything.
	first := numbered(topic, "old", 10)
	second := numbered(topic, "gone", 5)
	newer := slices.Concat(first[:3], first[7:], second)
	for i := range newer {
		newer[i].Value = []byte("newer")
	}
	t.write(first)
	t.write(second, ofSecond...)
	t.write(newer)
	var want []protocol.Record
	fillers := 0
	isFiller := labelled("filler")
	t.await("the broker to compact the topic", func() error {
		// Only a write rolls the segment. Each has its own key, so that nothing else is ever removed.
		fillers++
		t.write(numbered(topic, fmt.Sprint("filler-", fillers), 1))
		stored, err := t.read(topic, false)
		want = plain(stored)
		if left := len(want) - len(only(want, isFiller)); err == nil && left != 4+len(newer) {
			err = fmt.Errorf("%d of the %d records are left", left, len(first)+len(second)+len(newer))
		}
		return err
	})
	t.consume(settings{}, 1, topic).expect(want)
}

func startInsideBatch(t *trial) {
	topic := t.topic(1)
	written := t.write(numbered(topic, "n", 50))
	t.assign(settings{}, positions(topic, byPartition{0: 17})).expect(written[17:])
}

func seekBackAndForth(t *trial) {
	topic := t.topic(1)
	written := t.write(numbered(topic, "n", 50))
	c := t.consume(settings{}, 1, topic)
	c.expect(written)
	for _, offset := range []int64{10, 0, 42} {
		c.seek(topic, offset)
		c.expect(written[offset:])
	}
}

func resetToEarliest(t *trial) {
	topic := t.topic(1)
	written := t.write(numbered(topic, "n", 20))
	t.deleteBefore(topic, 8)
	t.subscribe(settings{}, topic).expect(written[8:])
}

func resetToLatest(t *trial) {
	topic := t.topic(1)
	t.write(numbered(topic, "old", 20))
	c := t.subscribe(settings{OffsetReset: "latest"}, topic)
	// Nothing tells when the client has found the end, so records are written until one arrives.
	var written []protocol.Record
	t.await("a record to be consumed", func() error {
		written = append(written, t.write(numbered(topic, "new", 1))...)
		if len(c.consumed()) == 0 {
			return errors.New("none")
		}
		return nil
	})
	written = append(written, t.write(numbered(topic, "last", 5))...)
	first := c.consumed()[0].Offset
	c.expect(only(written, func(r protocol.Record) bool { return r.Offset >= first }))
}

func resetOutOfRange(t *trial) {
	topic := t.topic(1)
	written := t.write(numbered(topic, "n", 20))
	t.deleteBefore(topic, 8)
	t.assign(settings{}, positions(topic, byPartition{0: 3})).expect(written[8:])
}
