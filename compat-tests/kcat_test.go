//go:build compat

package compat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestKcatNeedsNoExtraOption(t *testing.T) {
	t.Parallel()
	tourWithKcat(t, harness.Serve(t, nil).Addr)
}

// tourWithKcat does what a newcomer does with an empty broker, which must
// advertise itself as addr.
func tourWithKcat(t *testing.T, addr string) {
	const topic, group = "greetings", "readers"
	produce := func(lines string) {
		command := harness.Kcat("-b", addr, "-P", "-t", topic)
		command.Stdin = strings.NewReader(lines)
		harness.Run(t, command)
	}
	// kcat holds its output back until it exits, but says on standard error where it is.
	awaitOffset := func(consumer *harness.Process, offset int) {
		harness.Eventually(t, func() error {
			return contains(consumer.Output().Stderr, fmt.Sprintf("Reached end of topic %s [0] at offset %d\n", topic, offset))
		})
	}
	expect := func(mode, got, want string) {
		if got != want {
			t.Errorf("kcat %s printed %q, want %q", mode, got, want)
		}
	}

	produce("one\ntwo\n")
	expect("-C", harness.Run(t, harness.Kcat("-b", addr, "-C", "-t", topic, "-e")).Stdout, "one\ntwo\n")

	listing := harness.Run(t, harness.Kcat("-b", addr, "-L")).Stdout
	must(t, contains(listing, " 1 brokers:\n  broker 1 at "+addr+" (controller)\n"))
	must(t, contains(listing, `topic "greetings" with 1 partitions:`+"\n    partition 0, leader 1, replicas: 1, isrs: 1\n"))

	// A new group starts at the end.
	first := harness.Background(t, harness.Kcat("-b", addr, "-G", group, topic))
	awaitOffset(first, 2)
	produce("three\n")
	awaitOffset(first, 3)
	must(t, first.Stop())
	expect("-G", first.Output().Stdout, "three\n")

	// Its next member goes on from the committed offset.
	produce("four\nfive\n")
	second := harness.Background(t, harness.Kcat("-b", addr, "-G", group, topic))
	awaitOffset(second, 5)
	must(t, second.Stop())
	expect("-G", second.Output().Stdout, "four\nfive\n")
}

func contains(text, part string) error {
	if !strings.Contains(text, part) {
		return fmt.Errorf("no %q in:\n%s", part, text)
	}
	return nil
}
