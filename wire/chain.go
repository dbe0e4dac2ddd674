package wire

import (
	"context"
	"time"
)

// Replies that wait form a chain: each has a goroutine that writes once the one before it is done. The output
// belongs to that chain while it exists, and to the connection's own goroutine otherwise.

const (
	// maxWaiting bounds the replies that one connection has waiting. Clients keep about five requests in flight.
	maxWaiting = 256
	// Once all connections together have manyWaiting, each gets fewWaiting.
	manyWaiting, fewWaiting = 4096, 5
)

// chainIsFull reports whether the server is too short of memory for this connection to get further ahead.
func (c *conn) chainIsFull() bool {
	return c.last != nil && (c.server.held.requests.crowded() || len(c.waiting) >= fewWaiting && c.server.waiting.Load() >= manyWaiting)
}

// enqueue adds a reply to the chain.
func (c *conn) enqueue(t ticket, reply Reply) error {
	c.out.endTurn()
	err := c.flush()
	c.waiting <- struct{}{}
	c.server.waiting.Add(1)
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
			err := c.answer(t, reply)
			if reply = (Reply{}); err != nil { // only its bytes are kept from here on
				return err
			}
			return c.out.flush()
		})
		c.server.waiting.Add(-1)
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
