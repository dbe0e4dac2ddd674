// Package klamm runs a Kafka broker inside a Go program.
//
// This is the only place where the broker's parts are wired together. It and the klamm command are what programs
// should use; the other packages are the broker's layers.
package klamm

import (
	"context"
	"log/slog"
	"maps"
	"sync"

	"github.com/klamm/klamm/internal/config"
)

// Config says how to run a broker. The zero value gives what "klamm serve" does.
type Config struct {
	// DataDir is the folder for topics and metadata. It stands for the setting log.dirs.
	DataDir string
	// Listen is HOST:PORT, where port 0 picks a free one. It stands for the setting listeners.
	Listen string
	// Settings have Kafka's names, as in server.properties.
	Settings map[string]string
	// Logger gets the broker's log. If it is nil, nothing is logged.
	Logger *slog.Logger
}

// Cluster is running brokers. A single broker is a cluster of one.
type Cluster struct {
	broker *broker
	close  func() error
}

// Start returns once the broker can serve requests. The context bounds the start only.
func Start(ctx context.Context, c Config) (*Cluster, error) {
	settings := map[string]string{}
	maps.Copy(settings, c.Settings)
	if c.DataDir != "" {
		settings["log.dirs"] = c.DataDir
	}
	if c.Listen != "" {
		settings["listeners"] = "PLAINTEXT://" + c.Listen
	}
	values, err := config.Startup(settings)
	if err != nil {
		return nil, err
	}
	logger := c.Logger
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}

	b, err := startBroker(ctx, values, logger)
	if err != nil {
		return nil, err
	}
	if ignored := config.IgnoredAmong(config.Broker, settings); len(ignored) > 0 {
		logger.Warn("ignoring settings that have no effect in Klamm", "settings", ignored)
	}
	return &Cluster{broker: b, close: sync.OnceValue(b.close)}, nil
}

// Addrs returns HOST:PORT for each listener, to give to clients as their bootstrap servers.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, l := range c.broker.listeners {
		addrs = append(addrs, l.bootstrap())
	}
	return addrs
}

// Close stops serving, syncs everything to disk, and waits for every goroutine. It may be called again.
func (c *Cluster) Close() error { return c.close() }
