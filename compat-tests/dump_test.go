//go:build compat

package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestKafkasDumpToolReadsTheFiles(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, nil)
	createTopic(t, broker.Addr, "dumped", 1, settings{"segment.bytes": smallestSegment})
	// Enough for a roll, and for several entries in the indexes of both segments.
	var loads []load
	for _, codec := range slices.Concat(codecs, slices.Repeat([]string{"none"}, 70)) {
		loads = append(loads, sample("dumped", codec, settings{"compression.type": codec}))
	}
	franz{}.produce(t, broker.Addr, loads...)
	recordCount := len(loads) * sampleSize
	consumer := franz{}.join(t, broker.Addr, "dumped", settings{"group.id": "dumpers", "client.id": "reader"})
	awaitCommitted(t, broker.Addr, "dumpers", "dumped")
	consumer.stop(t)
	must(t, broker.Stop())

	t.Run("segments, indexes and snapshots", func(t *testing.T) {
		var paths []string
		for _, kind := range fileKinds {
			paths = append(paths, files(t, broker, "dumped-0/*"+kind.suffix)...)
		}
		d := dump(t, paths, "--deep-iteration")
		d.checkNoComplaint(t)
		if segments := len(files(t, broker, "dumped-0/*.log")); segments != 2 {
			t.Errorf("the load made %d segments, want 2", segments)
		}
		if got := d.count(`^\| offset: \d+ CreateTime: .* headerKeys: \[label,null,empty,label,padding\]$`); got != recordCount {
			t.Errorf("the dump shows %d records, want %d", got, recordCount)
		}
		for _, line := range []string{`^offset: \d+ position: [1-9]\d*$`, `^timestamp: \d{13} offset: \d+$`} {
			if got := d.count(line); got < 10 {
				t.Errorf("only %d index entries match %s", got, line)
			}
		}
		lastProducer := fmt.Sprintf(`^producerId: \d+ producerEpoch: 0 .* lastSequence: %d lastOffset: %d `, sampleSize-1, recordCount-1)
		d.checkShows(t, lastProducer)
	})

	t.Run("the offsets topic", func(t *testing.T) {
		d := dump(t, files(t, broker, "__consumer_offsets-*/*.log"), "--offsets-decoder")
		d.checkNoComplaint(t)
		d.checkShows(t, fmt.Sprintf(`"group":"dumpers","topic":"dumped","partition":0}.*"offset":%d,`, recordCount))
		d.checkShows(t, `"group":"dumpers"}.*"protocolType":"consumer".*"protocol":"cooperative-sticky".*"clientId":"reader".*"partitions":\[0\]`)
		d.checkShows(t, `"group":"dumpers"}.*"members":\[\]`)
	})

	// The tool exits with 0 whatever it finds, so the checks above rest on knowing how it complains.
	t.Run("damage is noticed", func(t *testing.T) {
		var damaged []string
		for _, kind := range fileKinds {
			folder := filepath.Join(t.TempDir(), "dumped-0")
			must(t, os.CopyFS(folder, os.DirFS(filepath.Join(broker.DataDir, "dumped-0"))))
			path := filepath.Join(folder, filepath.Base(files(t, broker, "dumped-0/*"+kind.suffix)[0]))
			data, err := os.ReadFile(path)
			must(t, err)
			data[kind.fragileByte] ^= 1
			must(t, os.WriteFile(path, data, 0o644))
			damaged = append(damaged, path)
		}
		complaints := strings.Join(dump(t, damaged).complaints(), "\n")
		for _, kind := range fileKinds {
			must(t, contains(complaints, kind.complaint))
		}
	})
}

var fileKinds = []struct {
	suffix      string
	fragileByte int
	complaint   string // when that byte is damaged
}{
	{".log", 70, "isvalid: false"},       // in the first batch's records
	{".index", 3, "Index offset: "},      // in the first entry's offset
	{".timeindex", 7, "Index timestamp"}, // in the first entry's timestamp
	{".snapshot", 20, "Snapshot is corrupt"},
}

// dumped is the output of Kafka's DumpLogSegments.
type dumped harness.Output

func dump(t *testing.T, paths []string, options ...string) dumped {
	t.Helper()
	args := append([]string{"--files", strings.Join(paths, ",")}, options...)
	return dumped(harness.Run(t, harness.Tool("DumpLogSegments", args...)))
}

var (
	complaint = regexp.MustCompile(`(?im)^.*(isvalid: false|invalid bytes|error|exception|unknown|is empty).*$`)
	// The tool says this of every segment but the first, Kafka's own too. A real gap adds a line, which remains.
	falseAlarm = regexp.MustCompile(`Non-consecutive offsets in .*\n  -1 is followed by \d+\n`)
)

// complaints returns all that went to standard error, and what looks wrong in the rest.
func (d dumped) complaints() []string {
	stderr := falseAlarm.ReplaceAllString(d.Stderr, "")
	return append(slices.Collect(strings.Lines(stderr)), complaint.FindAllString(d.Stdout, -1)...)
}

func (d dumped) checkNoComplaint(t *testing.T) {
	t.Helper()
	if complaints := d.complaints(); len(complaints) > 0 {
		t.Errorf("DumpLogSegments complains:\n%s", strings.Join(complaints, "\n"))
	}
}

func (d dumped) count(line string) int {
	return len(regexp.MustCompile("(?m)"+line).FindAllString(d.Stdout, -1))
}

func (d dumped) checkShows(t *testing.T, line string) {
	t.Helper()
	if d.count(line) == 0 {
		t.Errorf("no line matches %s in the dump, which ends:\n%s", line, d.Stdout[max(0, len(d.Stdout)-3000):])
	}
}
