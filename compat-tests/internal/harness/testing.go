//go:build compat

package harness

import (
	"cmp"
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/internal/proctest"
)

// Patience is how long a test waits for something that takes moments on an idle machine.
const Patience = 2 * time.Minute

// Serve starts a broker for the length of a test. The test fails if the broker
// dies or does not stop cleanly, and a failed test shows the broker's log.
//
// With COMPAT_BROKER=kafka in the environment it starts the real Kafka instead
// of Klamm, which shows whether the test itself is right.
func Serve(t testing.TB, settings map[string]string) *Broker {
	t.Helper()
	return ServeKind(t, Kind(os.Getenv("COMPAT_BROKER")), settings)
}

// ServeKind is like [Serve] for the given broker, whatever the environment says.
func ServeKind(t testing.TB, kind Kind, settings map[string]string) *Broker {
	t.Helper()
	b, err := Start(Options{Kind: kind, Settings: settings})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Stop(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("the end of %s's log:\n%s", b.Kind, proctest.Tail(b.Log()))
		}
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

// ServeCluster is like [Serve] for a cluster. Unless the options name a kind, COMPAT_BROKER does.
// The brokers are killed in the end, and the test fails if one had died by itself.
func ServeCluster(t testing.TB, options ClusterOptions) *Cluster {
	t.Helper()
	options.Kind = cmp.Or(options.Kind, Kind(os.Getenv("COMPAT_BROKER")))
	c, err := StartCluster(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, b := range c.Brokers {
			if !b.down && !b.Running() {
				t.Errorf("broker %d has ended by itself", b.ID)
			}
		}
		for _, b := range c.Brokers {
			if t.Failed() {
				t.Logf("the end of broker %d's log:\n%s", b.ID, proctest.Tail(b.Log()))
			}
		}
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// Client returns a franz-go client of the cluster, which is closed with the test.
func (c *Cluster) Client(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(slices.Concat(c.Brokers[0].login, options), kgo.SeedBrokers(c.Addrs()...))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// KlammCommand returns the command that runs the built binary.
func KlammCommand(t testing.TB, args ...string) Command {
	t.Helper()
	binary, err := Binary()
	if err != nil {
		t.Fatal(err)
	}
	return Command{Name: binary, Args: args}
}

// Context returns a context that ends with the test, or after Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Run runs a command to its end, and stops the test if it fails.
func Run(t testing.TB, c Command) Output {
	t.Helper()
	output, err := c.Run(Context(t))
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// Background starts a command, and kills it at the end of the test. A failed
// test shows its standard error.
func Background(t testing.TB, c Command) *Process {
	t.Helper()
	p, err := c.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("%s:\n%s", p, proctest.Tail(p.Output().Stderr))
		}
	})
	return p
}

// Eventually waits until check returns nil. After Patience it stops the test
// with check's last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	if err := Poll(Context(t), check); err != nil {
		t.Fatalf("after %v: %v", Patience, err)
	}
}
