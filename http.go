package klamm

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/telemetry"
	"github.com/klamm/klamm/wire"
)

// httpPort serves the metrics and the health of a Cluster. The zero value is no port, and costs nothing.
type httpPort struct {
	addr   string
	server *telemetry.Server
}

// openHTTP serves at once, so that a probe can tell a slow start from a dead process.
func openHTTP(hostPort string, logger *slog.Logger) (httpPort, error) {
	if hostPort == "" {
		return httpPort{}, nil
	}
	host, portText, splitErr := net.SplitHostPort(hostPort)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil {
		return httpPort{}, fmt.Errorf("the HTTP address must be HOST:PORT, with a port up to 65535, not %q", hostPort)
	}
	server, err := telemetry.NewServer(logger)
	if err != nil {
		return httpPort{}, err
	}
	sockets, err := wire.Listen(host, int(port))
	if err != nil {
		return httpPort{}, errors.Join(fmt.Errorf("cannot listen for HTTP on %s: %w", hostPort, err), server.Close())
	}
	for _, socket := range sockets {
		server.Serve(socket)
	}
	bound := config.Address{Host: host, Port: sockets[0].Addr().(*net.TCPAddr).Port}
	p := httpPort{listener{Listener: config.Listener{Address: bound}}.bootstrap(), server}
	logger.Info("serving /metrics, /healthz and /readyz", "http", p.addr)
	return p, nil
}

func (p httpPort) setReady(ready bool) {
	if p.server != nil {
		p.server.SetReady(ready)
	}
}

func (p httpPort) close() error {
	if p.server == nil {
		return nil
	}
	return p.server.Close()
}

// measure shows the broker's figures until it stops, and returns the hooks that count for its wire server.
func (b *broker) measure(apis []wire.API, sources telemetry.Broker) wire.Hooks {
	if b.cluster.http.server == nil {
		return wire.Hooks{}
	}
	var names []string
	for _, l := range b.listeners {
		names = append(names, l.Name)
	}
	sources.ID, sources.Wire = int32(b.id), telemetry.NewWireCounters(apis, names)
	b.onClose(b.cluster.http.server.Add(sources))
	return sources.Wire.Hooks()
}
