package wire

import (
	"cmp"
	"context"
	"errors"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxWaiting bounds the replies that one connection has waiting. Clients keep about five requests in flight.
const maxWaiting = 256

// conn is one client's connection.
//
// Replies that wait form a chain: each has a goroutine that writes once the one before it is done. The output
// belongs to that chain while it exists, and to the connection's own goroutine otherwise.
type conn struct {
	server   *Server
	listener *Listener
	seat     *seat
	call     Call
	in       reader
	out      writer

	ctx        context.Context
	close      context.CancelCauseFunc
	loginTimer *time.Timer // nil once the client is known
	mutedUntil atomic.Pointer[time.Time]

	last          chan struct{} // closed when the newest waiting reply is out; nil if there is none
	lastPipelined bool
	waiting       chan struct{} // counts the chain
}

// ticket is what remains of a request until it is answered.
type ticket struct {
	key           kmsg.Key
	correlationID int32
	arrived       time.Duration // since the server began; set only for the Served hook
}

func (s *Server) serve(listener *Listener, socket net.Conn, seat *seat) {
	if s.hooks.Opened != nil {
		s.hooks.Opened(listener.Name)
	}
	c := &conn{
		server:   s,
		listener: listener,
		seat:     seat,
		call:     Call{Listener: listener.Name, RemoteAddr: socket.RemoteAddr(), LocalAddr: socket.LocalAddr()},
		in:       reader{socket: socket, idle: s.idle, budgets: s.budgets},
		out:      writer{socket: socket, idle: s.idle},
		waiting:  make(chan struct{}, maxWaiting),
	}
	c.in.beforeWait = c.flush
	c.ctx, c.close = context.WithCancelCause(seat.ctx)
	closed := make(chan struct{})
	context.AfterFunc(c.ctx, func() {
		reason, faulty := errors.AsType[fault](context.Cause(c.ctx))
		if faulty {
			s.logger.Warn("closing a connection", "client", socket.RemoteAddr(), "reason", reason)
		}
		if s.hooks.Closed != nil {
			s.hooks.Closed(listener.Name, faulty)
		}
		_ = socket.Close()
		close(closed)
	})

	c.closeOnError(func() error {
		if err := c.greet(); err != nil {
			return err
		}
		for {
			c.noteLogin()
			if err := c.serveRequest(); err != nil {
				_ = c.flush() // what came before the error is still owed its answer
				return c.blame(err)
			}
		}
	})
	if c.noteLogin(); c.last != nil {
		<-c.last
	}
	<-closed
}

// blame adds the client's id to a fault.
func (c *conn) blame(err error) error {
	if reason, ok := errors.AsType[fault](err); ok && c.call.ClientID != "" {
		return faultf("%w (client.id %.200q)", reason.error, c.call.ClientID)
	}
	return err
}

// closeOnError also turns a panic into a closed connection: one client's request must not stop the broker.
func (c *conn) closeOnError(run func() error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.close(faultf("a bug in Klamm: %v\n%s", cause, debug.Stack()))
		}
	}()
	if err := run(); err != nil {
		c.close(err)
	}
}

func (c *conn) serveRequest() error {
	p, err := c.readPrefix()
	if err == nil {
		err = c.admit(p)
	}
	if err != nil {
		return err
	}
	if !p.api.Pipelined || !c.lastPipelined {
		if err := c.drain(); err != nil {
			return err
		}
	}
	if err := c.awaitUnmuted(); err != nil {
		return err
	}
	c.seat.use()
	c.out.spareOthers()
	c.lastPipelined = p.api.Pipelined
	t, reply, err := c.handle(p)
	if err != nil {
		return err
	}
	c.mute(reply.Mute)
	if reply.Later == nil && c.ownsOutput() {
		if err = c.answer(t, reply); err == nil && reply.Tokens != nil {
			err = c.exchangeTokens(reply.Tokens)
		}
		return err
	}
	if err := c.enqueue(t, reply); err != nil || reply.Hangup == nil {
		return err
	}
	return cmp.Or[error](c.drain(), fault{reply.Hangup}) // nothing behind it may be carried out
}

func (c *conn) handle(p prefix) (ticket, Reply, error) {
	defer c.in.release()
	frame, err := c.in.take(c.ctx, p.size)
	if err != nil {
		return ticket{}, Reply{}, err
	}
	t := ticket{key: p.api.Key}
	if c.server.hooks.Served != nil {
		t.arrived = time.Since(c.server.began) // one read of the clock, where time.Now has two
	}
	var req kmsg.Request
	if t.correlationID, req, err = c.decode(c.ctx, p, frame); req == nil {
		return t, Reply{Response: p.api.OtherVersions}, err
	}
	if !p.api.Pipelined {
		c.in.release() // the handler may take long, and has its own copy
	}
	return t, p.api.Serve(c.ctx, &c.call, req), nil
}

func (c *conn) answer(t ticket, reply Reply) error {
	c.served(t, reply.Response)
	return c.out.write(t.correlationID, reply)
}

func (c *conn) served(t ticket, response kmsg.Response) {
	if hook := c.server.hooks.Served; hook != nil {
		hook(t.key, response, time.Since(c.server.began)-t.arrived)
	}
}

// enqueue adds a reply to the chain.
func (c *conn) enqueue(t ticket, reply Reply) error {
	err := c.flush()
	c.waiting <- struct{}{}
	before, done := c.last, make(chan struct{})
	c.last = done
	go func() {
		c.closeOnError(func() error {
			if reply.Later != nil {
				reply = reply.Later(c.ctx)
				c.mute(reply.Mute)
			}
			return nil
		})
		if before != nil {
			<-before
		}
		c.closeOnError(func() error {
			if err := context.Cause(c.ctx); err != nil {
				reply.release()
				c.served(t, nil)
				return err
			}
			if err := c.answer(t, reply); err != nil {
				return err
			}
			return c.out.flush()
		})
		<-c.waiting
		close(done)
	}()
	return err
}

func (c *conn) ownsOutput() bool {
	if c.last != nil {
		select {
		case <-c.last:
			c.last = nil
		default:
		}
	}
	return c.last == nil
}

// flush writes the responses that are ready. The chain flushes its own.
func (c *conn) flush() error {
	if c.ownsOutput() {
		return c.out.flush()
	}
	return nil
}

// drain waits until every earlier response is out.
func (c *conn) drain() error {
	if c.ownsOutput() {
		return c.out.flush()
	}
	// Nothing reads the socket meanwhile, so only the clock can tell that the client has gone.
	idle := time.NewTimer(c.server.idle)
	defer idle.Stop()
	select {
	case <-c.last:
		return context.Cause(c.ctx)
	case <-idle.C:
		return context.DeadlineExceeded
	}
}
