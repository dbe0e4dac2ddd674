package wire

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// acceptRetryDelay is the pause after a failed accept, which mostly means that descriptors ran out.
const acceptRetryDelay = 100 * time.Millisecond

// Options configure a Server.
type Options struct {
	APIs []API
	// Logger gets a line for each connection that is refused, held back or closed for a fault, so its rate needs a limit.
	Logger *slog.Logger
	// MaxRequestBytes bounds every frame, whatever its API allows.
	MaxRequestBytes int
	// Idle is how long a connection may stay silent, or refuse to read. Zero or less means for ever.
	Idle time.Duration
	// Connections is nil for no limits.
	Connections *ConnectionLimits
	// Hooks tell of what the server does.
	Hooks Hooks
}

// Hooks are called from many goroutines, in the path of requests, so they must be quick. Any of them may be nil.
type Hooks struct {
	// Opened and Closed frame each connection. A faulty one was closed by the server, for a reason that it logged.
	Opened func(listener string)
	Closed func(listener string, faulty bool)
	// Served is called once for each request that was read whole and understood, before its response is written.
	// The response is nil if none will be. The time runs from the request's last byte, and includes all waiting.
	Served func(key kmsg.Key, response kmsg.Response, took time.Duration)
}

// Server answers requests on any number of listeners.
type Server struct {
	apis    map[kmsg.Key]*API
	logger  *slog.Logger
	limit   int
	idle    time.Duration
	budgets budgets
	seats   *seats
	hooks   Hooks
	began   time.Time

	held       *holdings
	bulkyTurns chan struct{}
	waiting    atomic.Int32 // the replies in all chains

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// NewServer returns a server that has no listener yet.
func NewServer(o Options) *Server {
	s := &Server{
		apis: map[kmsg.Key]*API{}, logger: o.Logger, limit: o.MaxRequestBytes, idle: o.Idle,
		budgets: newBudgets(o.MaxRequestBytes), seats: newSeats(o.Connections, o.Logger), hooks: o.Hooks, began: time.Now(),
		held: newHoldings(), bulkyTurns: make(chan struct{}, maxBulky),
	}
	const century = 100 * 365 * 24 * time.Hour
	if s.idle <= 0 || s.idle > century {
		s.idle = century
	}
	for _, api := range o.APIs {
		s.apis[api.Key] = &api
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Serve accepts connections in the background until Close.
func (s *Server) Serve(l Listener, listener net.Listener) {
	s.running.Go(func() {
		<-s.ctx.Done()
		_ = listener.Close()
	})
	s.running.Go(func() {
		for {
			socket, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				s.logger.Error("cannot accept a connection", "listener", l.Name, "error", err)
				time.Sleep(acceptRetryDelay)
				continue
			}
			s.accept(&l, socket)
		}
	})
}

// accept waits for room, and meanwhile further connections queue in the kernel.
func (s *Server) accept(l *Listener, socket net.Conn) {
	seat, err := s.seats.take(s.ctx, l.Name, socket.RemoteAddr())
	if err != nil {
		_ = socket.Close()
		return
	}
	s.running.Go(func() {
		defer s.seats.leave(seat)
		s.serve(l, socket, seat)
	})
}

// Close closes every listener and connection, and waits for their handlers.
func (s *Server) Close() {
	s.stop()
	s.running.Wait()
}
