// Package klammtest gives a Go test a real Kafka broker, or a cluster, in the test's own process.
//
//	func TestOrders(t *testing.T) {
//		t.Parallel()
//		kafka := klammtest.New(t, klammtest.Topic("orders", 3))
//		client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addrs()...))
//		...
//	}
//
// Each has its own free ports and its own folder, and is gone when the test ends.
package klammtest

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/extras"
	"github.com/klamm/klamm/internal/faults"
)

// patience bounds a start, which takes milliseconds unless a setting names a ZooKeeper that is not there.
const patience = time.Minute

// Option changes what New starts.
type Option struct{ apply func(*klamm.Config) }

// Brokers runs a cluster of that many, with ids from 1.
func Brokers(count int) Option { return Option{func(c *klamm.Config) { c.Brokers = count }} }

// Topic creates a topic, with a replica on each broker up to three.
func Topic(name string, partitions int) Option {
	return Option{func(c *klamm.Config) { c.Topics = append(c.Topics, klamm.Topic{Name: name, Partitions: partitions}) }}
}

// Setting gives every broker a setting, as in server.properties.
func Setting(name, value string) Option {
	return Option{func(c *klamm.Config) { c.Settings[name] = value }}
}

// HTTP opens the console, the metrics and the API for faults on a free port, which URL returns.
func HTTP() Option { return Option{func(c *klamm.Config) { c.HTTP = "127.0.0.1:0" }} }

// Logger replaces the test's log, which gets the brokers' warnings.
func Logger(logger *slog.Logger) Option { return Option{func(c *klamm.Config) { c.Logger = logger }} }

// Cluster is the brokers of one test. Its methods fail that test if they cannot do their job.
type Cluster struct {
	t       testing.TB
	running *klamm.Cluster
	faults  faults.Set
}

// New returns once the brokers serve requests. Unlike Kafka's, their internal topics have few partitions.
func New(t testing.TB, options ...Option) *Cluster {
	t.Helper()
	config := klamm.Config{
		Brokers: 1, DataDir: t.TempDir(),
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
		Settings: map[string]string{
			"listeners": "PLAINTEXT://127.0.0.1:0", "offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3",
		},
	}
	for _, option := range options {
		option.apply(&config)
	}
	for i := range config.Topics {
		config.Topics[i].Replicas = min(config.Brokers, 3)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	c := &Cluster{t: t}
	running, err := klamm.Start(extras.With(ctx, extras.Extras{Faults: &c.faults}), config)
	c.check(err)
	c.running = running
	t.Cleanup(func() {
		if err := running.Close(); err != nil {
			t.Errorf("klammtest: %v", err)
		}
	})
	return c
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("klammtest: %v", err)
	}
}

// Addrs returns HOST:PORT of each broker, in the order of their ids. They stay the same through restarts.
func (c *Cluster) Addrs() []string { return c.running.Addrs() }

// Bootstrap returns them as bootstrap.servers takes them.
func (c *Cluster) Bootstrap() string { return strings.Join(c.Addrs(), ",") }

// URL returns http://HOST:PORT of the console and the API. It needs the option HTTP.
func (c *Cluster) URL() string {
	c.t.Helper()
	if c.running.HTTPAddr() == "" {
		c.t.Fatal("klammtest: URL needs the option HTTP")
	}
	return "http://" + c.running.HTTPAddr()
}

// Stop stops a broker as SIGTERM would: it hands its partitions over first.
func (c *Cluster) Stop(id int) {
	c.t.Helper()
	c.check(c.running.Stop(id))
}

// Crash stops a broker as kill -9 would.
func (c *Cluster) Crash(id int) {
	c.t.Helper()
	c.check(c.running.Crash(id))
}

// Restart starts a broker again, on its port and with its data. One that is running is stopped first.
func (c *Cluster) Restart(id int) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	c.check(c.running.Restart(ctx, id))
}
