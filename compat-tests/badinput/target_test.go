//go:build compat

package badinput

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const (
	mib        = 1 << 20
	maxPeakRSS = 300 * mib

	usualTopic     = "usual"
	roomyTopic     = "roomy" // takes batches of 10 MiB
	bystanderTopic = "honest"
)

// target is a broker with a well-behaved client. The test fails if the broker ever passes maxPeakRSS.
type target struct {
	*harness.Broker
	bystander *kgo.Client
}

func newTarget(t *testing.T) target {
	t.Helper()
	if harness.Kind(os.Getenv("COMPAT_BROKER")) == harness.Kafka {
		t.Skip("the limits and log lines are Klamm's own")
	}
	b := harness.Serve(t, nil)
	createTopic(t, b.Addr, usualTopic, nil)
	createTopic(t, b.Addr, roomyTopic, map[string]string{"max.message.bytes": fmt.Sprint(10 * mib)})
	createTopic(t, b.Addr, bystanderTopic, nil)
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr), kgo.ClientID("bystander"), kgo.ProducerLinger(0),
		kgo.DefaultProduceTopic(bystanderTopic), kgo.ConsumeTopics(bystanderTopic), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		client.Close()
		usage, err := b.Usage()
		if t.Logf("peak RSS: %d MiB", usage.PeakRSS/mib); err != nil || usage.PeakRSS > maxPeakRSS {
			t.Errorf("the broker took %d MiB, and may take %d (%v)", usage.PeakRSS/mib, maxPeakRSS/mib, err)
		}
		if strings.Contains(b.Log(), "bystander") {
			t.Error("the log complains of the well-behaved client")
		}
	})
	return target{b, client}
}

// serveBystander has the well-behaved client ask for metadata, write a record and read it back.
func (b target) serveBystander(ctx context.Context) error {
	if _, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, b.bystander); err != nil {
		return err
	}
	var value []byte // compressible, yet large enough to compete for the broker's memory
	for range 2000 {
		value = fmt.Appendf(value, "%016d", rand.Uint32())
	}
	if err := b.bystander.ProduceSync(ctx, kgo.SliceRecord(value)).FirstErr(); err != nil {
		return err
	}
	fetches := b.bystander.PollFetches(ctx)
	if got := fetches.Records(); len(got) != 1 || string(got[0].Value) != string(value) {
		return fmt.Errorf("read %d records, not just the one written (%w)", len(got), fetches.Err())
	}
	return nil
}

// undisturbed keeps the bystander busy for as long as abuse runs.
func (b target) undisturbed(t *testing.T, abuse func()) {
	t.Helper()
	ctx := harness.Context(t)
	done := make(chan struct{})
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(done)
	wg.Go(func() {
		var slowest time.Duration
		for rounds := 1; ; rounds++ {
			began := time.Now()
			if err := b.serveBystander(ctx); err != nil {
				t.Errorf("the well-behaved client: %v", err)
				return
			}
			slowest = max(slowest, time.Since(began))
			select {
			case <-done:
				t.Logf("the well-behaved client was served %d times, at worst in %v", rounds, slowest.Round(time.Millisecond))
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	abuse()
}

// expectLogged wants exactly one line about each connection, which names the cause.
func (b target) expectLogged(t *testing.T, cause string, conns ...conn) {
	t.Helper()
	var log string
	about := func(c conn) string { return "client=" + c.LocalAddr().String() + " " }
	harness.Eventually(t, func() error {
		log = b.Log()
		for _, c := range conns {
			if !strings.Contains(log, about(c)) {
				return fmt.Errorf("nothing is logged about %v, for %q", c.LocalAddr(), cause)
			}
		}
		return nil
	})
	for _, c := range conns {
		_, rest, _ := strings.Cut(log, about(c))
		line, rest, _ := strings.Cut(rest, "\n")
		if !strings.Contains(line, cause) || strings.Contains(rest, about(c)) {
			t.Errorf("want one line about %v, with %q; the first says: %s", c.LocalAddr(), cause, line)
			return
		}
	}
}

// An attack is a bad input. Its run sends it on one connection, and fails unless the broker refuses it properly.
type attack struct {
	name  string
	run   func(conn) error
	cause string // in the log; empty if the broker has no reason to complain
	crowd int    // how many connections send it at once
}

// withstand runs attacks side by side, each on as many connections as crowd says.
func (b target) withstand(t *testing.T, crowd func(attack) int, attacks ...attack) {
	t.Helper()
	conns := make([][]conn, len(attacks))
	for i, a := range attacks {
		for range crowd(a) {
			conns[i] = append(conns[i], dial(t, b.Addr))
		}
	}
	b.undisturbed(t, func() {
		var wg sync.WaitGroup
		for i, a := range attacks {
			var once sync.Once
			for _, c := range conns[i] {
				wg.Go(func() {
					if err := a.run(c); err != nil {
						once.Do(func() { t.Errorf("%s: %v", a.name, err) })
					}
				})
			}
		}
		wg.Wait()
	})
	for i, a := range attacks {
		if a.cause != "" {
			b.expectLogged(t, a.cause, conns[i]...)
		}
	}
}

// withstandEach tries each attack on a broker of its own: from one connection, then from its crowd.
func withstandEach(t *testing.T, attacks []attack) {
	for _, a := range attacks {
		t.Run(a.name, func(t *testing.T) {
			b := newTarget(t)
			b.withstand(t, func(attack) int { return 1 }, a)
			b.withstand(t, func(a attack) int { return a.crowd }, a)
		})
	}
}
