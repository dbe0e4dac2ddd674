//go:build compat

package traffic

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// javaWriter is Kafka's VerifiableProducer, which prints the outcome of each record.
type javaWriter struct{ process *harness.Process }

func writeWithJava(t testing.TB, c *harness.Cluster, topic string, id int) writer {
	t.Helper()
	// The tool switches retries off, so the client's own defaults are put back.
	config := filepath.Join(t.TempDir(), "producer.properties")
	if err := os.WriteFile(config, []byte("retries=2147483647\nenable.idempotence=true\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	return javaWriter{harness.Background(t, harness.Tool("VerifiableProducer",
		"--bootstrap-server", c.Bootstrap(), "--topic", topic, "--command-config", config, "--acks", "-1",
		"--throughput", fmt.Sprint(perSecond), "--value-prefix", fmt.Sprint(id), "--repeating-keys", fmt.Sprint(keys)))}
}

func (w javaWriter) finish(t testing.TB) map[string]*Position {
	t.Helper()
	err := w.process.Stop()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 128+int(syscall.SIGTERM) {
		t.Fatalf("Java's producer did not run until it was stopped: %v", err)
	}
	acknowledged := map[string]*Position{}
	for line := range strings.Lines(w.process.Output().Stdout) {
		var event struct {
			Name, Value, Message string
			Position
		}
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		// The tool may send one last record after it has closed its own producer.
		if event.Name == "producer_send_error" && !strings.Contains(event.Message, "closed") {
			t.Fatalf("Java's producer: %s", line)
		} else if event.Name == "producer_send_success" {
			acknowledged[event.Value] = &event.Position
		}
	}
	return acknowledged
}

// kcatWriter tells only at its end, by its status, that every line was acknowledged.
type kcatWriter struct {
	id      int
	process *harness.Process
	input   *os.File
	stop    func() int
}

// stayUp keeps kcat from quitting when librdkafka mentions that it has no connection left, which is no failure.
const stayUp = "-E"

func writeWithKcat(t testing.TB, c *harness.Cluster, topic string, id int) writer {
	t.Helper()
	lines, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer lines.Close()
	t.Cleanup(func() { _ = input.Close() })
	command := harness.Kcat("-b", c.Bootstrap(), stayUp, "-P", "-t", topic, "-K", ":", "-X", "enable.idempotence=true")
	command.Stdin = lines
	return kcatWriter{id, harness.Background(t, command), input, pace(t, func(sequence int) {
		_, _ = fmt.Fprintf(input, "%d:%s\n", sequence%keys, value(id, sequence)) // fails if kcat has ended, which finish reports
	})}
}

func (w kcatWriter) finish(t testing.TB) map[string]*Position {
	t.Helper()
	acknowledged := map[string]*Position{}
	for sequence := range w.stop() {
		acknowledged[value(w.id, sequence)] = nil
	}
	if err := errors.Join(w.input.Close(), w.process.Wait(harness.Context(t))); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(w.process.Output().Stderr, "Delivery failed") {
		t.Fatal("kcat could not deliver every record")
	}
	return acknowledged
}

// programReader is a consumer that prints its records, ends at the first error that it is shown, and stops on SIGTERM.
type programReader struct {
	process *harness.Process
	parsed  int // bytes of its output
	read    []Record
}

func readWithJava(t testing.TB, c *harness.Cluster, topic, group string) reader {
	t.Helper()
	command := harness.Java("Client", "join", c.Bootstrap(), topic, "group.id="+group, "auto.offset.reset=earliest")
	return &programReader{process: harness.Background(t, command)}
}

func readWithKcat(t testing.TB, c *harness.Cluster, topic, group string) reader {
	t.Helper()
	command := harness.Kcat("-b", c.Bootstrap(), stayUp, "-q", "-J", "-u", "-X", "auto.offset.reset=earliest", "-G", group, topic)
	return &programReader{process: harness.Background(t, command)}
}

func (r *programReader) records(t testing.TB) []Record {
	t.Helper()
	if !r.process.Running() {
		t.Fatal(r.process.Failure(errors.New("has given up")))
	}
	output := r.process.Output().Stdout
	for line := range strings.Lines(output[r.parsed : strings.LastIndexByte(output, '\n')+1]) {
		var record Record
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		r.read, r.parsed = append(r.read, record), r.parsed+len(line)
	}
	return r.read
}

func (r *programReader) finish(t testing.TB) []error {
	t.Helper()
	if err := r.process.Stop(); err != nil {
		t.Error(err)
	}
	return nil
}
