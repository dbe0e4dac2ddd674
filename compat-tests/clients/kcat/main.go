// Command kcat is the driver for the kcat command, as docs/drivers.md specifies.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"

	"github.com/klamm/klamm/compat-tests/clients/internal/godriver"
)

// kcat neither seeks nor commits when told, and its delivery reports do not say which record they are for. It has no
// way to take a token, and the librdkafka that it comes with may be too old to renew a login.
const (
	features = `produce explicit_partition acks gzip snappy lz4 assign subscribe auto_commit
		range roundrobin cooperative-sticky metadata list_offsets tls client_certificate`
	featuresOfNewProtocol = ` zstd headers timestamps idempotence transactions read_committed static_membership
		PLAIN SCRAM-SHA-256 SCRAM-SHA-512`
)

func main() {
	old := flag.Bool("old", false, "speak as to Kafka 0.9, in message format 0")
	flag.Parse()
	if err := serve(*old); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(old bool) error {
	about, err := exec.Command("kcat", "-V").Output()
	if err != nil {
		return fmt.Errorf("kcat -V: %w", err)
	}
	version := regexp.MustCompile(`Version (\S+)`).FindSubmatch(about)
	if version == nil {
		return fmt.Errorf("kcat -V names no version: %s", about)
	}
	library := godriver.Library{Name: "kcat", Version: string(version[1]), Features: features}
	if old {
		library.Version += " as to Kafka 0.9"
	} else {
		library.Features += featuresOfNewProtocol
	}
	c := newClient(old)
	return errors.Join(library.Serve(os.Stdin, os.Stdout, c.do), c.close())
}
