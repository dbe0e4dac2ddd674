//go:build compat

package parity

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// firstProduceVersion is the first that Kafka takes, though it advertises 0.
const firstProduceVersion = 3

func TestProduce(t *testing.T) {
	s := begin(t)
	orders, old, internal := s.topic("orders", 2), s.topic("old", 1), s.offsetsTopic()
	for v := range s.versions(kmsg.Produce) {
		if v < firstProduceVersion {
			s.differing("old-message-formats").send(produce(old, 0, records("a", "k=b")))
			continue
		}
		s.send(produce(orders, 0, records("a", "k=b")))
		for codec := range codecs {
			s.send(produce(orders, 1, records("a", "k=b", "=").with(codec)))
		}
		for _, acks := range []int16{0, 1, -1, 2, -2} {
			for _, req := range []*kmsg.ProduceRequest{
				produce(orders, 0, records("a")), produce(orders, 2, records("a")), produce(orders, -1, records("a")),
				produce(s.missing(), 0, records("a")), produce(topic{name: "bad name"}, 0, records("a")), produce(internal, 0, records("k=v")),
			} {
				req.Acks = acks
				s.send(req)
			}
		}
		s.send(&kmsg.ProduceRequest{Acks: 1})
		s.send(edited(produce(orders, 0, records("a")), func(r *kmsg.ProduceRequest) {
			r.Topics[0].Partitions = append(r.Topics[0].Partitions, produce(orders, 1, records("b")).Topics[0].Partitions...)
			r.Topics = append(r.Topics, produce(s.missing(), 0, records("c")).Topics...)
		}))
	}
	s.send(fetch(orders, 0, 0, 1))
}

func bent(bend func(*batch)) []byte { return edited(new(records("a", "b")), bend).bytes() }

func TestBadBatches(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 1)
	good := records("a", "b").bytes()
	bad := [][]byte{
		{}, good[:5], good[:30], good[:len(good)-1], slices.Concat(good, good), slices.Concat(good, good[:20]),
		edited(slices.Clone(good), func(b []byte) { b[len(b)-1]++ }),
		edited(slices.Clone(good), func(b []byte) { b[atLength+3] = 3 }),
		edited(slices.Clone(good), func(b []byte) { b[atLength] = 0xff }),
		sealed(slices.Clone(good[:len(good)-1])), sealed(append(slices.Clone(good), 0)),
		records().bytes(),
		bent(func(b *batch) { b.Magic = 1 }), bent(func(b *batch) { b.Magic = 3 }),
		bent(func(b *batch) { b.FirstOffset = 5 }), bent(func(b *batch) { b.PartitionLeaderEpoch = 9 }),
		bent(func(b *batch) { b.NumRecords = 3 }), bent(func(b *batch) { b.NumRecords = -1 }),
		bent(func(b *batch) { b.LastOffsetDelta = 5 }), bent(func(b *batch) { b.LastOffsetDelta = -2 }),
		bent(func(b *batch) { b.NumRecords, b.LastOffsetDelta = 3, 2 }), bent(func(b *batch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }),
		bent(func(b *batch) { b.MaxTimestamp = 1 }),
		bent(func(b *batch) { b.Attributes = controlFlag }), bent(func(b *batch) { b.Attributes = logAppendTimeFlag }),
		bent(func(b *batch) { b.Attributes = 5 }),
		bent(func(b *batch) { b.Attributes, b.records[1].OffsetDelta = 1, 5 }),
		bent(func(b *batch) { b.records[0].Headers = []kmsg.Header{{Key: "h"}, {Key: "", Value: []byte("v")}} }),
		records("a").from(1<<40, 0, -1).bytes(), records("a").from(1<<40, -2, 0).bytes(),
		records("a").from(1<<40, 0, 0).with(transactionalFlag).bytes(),
	}
	for codec := 1; codec < len(codecs); codec++ {
		bad = append(bad, sealed(edited(slices.Clone(good), func(b []byte) { b[atAttributes+1] = byte(codec) })))
	}
	for _, v := range []int16{firstProduceVersion, 8, s.version(kmsg.Produce)} {
		for _, data := range bad {
			s.sendAt(v, produceBytes(orders, 0, data))
		}
	}
	s.send(fetch(orders, 0, 0))
	s.send(edited(produce(orders, 0, records("a")), func(r *kmsg.ProduceRequest) { // one transactional batch fails the others
		r.Topics = append(r.Topics, produce(s.missing(), 0, records("a").from(1<<40, 0, 0).with(transactionalFlag)).Topics...)
	}))
	s.send(edited(produceBytes(orders, 0, []byte{}), func(r *kmsg.ProduceRequest) { r.Acks = 2 }))
	s.differing("errors-name-their-cause").send(produceBytes(orders, 0, sealed(slices.Clone(good[:40]))))
	s.differing("misnumbered-records").send(produceBytes(orders, 0, bent(func(b *batch) { b.records[1].OffsetDelta = 0 })))
}

func TestSizeLimits(t *testing.T) {
	s := begin(t)
	filler := func(n int) batch { return records(strings.Repeat("x", n)) }
	small, plain := s.topic("small", 1, "max.message.bytes=200"), s.topic("plain", 1)
	for size := 128; size < 133; size++ {
		s.send(produce(small, 0, filler(size)))
	}
	s.send(produce(small, 0, filler(2000).with(1)))
	s.send(produce(plain, 0, filler(1048588-72)))
	s.send(produce(plain, 0, filler(1048588-71)))

	s.send(alter(small.resource(), "compression.type=uncompressed"))
	s.send(produce(small, 0, filler(2000).with(1)))
	s.send(alter(small.resource(), "compression.type=gzip"))
	s.send(produce(small, 0, filler(2000)))

	s.send(alter(plain.resource(), "max.decompressed.message.bytes=100"))
	for codec := range codecs {
		for _, size := range []int{90, 92, 93, 94, 95, 200} {
			s.send(produce(plain, 0, filler(size).with(codec)))
		}
	}
	s.send(alter(plain.resource(), "compression.type=gzip"))
	s.send(produce(plain, 0, filler(200)))

	roomy := s.topic("roomy", 1, "max.message.bytes=3000000", "segment.bytes=1048576")
	s.send(produce(roomy, 0, filler(1<<20)))
	s.differing("inflate-limit").send(produce(roomy, 0, records(slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 129)...).with(4)))
}

func TestTimestampLimits(t *testing.T) {
	s := begin(t)
	const hour = int64(time.Hour / time.Millisecond)
	for _, limited := range []topic{
		s.topic("defaults", 1, "retention.ms=-1"),
		s.topic("narrow", 1, "message.timestamp.before.max.ms=7200000", "message.timestamp.after.max.ms=60000", "retention.ms=-1"),
		s.topic("appended", 1, "message.timestamp.before.max.ms=0", "message.timestamp.type=LogAppendTime"),
	} {
		for _, timestamp := range []int64{anHourAgo, anHourAgo - 2*hour, anHourAgo + 3*hour/2, anHourAgo + 3*hour, 0, -1, -5, math.MaxInt64 - 10} {
			for codec := range 2 {
				s.send(produce(limited, 0, records("a", "b").at(timestamp).with(codec)))
			}
		}
		s.send(fetch(limited, 0, 0))
		if limited.name != s.name("appended") {
			s.send(listOffsets(limited, -3, 0))
		}
		s.send(listOffsets(limited, anHourAgo+5, 0))
	}
}

func TestCompactedTopicsNeedKeys(t *testing.T) {
	s := begin(t)
	compacted := s.topic("compacted", 1, "cleanup.policy=compact")
	for v := range s.versions(kmsg.Produce) {
		for codec := 0; codec < 2 && v >= firstProduceVersion; codec++ {
			s.send(produce(compacted, 0, records("k=a", "=b").with(codec)))
			s.send(produce(compacted, 0, records("a", "k=b", "c").with(codec)))
			s.send(produce(compacted, 0, records("a", "k=b").at(math.MaxInt64-10).with(codec)))
		}
	}
}

func TestRecompression(t *testing.T) {
	s := begin(t)
	for _, stored := range []string{"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"} {
		for _, clock := range []string{"CreateTime", "LogAppendTime"} {
			orders := s.topic(stored+clock, 1, "compression.type="+stored, "message.timestamp.type="+clock)
			for codec := range codecs {
				b := records("a", "k="+strings.Repeat("b", 500), "=").from(1<<40, 0, int32(3*codec)).with(codec)
				b.records[0].Headers, b.records[2].Value = []kmsg.Header{{Key: "h", Value: []byte("v")}}, nil
				s.send(produce(orders, 0, b))
			}
			s.sendAt(6, produce(orders, 0, records("from before zstd")))
			s.send(fetch(orders, 0, 0))
			s.sendAt(9, fetch(orders, 0, 0))
			if clock == "CreateTime" { // by a broker's clock, chance decides which batches share the last millisecond
				s.send(listOffsets(orders, -3, 0))
			}
		}
	}
}
