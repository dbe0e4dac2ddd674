package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxBulky is how many bulky answers are made at a time. A turn lapses after longestTurn, which work on a busy
	// machine must not reach: each lapse adds an answer, and slows the others.
	maxBulky    = 2
	longestTurn = 5 * time.Second
)

// conn is one client's connection.
type conn struct {
	server   *Server
	listener *Listener
	seat     *seat
	call     Call
	in       reader
	out      writer

	requests      holding // those that are not yet answered, and the client's id
	clientIDBytes int64   // its part of that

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
	held          int64         // of the connection's requests
}

func (s *Server) serve(listener *Listener, socket net.Conn, seat *seat) {
	if s.hooks.Opened != nil {
		s.hooks.Opened(listener.Name)
	}
	c := &conn{
		server:   s,
		listener: listener,
		seat:     seat,
		ctx:      seat.ctx,
		close:    seat.end,
		call:     Call{Listener: listener.Name, RemoteAddr: socket.RemoteAddr(), LocalAddr: socket.LocalAddr()},
		in:       reader{socket: socket, idle: s.idle, budgets: s.budgets, space: make([]byte, firstBytes)},
		out:      writer{socket: socket, idle: s.idle},
		waiting:  make(chan struct{}, maxWaiting),
	}
	c.in.beforeWait = c.flush
	c.requests, c.out.unread = holding{of: &s.held.requests, conn: c}, holding{of: &s.held.responses, conn: c}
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
			// Waiting here, in few stack frames, lets Go shrink an idle connection's stack to 4 KiB.
			_, err := c.in.peek(1)
			if err == nil {
				err = c.serveRequest()
			}
			if err == nil && c.ownsOutput() {
				err = c.out.flushIfLarge() // only here, where the response is garbage and just its bytes are kept
			}
			if c.out.endTurn(); err != nil {
				_ = c.flush() // what came before the error is still owed its answer
				return c.blame(err)
			}
		}
	})
	c.out.endTurn()
	if c.noteLogin(); c.last != nil {
		<-c.last
	}
	c.requests.end()
	c.out.unread.end()
	<-closed
}

// fault is a reason to close a connection that is worth a line in the log.
type fault struct{ error }

func faultf(format string, args ...any) error { return fault{fmt.Errorf(format, args...)} }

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
	if !p.api.Pipelined || !c.lastPipelined || c.chainIsFull() {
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
	req, err := c.decode(&t, p, frame)
	if req == nil {
		return t, Reply{Response: p.api.OtherVersions}, err
	}
	bulky := p.api.Bulky != nil && p.api.Bulky(req)
	if !p.api.Pipelined {
		c.in.release() // the handler may take long, and has its own copy
	} else if bulky {
		t.held = c.requests.take(weigh(req))
	}
	if bulky {
		end, err := c.takeTurn()
		if err != nil {
			c.served(t, nil)
			return t, Reply{}, err
		}
		if c.ownsOutput() {
			c.out.turn = end // once the answer is counted as unread, or has to wait
		} else {
			defer end() // the chain has the writer
		}
	}
	reply := p.api.Serve(c.ctx, &c.call, req)
	if p.api.Pipelined && !bulky && p.size >= weighFromBytes && (reply.Later != nil || !c.ownsOutput()) {
		t.held = c.requests.take(weigh(req)) // its frame is released, and what waits is in proportion to this
	}
	return t, reply, nil
}

// takeTurn waits until a bulky answer may be made.
func (c *conn) takeTurn() (end func(), err error) {
	select {
	case c.server.bulkyTurns <- struct{}{}:
	case <-c.ctx.Done():
		return nil, context.Cause(c.ctx)
	}
	giveBack := sync.OnceFunc(func() { <-c.server.bulkyTurns })
	lapse := time.AfterFunc(longestTurn, giveBack) // its handler may be waiting for the disk or the metadata store
	end = func() { lapse.Stop(); giveBack() }
	if c.server.held.responses.awaitRoom(c.ctx); c.ctx.Err() != nil {
		end()
		return nil, context.Cause(c.ctx)
	}
	return end, nil
}

func (c *conn) answer(t ticket, reply Reply) error {
	c.served(t, reply.Response)
	c.requests.giveBack(t.held) // from here on it counts as a response
	return c.out.write(t.correlationID, reply)
}

func (c *conn) served(t ticket, response kmsg.Response) {
	if hook := c.server.hooks.Served; hook != nil {
		hook(t.key, response, time.Since(c.server.began)-t.arrived)
	}
}
