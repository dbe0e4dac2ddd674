package wire

import (
	"context"
	"time"
)

// mute holds back the next request. A reply that waits calls it from its own goroutine.
func (c *conn) mute(d time.Duration) {
	if d > 0 {
		c.mutedUntil.Store(new(time.Now().Add(d)))
	}
}

// awaitUnmuted comes before a frame takes any memory, so a muted client holds up no other.
func (c *conn) awaitUnmuted() error {
	if c.mutedUntil.Load() == nil {
		return nil
	}
	wait := time.Until(*c.mutedUntil.Swap(nil))
	if err := c.flush(); err != nil {
		return err
	}
	// Nothing reads the socket meanwhile, so only the clock can tell that the client has gone.
	select {
	case <-time.After(min(wait, c.server.idle)):
	case <-c.ctx.Done():
	}
	if wait > c.server.idle {
		return context.DeadlineExceeded
	}
	return context.Cause(c.ctx)
}
