// Package klamm runs a Kafka broker inside a Go program.
//
// This is the only place where the broker's parts are wired together. It and the klamm command are what programs
// should use; the other packages are the broker's layers.
package klamm

import (
	"context"
	"errors"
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
	// HTTP is HOST:PORT for /metrics, /healthz and /readyz. If it is empty, no HTTP port is opened.
	HTTP string
	// Settings have Kafka's names, as in server.properties.
	Settings map[string]string
	// Logger gets the broker's log. If it is nil, nothing is logged.
	Logger *slog.Logger
}

// Cluster is running brokers. A single broker is a cluster of one.
type Cluster struct {
	broker *broker
	http   httpPort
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

	http, err := openHTTP(c.HTTP, logger)
	if err != nil {
		return nil, err
	}
	b, err := startBroker(ctx, values, http, logger)
	if err != nil {
		return nil, errors.Join(err, http.close())
	}
	if ignored := config.IgnoredAmong(config.Broker, settings); len(ignored) > 0 {
		logger.Warn("ignoring settings that have no effect in Klamm", "settings", ignored)
	}
	http.setReady(true)
	return &Cluster{broker: b, http: http, close: sync.OnceValue(func() error {
		http.setReady(false)
		return errors.Join(b.close(), http.close())
	})}, nil
}

// Addrs returns HOST:PORT for each listener, to give to clients as their bootstrap servers.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, l := range c.broker.listeners {
		addrs = append(addrs, l.bootstrap())
	}
	return addrs
}

// HTTPAddr returns HOST:PORT of the HTTP server, or "" if Config.HTTP was empty.
func (c *Cluster) HTTPAddr() string { return c.http.addr }

// Close stops serving, syncs everything to disk, and waits for every goroutine. It may be called again.
func (c *Cluster) Close() error { return c.close() }
