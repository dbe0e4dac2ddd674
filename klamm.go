// Package klamm runs a Kafka broker, or a cluster of them, inside a Go program.
//
// This is the only place where the broker's parts are wired together. Programs should use only this package and
// klammtest; the others are the broker's layers.
package klamm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"sync"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/extras"
	"github.com/klamm/klamm/internal/hints"
	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/timeline"
)

// maxBrokers bounds Config.Brokers.
const maxBrokers = 100

// Config says how to run a broker. The zero value gives what "klamm serve" does.
type Config struct {
	// DataDir is the folder for topics and metadata. It stands for the setting log.dirs.
	DataDir string
	// Listen is HOST:PORT, where port 0 picks a free one. It stands for the setting listeners.
	Listen string
	// HTTP is HOST:PORT for the console, /metrics, /healthz and /readyz. If it is empty, no HTTP port is opened.
	HTTP string
	// Settings have Kafka's names, as in server.properties.
	Settings map[string]string
	// Logger gets the broker's log. If it is nil, nothing is logged.
	Logger *slog.Logger

	// Brokers, if above 0, runs that many as one cluster, which needs no ZooKeeper. They have ids from 1,
	// consecutive ports, and the folders broker.1, broker.2 and so on in DataDir.
	Brokers int
	// BrokerSettings are added to Settings for the broker with that id, such as its broker.rack.
	BrokerSettings map[int]map[string]string
	// Topics are created before Start returns, unless they exist. One that asks for more replicas than there are
	// brokers gets fewer; but on ZooKeeper it is created later, when enough have joined.
	Topics []Topic
}

// Topic is a topic to start with. A count of 0 takes the broker's default.
type Topic struct {
	Name                 string
	Partitions, Replicas int
	Settings             map[string]string
}

// Cluster is running brokers. A single broker is a cluster of one.
type Cluster struct {
	nodes  []*node
	topics []Topic
	store  sharedStore
	failed chan error
	close  func() error

	changing sync.RWMutex // a reset excludes stops and starts
	closed   bool

	extras   extras.Extras
	brokers  local.Registry
	hints    *hints.Hints
	timeline *timeline.Timeline
	http     httpPort
}

// Start returns once every broker can serve requests. The context bounds the start only.
func Start(ctx context.Context, c Config) (*Cluster, error) {
	if c.Brokers < 0 || c.Brokers > maxBrokers {
		return nil, fmt.Errorf("one process runs from 1 to %d brokers, not %d", maxBrokers, c.Brokers)
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	cluster := &Cluster{failed: make(chan error, 1), topics: c.Topics, extras: extras.Of(ctx)}
	cluster.close = sync.OnceValue(cluster.stop)
	for i := range max(c.Brokers, 1) {
		n, err := cluster.newNode(c, i)
		if err != nil {
			return nil, err
		}
		cluster.nodes = append(cluster.nodes, n)
	}

	cluster.hints = hints.New(&cluster.brokers, config.HintDelay.Of(cluster.nodes[0].settings), c.Logger)
	cluster.timeline = timeline.New(cluster.extras.Faults != nil)
	var err error
	if cluster.http, err = cluster.openHTTP(c.HTTP, c.Logger); err != nil {
		return nil, err
	}
	cluster.changing.Lock() // the console is open already
	err = cluster.start(ctx)
	cluster.changing.Unlock()
	if err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	if ignored := config.IgnoredAmong(config.Broker, c.Settings); len(ignored) > 0 {
		c.Logger.Warn("ignoring settings that have no effect in Klamm", "settings", ignored)
	}
	cluster.http.setReady(true)
	return cluster, nil
}

func (c *Cluster) newNode(cfg Config, index int) (*node, error) {
	settings := map[string]string{}
	maps.Copy(settings, cfg.Settings)
	if cfg.DataDir != "" {
		settings[config.DataDir.Name] = cfg.DataDir
	}
	if cfg.Listen != "" {
		settings["listeners"] = "PLAINTEXT://" + cfg.Listen
	}
	values, err := config.Startup(settings)
	if err != nil {
		return nil, err
	}
	n := &node{cluster: c, id: int(config.NodeID.Of(values)), logger: cfg.Logger, portShift: index}
	if cfg.Brokers > 0 {
		n.id, c.store.folder = index+1, config.DataDir.Of(values)
		n.logger = cfg.Logger.With("broker", n.id)
		settings[config.NodeID.Name] = fmt.Sprint(n.id)
		settings[config.DataDir.Name] = filepath.Join(c.store.folder, fmt.Sprint("broker.", n.id))
	}
	maps.Copy(settings, cfg.BrokerSettings[n.id])
	n.settings, err = config.Startup(settings)
	return n, err
}

func (c *Cluster) start(ctx context.Context) error {
	for _, n := range c.nodes {
		if err := n.start(ctx); err != nil {
			return err
		}
	}
	last := c.nodes[len(c.nodes)-1].running()
	if last == nil {
		select {
		case err := <-c.failed:
			return err
		default: // after a reset, the caller of Failed may have the reason already
			return errors.New("a broker had to stop as soon as it had started")
		}
	}
	for _, t := range c.topics {
		if err := last.ensureTopic(ctx, t); err != nil {
			return fmt.Errorf("creating topic %q: %w", t.Name, err)
		}
	}
	return nil
}

func (c *Cluster) stop() error {
	c.changing.Lock()
	c.closed = true
	c.changing.Unlock()
	c.http.setReady(false)
	c.http.flush()
	c.hints.Close()
	errs := make([]error, len(c.nodes))
	var stopping sync.WaitGroup
	for i, n := range c.nodes {
		stopping.Go(func() { errs[i] = n.retire() })
	}
	stopping.Wait()
	return errors.Join(errors.Join(errs...), c.store.close(), c.http.close())
}

// Addrs returns HOST:PORT for each listener of each broker, to give to clients as their bootstrap servers.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, n := range c.nodes {
		addrs = append(addrs, n.addrs...)
	}
	return addrs
}

// HTTPAddr returns HOST:PORT of the HTTP server, or "" if Config.HTTP was empty.
func (c *Cluster) HTTPAddr() string { return c.http.addr }

// Stop stops one broker as SIGTERM would: it hands its partitions over and syncs its logs.
func (c *Cluster) Stop(id int) error {
	return c.withNode(id, func(n *node) error { return n.stop((*broker).close) })
}

// Crash stops one broker as kill -9 would: it tells nobody and syncs nothing.
func (c *Cluster) Crash(id int) error {
	return c.withNode(id, func(n *node) error { return n.stop((*broker).crash) })
}

// Restart starts a broker again on its port and its folder, after a Stop if it is running.
func (c *Cluster) Restart(ctx context.Context, id int) error {
	return c.withNode(id, func(n *node) error {
		if err := n.stop((*broker).close); err != nil {
			return err
		}
		return n.start(ctx)
	})
}

func (c *Cluster) withNode(id int, do func(*node) error) error {
	c.changing.RLock()
	defer c.changing.RUnlock()
	for _, n := range c.nodes {
		if n.id == id {
			return do(n)
		}
	}
	return fmt.Errorf("there is no broker %d in this process", id)
}

// Failed gives the reason when a broker has had to stop by itself, as when another process has taken its id.
func (c *Cluster) Failed() <-chan error { return c.failed }

// Close stops serving, syncs everything to disk, and waits for every goroutine. It may be called again.
func (c *Cluster) Close() error { return c.close() }
