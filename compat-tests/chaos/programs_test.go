//go:build compat

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/compat-tests/internal/history"
)

// javaPrefix begins the values of the Java producer, which takes only a number.
const javaPrefix = "1"

// programs are the clients in other processes: a Java producer, a Java job that copies a topic exactly once, and kcat
// reading committed records. They tell their part of the history by what they print.
type programs struct {
	writer, reader *harness.Process
	stopJob        func()
}

func startPrograms(t *testing.T, c *cluster) *programs {
	bootstrap, config := strings.Join(c.entrances, ","), filepath.Join(t.TempDir(), "producer.properties")
	must(t, os.WriteFile(config, []byte("retries=2147483647\nenable.idempotence=true\nrequest.timeout.ms=2000\n"), 0o644))
	p := &programs{
		writer: harness.Background(t, harness.Tool("VerifiableProducer", "--bootstrap-server", bootstrap, "--topic", plain,
			"--command-config", config, "--acks", "-1", "--throughput", "50", "--value-prefix", javaPrefix, "--repeating-keys", "30")),
		reader: harness.Background(t, harness.Kcat("-b", bootstrap, "-E", "-q", "-J", "-u", "-C", "-t", transactions, "-o", "beginning",
			"-X", "check.crcs=true", "-X", "reconnect.backoff.max.ms=500")),
	}

	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for harness.Pause(ctx, 100*time.Millisecond) { // it ends at a fatal error, and is started again as a service is
			if _, err := harness.Java("Job", bootstrap, transactions, copied, "job", "job").Run(ctx); ctx.Err() == nil {
				c.note(history.Fault, "the job has ended: %.2000v", err)
			}
		}
	}()
	p.stopJob = func() { cancel(); <-ended }
	t.Cleanup(p.stopJob)
	return p
}

func (p *programs) stopWriter(t *testing.T) {
	if !p.writer.Running() {
		t.Fatal("the Java producer has given up")
	}
	_ = p.writer.Stop() // its status is the signal's
}

func (p *programs) awaitReader(t *testing.T, last map[int32]int64) {
	harness.Eventually(t, func() error {
		reached := map[int32]int64{}
		for _, line := range printed(p.reader) {
			reached[line.Partition] = line.Offset
		}
		if !maps.Equal(reached, last) {
			return fmt.Errorf("kcat is at %v of %v", reached, last)
		}
		return nil
	})
	p.reader.Kill()
}

type line struct {
	Name, Value, Message, Payload string
	Partition                     int32
	Offset                        int64
}

func printed(p *harness.Process) (lines []line) {
	for decoder := json.NewDecoder(strings.NewReader(p.Output().Stdout)); ; {
		var l line
		if decoder.Decode(&l) != nil { // the last may be half written
			return lines
		}
		lines = append(lines, l)
	}
}

// around adds the programs' events, whose times are not known: what was sent comes first, and what was seen last.
func (p *programs) around(events []history.Event) []history.Event {
	var before, after []history.Event
	for _, l := range printed(p.writer) {
		switch {
		case l.Name == "producer_send_success":
			after = append(after, history.Event{Kind: history.Ack, Topic: plain, ID: l.Value, Partition: l.Partition, Offset: l.Offset})
		case l.Name == "producer_send_error" && !strings.Contains(l.Message, "closed"): // it may send one after its own close
			after = append(after, history.Event{Kind: history.Problem, Note: "the Java producer got: " + l.Message})
		default:
			continue
		}
		before = append(before, history.Event{Kind: history.Send, Client: "java", Topic: plain, ID: fmt.Sprint(javaPrefix, ".", len(before))})
	}
	after = append(after, history.Event{Kind: history.Subscribe, Group: "kcat", Topic: transactions})
	for _, l := range printed(p.reader) {
		after = append(after, history.Event{
			Kind: history.Poll, Client: "kcat", Group: "kcat", Topic: transactions, ID: l.Payload, Partition: l.Partition, Offset: l.Offset,
		})
	}
	return slices.Concat(before, events, after)
}
