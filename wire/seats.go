package wire

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
)

// ConnectionLimits bound the connections that are open at once.
type ConnectionLimits struct {
	// Total is for all listeners together, and ByListener for some of them. Beyond these a new connection waits.
	Total      int
	ByListener map[string]int
	// Protected names a listener that does not wait for Total: the least recently used connection of another is closed.
	Protected string
	// PerAddress is for each client address that is not in ByAddress. Beyond these a new connection is closed.
	PerAddress int
	ByAddress  map[netip.Addr]int
}

// seats counts connections against their limits.
type seats struct {
	limits *ConnectionLimits // nil for none
	logger *slog.Logger
	uses   atomic.Int64 // puts the uses of all seats in order

	mu         sync.Mutex
	taken      map[*seat]struct{}
	byListener map[string]int
	byAddress  map[netip.Addr]int
	freed      chan struct{} // closed when a seat is left; nil while nobody waits
}

// seat is one connection's place. Its context is the connection's, and ends at the latest when it is left.
type seat struct {
	ctx      context.Context
	end      context.CancelCauseFunc
	listener string
	address  netip.Addr
	uses     *atomic.Int64 // nil if it never has to give way
	lastUse  atomic.Int64
}

var (
	errTooManyFromAddress = errors.New("too many connections from one address")
	errGaveWay            = errors.New("the connection gave way to one of the protected listener")
)

func newSeats(limits *ConnectionLimits, logger *slog.Logger) *seats {
	return &seats{
		limits: limits, logger: logger,
		taken: map[*seat]struct{}{}, byListener: map[string]int{}, byAddress: map[netip.Addr]int{},
	}
}

// take waits until there is room for a connection. The caller leaves the seat.
func (s *seats) take(ctx context.Context, listener string, remote net.Addr) (*seat, error) {
	next := &seat{listener: listener}
	if tcp, ok := remote.(*net.TCPAddr); ok {
		next.address = tcp.AddrPort().Addr().Unmap().WithZone("")
	}
	for {
		freed, err := s.try(ctx, next)
		if freed == nil {
			return next, err
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// try seats a connection, refuses it, or returns what to wait for.
func (s *seats) try(ctx context.Context, next *seat) (freed <-chan struct{}, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.limits; l != nil {
		perAddress, overridden := l.ByAddress[next.address]
		if !overridden {
			perAddress = l.PerAddress
		}
		perListener, limited := l.ByListener[next.listener]
		switch full := len(s.taken) >= l.Total; {
		case s.byAddress[next.address] >= perAddress:
			s.warn("refusing a connection: its address has too many (max.connections.per.ip)", next, perAddress)
			return nil, errTooManyFromAddress
		case limited && s.byListener[next.listener] >= perListener:
			s.warn("new connections wait: the listener has too many (listener.name.NAME.max.connections)", next, perListener)
			return s.whenFreed(), nil
		case full && next.listener != l.Protected:
			s.warn("new connections wait: the broker has too many (max.connections, or ulimit -n)", next, l.Total)
			return s.whenFreed(), nil
		case full:
			s.makeWay()
		}
		if l.Protected != "" && next.listener != l.Protected {
			next.uses = &s.uses
		}
	}
	next.ctx, next.end = context.WithCancelCause(ctx)
	next.use()
	s.taken[next] = struct{}{}
	s.byListener[next.listener]++
	s.byAddress[next.address]++
	return nil, nil
}

func (s *seats) whenFreed() <-chan struct{} {
	if s.freed == nil {
		s.freed = make(chan struct{})
	}
	return s.freed
}

// makeWay closes the least recently used connection outside the protected listener, if there is one.
func (s *seats) makeWay() {
	var oldest *seat
	for other := range s.taken {
		if other.uses != nil && (oldest == nil || other.lastUse.Load() < oldest.lastUse.Load()) {
			oldest = other
		}
	}
	if oldest != nil {
		s.warn("closing the least recently used connection for one between brokers (max.connections)", oldest, s.limits.Total)
		s.free(oldest, errGaveWay)
	}
}

func (s *seat) use() {
	if s.uses != nil {
		s.lastUse.Store(s.uses.Add(1))
	}
}

func (s *seats) leave(taken *seat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.taken[taken]; ok {
		s.free(taken, net.ErrClosed)
	}
}

func (s *seats) free(taken *seat, cause error) {
	taken.end(cause)
	delete(s.taken, taken)
	s.byListener[taken.listener]--
	if s.byAddress[taken.address]--; s.byAddress[taken.address] == 0 {
		delete(s.byAddress, taken.address)
	}
	if s.freed != nil {
		close(s.freed)
		s.freed = nil
	}
}

func (s *seats) warn(message string, about *seat, limit int) {
	s.logger.Warn(message, "listener", about.listener, "client", about.address, "limit", limit)
}
