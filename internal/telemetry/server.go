// Package telemetry serves the metrics and the health of the brokers in a process on one HTTP port, exports those
// metrics, and traces requests.
//
// Nothing is pushed to it. The layers keep plain atomics, and a scrape reads them: it takes a snapshot of each broker,
// and the rows of the table in metrics.go turn those into OpenTelemetry's observations. So a series lasts exactly as
// long as its topic, group or broker. A Server has its own provider and registry, and touches no global one.
package telemetry

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/otlptranslator"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"
)

const (
	maxConnections = 256
	maxHeaderBytes = 32 << 10
	// maxScrapes bounds memory: a scrape holds all its series until they are written.
	maxScrapes = 4

	readTimeout  = 10 * time.Second
	writeTimeout = time.Minute
	idleTimeout  = 2 * time.Minute

	exportTimeout = 2 * time.Second
)

// Server answers /metrics, /healthz and /readyz.
type Server struct {
	brokers  brokers
	provider *sdk.MeterProvider
	ready    atomic.Bool

	http        *http.Server
	connections atomic.Int32
	running     sync.WaitGroup
	logger      *slog.Logger
}

// Export is where metrics and spans are sent. Each part may be nil.
type Export struct {
	Resource *resource.Resource
	Metrics  sdk.Exporter
	Traces   trace.TracerProvider
}

// Options configure a Server. All but the logger may be left out.
type Options struct {
	Logger *slog.Logger
	Export Export
	// Pages answers the other paths, and Guard stands before everything but the health.
	Pages http.Handler
	Guard func(http.Handler) http.Handler
}

// NewServer returns a server that has no listener and no broker yet, and is not ready.
func NewServer(o Options) (*Server, error) {
	logger := o.Logger
	s := &Server{logger: logger}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := exporter.New(
		exporter.WithRegisterer(registry), exporter.WithProducer(latencies{&s.brokers}),
		exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo(),
		exporter.WithTranslationStrategy(otlptranslator.UnderscoreEscapingWithoutSuffixes), // the table has the final names
	)
	if err != nil {
		return nil, err
	}
	options := []sdk.Option{sdk.WithReader(reader)}
	if o.Export.Metrics != nil {
		options = append(options, sdk.WithResource(o.Export.Resource),
			sdk.WithReader(sdk.NewPeriodicReader(o.Export.Metrics, sdk.WithProducer(latencies{&s.brokers}))))
	}
	if s.provider, err = newProvider(&s.brokers, options); err != nil {
		return nil, err
	}

	errorLog := slog.NewLogLogger(logger.Handler(), slog.LevelWarn)
	mux := http.NewServeMux() // GET includes HEAD
	guarded := func(pattern string, h http.Handler) {
		if o.Guard != nil {
			h = o.Guard(h)
		}
		mux.Handle(pattern, h)
	}
	guarded("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, ErrorLog: errorLog}))
	if o.Pages != nil {
		guarded("/", o.Pages)
	}
	mux.HandleFunc("GET /healthz", healthz)
	mux.HandleFunc("GET /readyz", s.readyz)
	s.http = &http.Server{
		Handler: mux, ErrorLog: errorLog, ConnState: s.track, DisableGeneralOptionsHandler: true,
		MaxHeaderBytes: maxHeaderBytes, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}
	return s, nil
}

// Serve accepts connections in the background until Close.
func (s *Server) Serve(listener net.Listener) {
	s.running.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("cannot serve HTTP any longer", "address", listener.Addr(), "error", err)
		}
	})
}

// Add shows a serving broker's metrics. Once remove has returned, nothing of that broker is called any more.
func (s *Server) Add(b Broker) (remove func()) {
	s.brokers.mu.Lock()
	defer s.brokers.mu.Unlock()
	added := &registered{b, time.Now()}
	s.brokers.list = append(s.brokers.list, added)
	return func() {
		s.brokers.mu.Lock()
		defer s.brokers.mu.Unlock()
		s.brokers.list = slices.DeleteFunc(s.brokers.list, func(other *registered) bool { return other == added })
	}
}

// SetReady says whether clients' requests can be served.
func (s *Server) SetReady(ready bool) { s.ready.Store(ready) }

// Close closes every listener and connection, and waits for their handlers.
func (s *Server) Close() error {
	err := s.http.Close()
	s.running.Wait()
	s.lastExport(s.provider.Shutdown)
	return err
}

// Flush exports the metrics now, as before the brokers stop.
func (s *Server) Flush() { s.lastExport(s.provider.ForceFlush) }

// lastExport keeps a collector that is away from spoiling a stop.
func (s *Server) lastExport(export func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), exportTimeout)
	defer cancel()
	if err := export(ctx); err != nil && !errors.Is(err, sdk.ErrReaderShutdown) {
		s.logger.Warn("cannot export the last metrics", "error", err)
	}
}

func healthz(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

func (s *Server) readyz(w http.ResponseWriter, r *http.Request) {
	if !s.ready.Load() {
		http.Error(w, "not ready: starting or stopping", http.StatusServiceUnavailable)
		return
	}
	healthz(w, r)
}

// track keeps this port from taking the descriptors that clients and logs need.
func (s *Server) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.running.Add(1)
		if s.connections.Add(1) > maxConnections {
			s.logger.Warn("closing an HTTP connection: too many are open", "client", conn.RemoteAddr(), "limit", maxConnections)
			_ = conn.Close()
		}
	case http.StateClosed, http.StateHijacked:
		s.connections.Add(-1)
		s.running.Done()
	}
}
