//go:build compat

package insight

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func matches(text, pattern string) error {
	if !regexp.MustCompile(pattern).MatchString(text) {
		return fmt.Errorf("nothing matches %s in:\n%s", pattern, text)
	}
	return nil
}

// dev is a running klamm dev.
type dev struct {
	*harness.Process
	t         *testing.T
	addr, url string
}

func startDev(t *testing.T, args string, env ...string) dev {
	command := harness.KlammCommand(t, strings.Fields("dev --port 0 --http 127.0.0.1:0 "+args)...)
	command.Env = env
	d := dev{t: t, Process: harness.Background(t, command)}
	addrs, err := d.AwaitLine(harness.Context(t), harness.ReadyPrefix)
	must(t, err)
	d.awaitLog(`http=\S+\n`)
	d.addr, _, _ = strings.Cut(addrs, ",")
	d.url = "http://" + regexp.MustCompile(`http=(\S+)`).FindStringSubmatch(d.Output().Stderr)[1]
	return d
}

func (d dev) awaitLog(pattern string) {
	d.t.Helper()
	harness.Eventually(d.t, func() error { return matches(d.Output().Stderr, pattern) })
}

func (d dev) kcat(args string) harness.Command {
	return harness.Kcat(append([]string{"-b", d.addr}, strings.Fields(args)...)...)
}

func (d dev) produce(args, lines string) {
	d.t.Helper()
	command := d.kcat("-P " + args)
	command.Stdin = strings.NewReader(lines)
	harness.Run(d.t, command)
}

func (d dev) franz(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(d.addr))...)
	must(d.t, err)
	d.t.Cleanup(client.Close)
	return client
}
