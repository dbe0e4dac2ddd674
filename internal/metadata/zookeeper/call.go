package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"
)

// parallelReads bounds the requests that one call has in flight.
const parallelReads = 64

// call is one attempt at an operation, on one connection.
type call struct {
	*zk.Conn
	ctx      context.Context
	progress func() // puts off the deadline, so that a large load may take as long as it needs
}

// run runs an operation, again after each lost connection, until it has got nowhere for a session timeout.
func run[T any](ctx context.Context, l *link, operation func(call) (T, error)) (T, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := l.timeout()
	deadline := time.AfterFunc(timeout, func() {
		err := fmt.Errorf("no answer within %v", timeout)
		if trouble := l.trouble(); trouble != nil {
			err = fmt.Errorf("%w: %w", err, trouble)
		}
		cancel(err)
	})
	defer deadline.Stop()

	type result struct {
		value T
		err   error
	}
	var none T
	for {
		conn, _, err := l.await(ctx)
		if err != nil {
			return none, err
		}
		done := make(chan result, 1)
		go func() { // the library's calls take no context
			value, err := operation(call{conn, ctx, func() { deadline.Reset(timeout) }})
			done <- result{value, err}
		}()
		select {
		case r := <-done:
			if !connectionLost(r.err) {
				return r.value, r.err
			}
			pause(ctx, time.Millisecond) // the link may not have heard yet
		case <-ctx.Done():
			return none, context.Cause(ctx)
		}
	}
}

func connectionLost(err error) bool {
	for _, lost := range []error{zk.ErrConnectionClosed, zk.ErrClosing, zk.ErrNoServer, zk.ErrSessionExpired, zk.ErrSessionMoved, net.ErrClosed} {
		if errors.Is(err, lost) {
			return true
		}
	}
	_, failedWrite := errors.AsType[*net.OpError](err)
	return failedWrite
}

// each runs read for 0 to n-1 in parallel, and stops at the first error.
func (c call) each(n int, read func(i int) error) error {
	group, ctx := errgroup.WithContext(c.ctx)
	group.SetLimit(parallelReads)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error {
			err := read(i)
			if err == nil {
				c.progress()
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(c.ctx)
}
