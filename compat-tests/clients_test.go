//go:build compat

package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// client is one client library. It runs on its defaults, except for the
// settings that a call is given, which have the Java client's names.
type client interface {
	fmt.Stringer
	// produce writes the loads in order, each with a new producer.
	produce(t *testing.T, addr string, loads ...load)
	// read returns a whole topic, without a group.
	read(t *testing.T, addr, topic string) []record
	// join starts a member of the group that settings name.
	join(t *testing.T, addr, topic string, settings settings) member
}

var allClients = []client{java{}, kcat{}, franz{}}

type settings = map[string]string

// member is a running consumer in a group.
type member interface {
	// records returns what it has consumed so far.
	records(t *testing.T) []record
	// stop closes the consumer as an application would.
	stop(t *testing.T)
}

// load is what one producer writes.
type load struct {
	Topic    string    `json:"topic"`
	Settings settings  `json:"settings"`
	Headers  []*string `json:"headers"` // names and values in turn, on every record
	Messages []message `json:"messages"`
}

// message is a key and a value; nil stands for null.
type message struct {
	Key   *string `json:"key"`
	Value *string `json:"payload"`
}

// record is a consumed record, in the shape that `kcat -J` prints.
type record struct {
	Partition     int32     `json:"partition"`
	Offset        int64     `json:"offset"`
	TimestampType string    `json:"tstype"` // "create" or "logappend"
	Timestamp     int64     `json:"ts"`
	Headers       []*string `json:"headers"`
	message
}

func (r record) String() string {
	text, _ := json.Marshal(r) // a record always encodes
	return string(text)
}

// parseRecords decodes the whole lines of a client's output.
func parseRecords(t *testing.T, output string) []record {
	t.Helper()
	var records []record
	for line := range strings.Lines(output[:strings.LastIndex(output, "\n")+1]) {
		var r record
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		if len(r.Headers) == 0 { // Java prints an empty list, and kcat none
			r.Headers = nil
		}
		records = append(records, r)
	}
	return records
}

// processMember is a member that prints its records and stops on SIGTERM.
type processMember struct{ process *harness.Process }

func (m processMember) records(t *testing.T) []record {
	t.Helper()
	return parseRecords(t, m.process.Output().Stdout)
}

func (m processMember) stop(t *testing.T) {
	t.Helper()
	must(t, m.process.Stop())
}

// kcat drives librdkafka.
type kcat struct{}

func (kcat) String() string { return "kcat" }

func (kcat) produce(t *testing.T, addr string, loads ...load) {
	t.Helper()
	for _, l := range loads {
		args := append(kcatArgs(addr, l.Settings), "-P", "-t", l.Topic, "-K", "\t", "-Z") // -Z: empty means null
		for i := 0; i < len(l.Headers); i += 2 {
			header := *l.Headers[i]
			if value := l.Headers[i+1]; value != nil {
				header += "=" + *value
			}
			args = append(args, "-H", header)
		}
		var lines bytes.Buffer
		for _, m := range l.Messages {
			fmt.Fprintf(&lines, "%s\t%s\n", toBytes(m.Key), toBytes(m.Value))
		}
		command := harness.Kcat(args...)
		command.Stdin = &lines
		harness.Run(t, command)
	}
}

func (kcat) read(t *testing.T, addr, topic string) []record {
	t.Helper()
	return parseRecords(t, harness.Run(t, harness.Kcat("-b", addr, "-C", "-t", topic, "-e", "-J")).Stdout)
}

func (kcat) join(t *testing.T, addr, topic string, s settings) member {
	t.Helper()
	args := append(kcatArgs(addr, s), "-J", "-u", "-G", s["group.id"], topic) // -u: unbuffered output
	return processMember{harness.Background(t, harness.Kcat(args...))}
}

func kcatArgs(addr string, s settings) []string {
	args := []string{"-b", addr}
	for name, value := range s {
		args = append(args, "-X", name+"="+value)
	}
	return args
}

// java drives Kafka's own client, through clients/java/Client.java.
type java struct{}

func (java) String() string { return "java" }

func (java) produce(t *testing.T, addr string, loads ...load) {
	t.Helper()
	input, err := json.Marshal(loads)
	must(t, err)
	command := harness.Java("Client", "produce", addr)
	command.Stdin = bytes.NewReader(input)
	harness.Run(t, command)
}

func (java) read(t *testing.T, addr, topic string) []record {
	t.Helper()
	return parseRecords(t, harness.Run(t, harness.Java("Client", "read", addr, topic)).Stdout)
}

func (java) join(t *testing.T, addr, topic string, s settings) member {
	t.Helper()
	args := []string{"join", addr, topic}
	for name, value := range s {
		args = append(args, name+"="+value)
	}
	return processMember{harness.Background(t, harness.Java("Client", args...))}
}
