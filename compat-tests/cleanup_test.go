//go:build compat

package compat

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// promptCleanup has retention and compaction look for work all the time.
var promptCleanup = settings{"log.retention.check.interval.ms": "50", "log.cleaner.backoff.ms": "50", "log.initial.task.delay.ms": "0"}

func TestRetentionByTimeEmptiesAQuietTopic(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, promptCleanup)
	addr := broker.Addr
	createTopic(t, addr, "brief", 1, settings{"retention.ms": "200"})
	createTopic(t, addr, "lasting", 1, nil)
	kept := sample("lasting", "kept", settings{})
	kcat{}.produce(t, addr, kept, sample("brief", "expiring", settings{}))

	awaitStart(t, addr, "brief", sampleSize)
	checkSame(t, "the expired topic", kcat{}.read(t, addr, "brief"), nil)
	checkContents(t, kcat{}.read(t, addr, "lasting"), kept)

	// With no record left, only the folder can tell where the offsets go on.
	must(t, broker.Restart())
	alterTopic(t, addr, "brief", "retention.ms", new("-1"))
	franz{}.produce(t, addr, sample("brief", "later", settings{}))
	if records := (franz{}).read(t, addr, "brief"); len(records) != sampleSize || records[0].Offset != sampleSize {
		t.Errorf("read %d records from %d, want %d from there", len(records), records[0].Offset, sampleSize)
	}
}

func TestRetentionBySizeDropsWholeSegments(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, promptCleanup)
	addr := broker.Addr
	// Three records fill a segment, so fourteen make five. The last two segments are too little to keep, the last three enough.
	const records, recordBytes, firstKept = 14, 300_000, 6
	createTopic(t, addr, "bounded", 1, settings{"segment.bytes": smallestSegment, "retention.bytes": fmt.Sprint(13 * recordBytes / 2)})
	var want []record
	for i := range int64(records) {
		m := message{Key: new(fmt.Sprint(i)), Value: new(strings.Repeat("x", recordBytes))}
		franz{}.produce(t, addr, load{Topic: "bounded", Settings: settings{"compression.type": "none"}, Messages: []message{m}})
		want = append(want, record{Offset: i, message: m})
	}

	awaitStart(t, addr, "bounded", firstKept)
	harness.Eventually(t, func() error {
		if bases := segmentBases(t, broker, "bounded"); !slices.Equal(bases, []int64{6, 9, 12}) {
			return fmt.Errorf("the segments begin at %v", bases)
		}
		return nil
	})
	for _, reader := range []client{kcat{}, franz{}} {
		checkSame(t, reader.String(), offsetsAndMessages(reader.read(t, addr, "bounded")), want[firstKept:])
	}
}

func TestCompactionKeepsEachKeysLastValueAndDropsTombstones(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, promptCleanup)
	addr := broker.Addr
	createTopic(t, addr, "table", 1, settings{"cleanup.policy": "compact", "max.compaction.lag.ms": "100", "delete.retention.ms": "100"})
	var written []record
	last := map[string]int64{}
	// Round r writes the keys from 2r on, and deletes one of them, so that every batch loses some records and keeps one.
	for round, codec := range codecs {
		l := load{Topic: "table", Settings: settings{"compression.type": codec}}
		for key := 2 * round; key < 2*len(codecs); key++ {
			m := message{Key: new(fmt.Sprint("key ", key)), Value: new(strings.Repeat(codec, 100))}
			if key == 2*round {
				m.Value = nil
			}
			l.Messages, last[*m.Key] = append(l.Messages, m), int64(len(written))
			written = append(written, record{Offset: int64(len(written)), message: m})
		}
		[]client{kcat{}, franz{}}[round%2].produce(t, addr, l)
	}
	end := int64(len(written))
	want := slices.DeleteFunc(written, func(r record) bool { return r.Value == nil || last[*r.Key] != r.Offset })

	harness.Eventually(t, func() error {
		// Kafka rolls a segment, and so gets to its records, only for an append.
		more := message{Key: new(fmt.Sprint("later ", end)), Value: new("")}
		franz{}.produce(t, addr, load{Topic: "table", Messages: []message{more}})
		want, end = append(want, record{Offset: end, message: more}), end+1
		if got := offsetsAndMessages(franz{}.read(t, addr, "table")); !reflect.DeepEqual(got, want) {
			return fmt.Errorf("the topic holds %v, want %v", got, want)
		}
		return nil
	})
	must(t, broker.Restart())
	checkSame(t, "after a restart", offsetsAndMessages(readWithAll(t, addr, "table")), want)
}

func offsetsAndMessages(records []record) (plain []record) {
	for _, r := range records {
		plain = append(plain, record{Offset: r.Offset, message: r.message})
	}
	return plain
}

// awaitStart waits until partition 0 of a topic starts at the offset.
func awaitStart(t *testing.T, addr, topic string, want int64) {
	t.Helper()
	admin := newAdmin(t, addr)
	defer admin.Close()
	harness.Eventually(t, func() error {
		starts, err := admin.ListStartOffsets(harness.Context(t), topic)
		if start := starts[topic][0]; err == nil && start.Offset != want {
			return fmt.Errorf("%s starts at %d, want %d (%w)", topic, start.Offset, want, start.Err)
		}
		return err
	})
}

func segmentBases(t *testing.T, broker *harness.Broker, topic string) (bases []int64) {
	t.Helper()
	for _, path := range files(t, broker, topic+"-0/*.log") {
		base, err := strconv.ParseInt(strings.TrimSuffix(filepath.Base(path), ".log"), 10, 64)
		must(t, err)
		bases = append(bases, base)
	}
	return bases
}
