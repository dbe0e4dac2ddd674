//go:build compat

package compat

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// With COMPAT_BROKER=kafka this shows that the commands need no Klamm.
func TestTerminalCommandsAgreeWithKcat(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, nil)
	klamm := func(line string) harness.Command {
		command := harness.KlammCommand(t, append(strings.Fields(line), "-b", broker.Addr)...)
		command.Stdin = strings.NewReader("a:1\nd:2\na:3\n")
		return command
	}
	// Kafka answers a change before every part of it has heard.
	shows := func(line, pattern string) {
		t.Helper()
		harness.Eventually(t, func() error {
			output, err := klamm(line).Run(harness.Context(t))
			if err == nil && !regexp.MustCompile(pattern).MatchString(output.Stdout) {
				return fmt.Errorf("%s printed %q, want %s", line, output.Stdout, pattern)
			}
			return err
		})
	}

	harness.Run(t, klamm("topic create orders --partitions 3 --config retention.ms=3600000"))
	shows("topic describe orders", `(?s)retention.ms +3600000\n.*\n2 +1 +1 +1 +0 +0\n`)
	harness.Run(t, klamm("produce orders --key-separator : --header from=shell"))
	keyed := harness.Kcat("-b", broker.Addr, "-P", "-t", "orders", "-K:", "-X", "partitioner=murmur2")
	keyed.Stdin = strings.NewReader("a:4\n")
	harness.Run(t, keyed)
	if got := harness.Run(t, harness.Kcat("-b", broker.Addr, "-C", "-t", "orders", "-p", "1", "-e", "-f", "%k=%s %h;")).Stdout; got != "a=1 from=shell;a=3 from=shell;a=4 ;" {
		t.Errorf("kcat reads %q", got)
	}

	shows("consume orders --group billing --to-end", `\A(\d\n){4}\z`)
	harness.Run(t, klamm("group reset billing --to start"))
	shows("group describe billing", `lag +4\n`)
	harness.Run(t, klamm("group delete billing"))
	shows("group list --json", `\A\[\]`)
	harness.Run(t, klamm("topic alter orders --partitions 4"))
	shows("topic list", `orders +4 +1\n`)
	harness.Run(t, klamm("topic delete orders"))
	shows("topic list --json", `\A\[\]`)
	shows("cluster describe", "1 +"+broker.Addr)
}
