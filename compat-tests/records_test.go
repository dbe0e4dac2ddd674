//go:build compat

package compat

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// codecs is in the order of their numbers in a batch's attributes.
var codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

func TestClientsReadEachOthersRecordsInEveryCodec(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, nil)
	const topic = "mixed" // created by the first producer's asking for it
	defaultCodec := map[client]string{java{}: "none", kcat{}: "none", franz{}: "snappy"}

	var written []load
	var wantCodecs []string // by offset
	during := timed(func() {
		for _, producer := range allClients {
			loads := []load{sample(topic, producer.String()+" on defaults", settings{})}
			wantCodecs = append(wantCodecs, slices.Repeat([]string{defaultCodec[producer]}, sampleSize)...)
			for _, codec := range codecs {
				loads = append(loads, sample(topic, producer.String()+" "+codec, settings{"compression.type": codec}))
				wantCodecs = append(wantCodecs, slices.Repeat([]string{codec}, sampleSize)...)
			}
			producer.produce(t, broker.Addr, loads...)
			written = append(written, loads...)
		}
	})

	records := readWithAll(t, broker.Addr, topic)
	checkContents(t, records, written...)
	during.checkTimestamps(t, records, "create")
	stored := storedCodecs(t, broker, topic)
	if len(stored) != len(wantCodecs) {
		t.Fatalf("the log holds %d records, want %d", len(stored), len(wantCodecs))
	}
	for offset, want := range wantCodecs {
		if stored[offset] != want {
			t.Fatalf("%v is stored as %s, want %s", records[offset], stored[offset], want)
		}
	}
}

func TestEveryAcksSettingDelivers(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, nil)
	for _, producer := range allClients {
		var loads []load
		for _, acks := range []string{"0", "1", "all"} {
			topic := producer.String() + "-acks-" + acks
			createTopic(t, broker.Addr, topic, 1, nil)
			loads = append(loads, sample(topic, topic, settings{"acks": acks}))
		}
		producer.produce(t, broker.Addr, loads...)
		// With acks=0 a producer is done before the broker is.
		harness.Eventually(t, func() error {
			if end := endOffsets(t, broker.Addr, loads[0].Topic)[0]; end < sampleSize {
				return fmt.Errorf("%s ends at %d, want %d", loads[0].Topic, end, sampleSize)
			}
			return nil
		})
		for _, l := range loads {
			checkContents(t, franz{}.read(t, broker.Addr, l.Topic), l)
		}
	}
}

func TestOnlyLogAppendTimeReplacesTheProducersTimestamp(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, nil)
	createTopic(t, broker.Addr, "created", 1, nil)
	createTopic(t, broker.Addr, "appended", 1, settings{"message.timestamp.type": "LogAppendTime"})
	longAgo := time.UnixMilli(1_500_000_000_123)
	writeOld := func(topic string) (written []load) {
		for _, codec := range codecs {
			l := sample(topic, codec, settings{"compression.type": codec})
			records := franzRecords(l)
			for _, r := range records {
				r.Timestamp = longAgo
			}
			producer := newFranz(t, broker.Addr, franzOptions(t, l.Settings)...)
			must(t, producer.ProduceSync(harness.Context(t), records...).FirstErr())
			written = append(written, l)
		}
		return written
	}

	written := writeOld("created")
	records := kcat{}.read(t, broker.Addr, "created")
	checkContents(t, records, written...)
	span{longAgo, longAgo}.checkTimestamps(t, records, "create")

	// The broker rewrites these batches, so the readers also check their new CRC.
	during := timed(func() { written = writeOld("appended") })
	records = readWithAll(t, broker.Addr, "appended")
	checkContents(t, records, written...)
	during.checkTimestamps(t, records, "logappend")
}

const sampleSize = 30

// sample returns a load with null keys, null values, and headers that are
// null, empty, repeated and not ASCII.
func sample(topic, label string, s settings) load {
	// Clients send a batch uncompressed unless that saves space, so every record gets something to save.
	padding := strings.Repeat("klamm ", 100)
	l := load{Topic: topic, Settings: s, Headers: []*string{
		new("label"), &label, new("null"), nil, new("empty"), new(""), new("label"), new("schön"), new("padding"), &padding,
	}}
	for i := range sampleSize {
		m := message{Key: new(fmt.Sprint("key ", i)), Value: new(fmt.Sprint("värde ", i, " from ", label))}
		switch i % 5 {
		case 1:
			m.Key = nil
		case 2:
			m.Value = nil
		}
		l.Messages = append(l.Messages, m)
	}
	return l
}

// readWithAll returns a topic of one partition, which all clients must read alike.
func readWithAll(t *testing.T, addr, topic string) []record {
	t.Helper()
	first := allClients[0].read(t, addr, topic)
	for _, reader := range allClients[1:] {
		checkSame(t, fmt.Sprint(reader, " against ", allClients[0]), reader.read(t, addr, topic), first)
	}
	return first
}

func checkSame(t *testing.T, what string, got, want []record) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("%s:\n got %v\nwant %v", what, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: got %d records, want %d", what, len(got), len(want))
	}
}

// checkContents checks that a partition holds the loads, in order, and nothing else.
func checkContents(t *testing.T, got []record, loads ...load) {
	t.Helper()
	var timeless, want []record
	for _, r := range got {
		timeless = append(timeless, record{Offset: r.Offset, Headers: r.Headers, message: r.message})
	}
	for _, l := range loads {
		for _, m := range l.Messages {
			want = append(want, record{Offset: int64(len(want)), Headers: l.Headers, message: m})
		}
	}
	checkSame(t, loads[0].Topic, timeless, want)
}

type span struct{ start, end time.Time }

func timed(work func()) span {
	start := time.Now()
	work()
	return span{start, time.Now()}
}

func (s span) checkTimestamps(t *testing.T, records []record, timestampType string) {
	t.Helper()
	start, end := s.start.UnixMilli(), s.end.UnixMilli()
	for _, r := range records {
		if r.TimestampType != timestampType || r.Timestamp < start || r.Timestamp > end {
			t.Fatalf("want a %s time from %d to %d in %v", timestampType, start, end, r)
		}
	}
}

// storedCodecs returns the codec of each record in a topic's only segment.
func storedCodecs(t *testing.T, broker *harness.Broker, topic string) []string {
	t.Helper()
	const offsetAndLengthSize, codecMask = 12, 0x07
	data, err := os.ReadFile(files(t, broker, topic+"-0/*.log")[0])
	must(t, err)
	var stored []string
	for len(data) > 0 {
		var batch kmsg.RecordBatch
		must(t, batch.ReadFrom(data))
		stored = append(stored, slices.Repeat([]string{codecs[batch.Attributes&codecMask]}, int(batch.NumRecords))...)
		data = data[offsetAndLengthSize+batch.Length:]
	}
	return stored
}
