package scenario

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/internal/compat/protocol"
)

const (
	largeBytes = 2 << 20 // twice the usual limit of clients and brokers
	largeLimit = 2 * largeBytes

	maxHeldRecords = 200_000
	maxHeldBytes   = 128 << 20
)

// codecs are in the order of their numbers in a batch.
var codecs = []codec{
	{"none", kgo.NoCompression()}, {"gzip", kgo.GzipCompression()}, {"snappy", kgo.SnappyCompression()},
	{"lz4", kgo.Lz4Compression()}, {"zstd", kgo.ZstdCompression()},
}

type codec struct {
	name string
	kgo  kgo.CompressionCodec
}

// budget keeps a client that repeats itself without end from filling the runner's memory.
type budget struct{ records, bytes int }

func (b *budget) spend(records []protocol.Record) error {
	for _, r := range records {
		b.records++
		b.bytes += len(r.Topic) + len(r.Key) + len(r.Value)
		for _, h := range r.Headers {
			b.bytes += 40 + len(h.Key) + len(h.Value)
		}
	}
	if b.records > maxHeldRecords || b.bytes > maxHeldBytes {
		return fmt.Errorf("%d records of %d bytes, far more than were written", b.records, b.bytes)
	}
	return nil
}

// numbered makes records with the values label-0, label-1 and so on, and the same keys.
func numbered(topic, label string, count int) []protocol.Record {
	records := make([]protocol.Record, count)
	for i := range records {
		text := fmt.Appendf(nil, "%s-%d", label, i)
		records[i] = protocol.Record{Topic: topic, Partition: protocol.Unset, Timestamp: protocol.Unset, Key: text, Value: text}
	}
	return records
}

// spread makes ten records for each partition.
func spread(topic, label string, partitions int) []protocol.Record {
	records := numbered(topic, label, 10*partitions)
	for i := range records {
		records[i].Partition = int32(i % partitions)
	}
	return records
}

// compressible makes records that shrink in any codec even one by one, since some clients compress only if it pays.
func compressible(topic string) []protocol.Record {
	records := numbered(topic, "text", 100)
	for i := range records {
		records[i].Value = bytes.Repeat(records[i].Value, 150)
	}
	return records
}

func withHeaders(topic string) []protocol.Record {
	records := numbered(topic, "headed", 4)
	records[0].Headers = []protocol.Header{{Key: "one", Value: []byte("1")}}
	records[1].Headers = []protocol.Header{{Key: "z", Value: []byte("first")}, {Key: "größe", Value: []byte("groß")}}
	records[3].Headers = []protocol.Header{{Key: "long", Value: bytes.Repeat([]byte("x"), 1000)}}
	return records
}

func withOddHeaders(topic string) []protocol.Record {
	records := numbered(topic, "headed", 3)
	records[0].Headers = []protocol.Header{{Key: "same", Value: []byte("2")}, {Key: "same", Value: []byte("1")}}
	records[1].Headers = []protocol.Header{{Key: "null"}, {Key: "empty", Value: []byte{}}}
	records[2].Headers = []protocol.Header{{Key: "binary", Value: []byte{0, 0xff, '\n', 0x80}}}
	return records
}

func withNulls(topic string) []protocol.Record {
	records := numbered(topic, "null", 3)
	records[0].Key, records[1].Value = nil, nil
	return records
}

func withEmpties(topic string) []protocol.Record {
	records := numbered(topic, "empty", 3)
	records[0].Key, records[1].Value = []byte{}, []byte{}
	return records
}

func withBinary(topic string) []protocol.Record {
	records := numbered(topic, "binary", 2)
	records[0].Value = make([]byte, 256)
	for i := range records[0].Value {
		records[0].Value[i] = byte(i)
	}
	records[1].Key = records[0].Value
	return records
}

// withNoise makes one record that no codec shrinks.
func withNoise(topic string, size int) []protocol.Record {
	records := numbered(topic, "noise", 1)
	records[0].Value = make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(records[0].Value)
	return records
}

// withTimes makes records from an hour ago, each that many seconds later.
func withTimes(topic string, seconds ...int64) []protocol.Record {
	records := numbered(topic, "timed", len(seconds))
	base := time.Now().Add(-time.Hour).UnixMilli()
	for i := range records {
		records[i].Timestamp = base + 1000*seconds[i]
	}
	return records
}

func plain(records []*kgo.Record) []protocol.Record {
	all := make([]protocol.Record, len(records))
	for i, r := range records {
		all[i] = protocol.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			all[i].Headers = append(all[i].Headers, protocol.Header(h))
		}
	}
	return all
}

func only(records []protocol.Record, keep func(protocol.Record) bool) []protocol.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r protocol.Record) bool { return !keep(r) })
}

func in(partitions ...int32) func(protocol.Record) bool {
	return func(r protocol.Record) bool { return slices.Contains(partitions, r.Partition) }
}

func labelled(label string) func(protocol.Record) bool {
	return func(r protocol.Record) bool { return bytes.HasPrefix(r.Value, []byte(label+"-")) }
}

func positions(topic string, offsets byPartition) (all []protocol.Position) {
	for partition, offset := range offsets {
		all = append(all, protocol.Position{Topic: topic, Partition: partition, Offset: offset})
	}
	slices.SortFunc(all, func(a, b protocol.Position) int { return int(a.Partition - b.Partition) })
	return all
}

// after returns the offsets that follow the records.
func after(records []protocol.Record) byPartition {
	offsets := byPartition{}
	for _, r := range records {
		offsets[r.Partition] = r.Offset + 1
	}
	return offsets
}

// content describes what a producer puts in a record. Records are compared by such descriptions.
func content(r protocol.Record) string {
	var text strings.Builder
	fmt.Fprintf(&text, "key %s, value %s", show(r.Key), show(r.Value))
	for _, h := range r.Headers {
		fmt.Fprintf(&text, ", header %q=%s", h.Key, show(h.Value))
	}
	return text.String()
}

func placed(r protocol.Record) string {
	return fmt.Sprintf("partition %d, offset %d, %s", r.Partition, r.Offset, content(r))
}

func show(b []byte) string {
	switch {
	case b == nil:
		return "null"
	case len(b) > 40:
		return fmt.Sprintf("%q… (%d bytes, SHA-256 %.8x)", b[:16], len(b), sha256.Sum256(b))
	}
	return fmt.Sprintf("%q", b)
}

func describe(records []protocol.Record, how func(protocol.Record) string) []string {
	all := make([]string, len(records))
	for i, r := range records {
		all[i] = how(r)
	}
	return all
}

// sameRecords fails at the first difference.
func (t *trial) sameRecords(where string, want, got []string) {
	at := func(records []string, i int) string {
		if i < len(records) {
			return fmt.Sprintf("%d records %s, and number %d is: %s", len(records), where, i+1, records[i])
		}
		return fmt.Sprintf("%d records %s", len(records), where)
	}
	for i := range max(len(want), len(got)) {
		if i >= len(want) || i >= len(got) || want[i] != got[i] {
			t.fail(at(want, i), at(got, i))
		}
	}
}
