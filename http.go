package klamm

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/console"
	"github.com/klamm/klamm/internal/lograte"
	"github.com/klamm/klamm/internal/telemetry"
	"github.com/klamm/klamm/wire"
)

// httpPort serves the console, the metrics and the health of a Cluster. With OTLP alone it has a server and no
// address. The zero value is neither, and costs nothing.
type httpPort struct {
	addr   string
	server *telemetry.Server
	guard  *console.Guard
}

// openHTTP serves at once, so that a probe can tell a slow start from a dead process.
func (c *Cluster) openHTTP(hostPort string, logger *slog.Logger) (p httpPort, err error) {
	logger = lograte.Limit(logger, slog.LevelWarn)
	o := telemetry.Options{Logger: logger, Export: c.extras.Export}
	if hostPort == "" && o.Export.Metrics == nil {
		return p, nil
	} else if hostPort == "" {
		p.server, err = telemetry.NewServer(o)
		return p, err
	}
	host, portText, splitErr := net.SplitHostPort(hostPort)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil {
		return p, fmt.Errorf("the HTTP address must be HOST:PORT, with a port up to 65535, not %q", hostPort)
	}
	p.guard = &console.Guard{Brokers: &c.brokers, Logger: logger}
	o.Pages, o.Guard = c.console(), p.guard.Wrap
	if p.server, err = telemetry.NewServer(o); err != nil {
		return p, err
	}
	sockets, err := wire.Listen(host, int(port))
	if err != nil {
		return p, errors.Join(fmt.Errorf("cannot listen for HTTP on %s: %w", hostPort, err), p.server.Close())
	}
	for _, socket := range sockets {
		p.server.Serve(socket)
	}
	bound := config.Address{Host: host, Port: sockets[0].Addr().(*net.TCPAddr).Port}
	p.addr = listener{Listener: config.Listener{Address: bound}}.bootstrap()
	logger.Info("serving the console, /metrics, /healthz and /readyz", "http", p.addr)
	return p, nil
}

func (c *Cluster) console() http.Handler {
	control := console.Cluster{Stop: c.Stop, Crash: c.Crash, Restart: c.Restart, Reset: c.reset}
	for _, n := range c.nodes {
		control.IDs = append(control.IDs, n.id)
	}
	return console.New(console.Options{Brokers: &c.brokers, Hints: c.hints, Timeline: c.timeline, Faults: c.extras.Faults, Cluster: control})
}

// learn has the port demand what a broker's listeners do.
func (p httpPort) learn(b *broker) {
	if p.guard == nil {
		return
	}
	own, _, _ := net.SplitHostPort(p.addr)
	machine, _ := os.Hostname() // the other names will have to do
	terms := console.Terms{Settings: b.settings, Limits: *b.connections, Hosts: append([]string{own, machine}, config.HTTPHosts.Of(b.settings)...)}
	for _, l := range b.listeners {
		var bound []netip.Addr
		for _, socket := range l.sockets {
			bound = append(bound, socket.Addr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone(""))
		}
		terms.Listeners = append(terms.Listeners, console.Listener{Listener: l.security, Bound: bound})
		terms.Hosts = append(terms.Hosts, l.Host, l.Advertised.Host)
	}
	p.guard.Learn(b.id, terms)
}

func (p httpPort) setReady(ready bool) {
	if p.server != nil {
		p.server.SetReady(ready)
	}
}

func (p httpPort) flush() {
	if p.server != nil {
		p.server.Flush()
	}
}

func (p httpPort) close() error {
	if p.server == nil {
		return nil
	}
	return p.server.Close()
}
