// Command kcat is the driver for the kcat command, as docs/drivers.md specifies.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/klamm/klamm/internal/compat/protocol"
)

// kcat neither seeks nor commits when told, and its delivery reports do not say which record they are for. It has no
// way to take a token, and the librdkafka that it comes with may be too old to renew a login.
const (
	features = `produce explicit_partition acks gzip snappy lz4 assign subscribe auto_commit
		range roundrobin cooperative-sticky metadata list_offsets tls client_certificate`
	featuresOfNewProtocol = ` zstd headers timestamps idempotence transactions read_committed static_membership
		PLAIN SCRAM-SHA-256 SCRAM-SHA-512`
)

// unsupported is the reason why kcat cannot do a command.
type unsupported string

func (u unsupported) Error() string { return string(u) }

func main() {
	old := flag.Bool("old", false, "speak as to Kafka 0.9, in message format 0")
	flag.Parse()
	if err := serve(*old); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(old bool) error {
	hello, err := greeting(old)
	if err != nil {
		return err
	}
	requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	if err := replies.Encode(hello); err != nil {
		return err
	}
	c := newClient(old)
	for {
		var request protocol.Request
		if err := requests.Decode(&request); errors.Is(err, io.EOF) {
			return c.close()
		} else if err != nil {
			return err
		}
		reply, err := c.do(request)
		reply.ID = request.ID
		if why, ok := errors.AsType[unsupported](err); ok {
			reply.Unsupported = string(why)
		} else if err != nil {
			reply.Error = err.Error()
		}
		if err := replies.Encode(reply); err != nil {
			return err
		}
	}
}

func greeting(old bool) (protocol.Hello, error) {
	about, err := exec.Command("kcat", "-V").Output()
	if err != nil {
		return protocol.Hello{}, fmt.Errorf("kcat -V: %w", err)
	}
	version := regexp.MustCompile(`Version (\S+)`).FindSubmatch(about)
	if version == nil {
		return protocol.Hello{}, fmt.Errorf("kcat -V names no version: %s", about)
	}
	hello := protocol.Hello{Protocol: protocol.Version, Name: "kcat", Version: string(version[1])}
	names := features
	if old {
		hello.Version += " as to Kafka 0.9"
	} else {
		names += featuresOfNewProtocol
	}
	for name := range strings.FieldsSeq(names) {
		hello.Features = append(hello.Features, protocol.Feature(name))
	}
	return hello, nil
}
