package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

var errClosed = errors.New("the session is closed")

// link keeps a client connected for as long as a Session is open, and replaces one that is of no more use.
type link struct {
	servers   []string
	requested time.Duration
	security  Security
	granted   atomic.Int64 // the session timeout, as a time.Duration
	logger    *slog.Logger
	changed   signal // fires when up changes

	mu      sync.Mutex
	client  *client // nil once closed
	up      bool
	lostAt  time.Time   // zero until the first loss
	giveUp  *time.Timer // runs while a client that had a session is away
	failure error       // why it is not up
}

func newLink(servers []string, timeout time.Duration, security Security, logger *slog.Logger) (*link, error) {
	l := &link{servers: servers, requested: timeout, security: security, logger: logger, failure: errors.New("no server has answered")}
	l.granted.Store(int64(timeout))
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	l.client, err = newClient(l)
	return l, err
}

func (l *link) timeout() time.Duration { return time.Duration(l.granted.Load()) }

// await returns a connection that is up, and a channel that is closed once it may not be.
func (l *link) await(ctx context.Context) (*zk.Conn, <-chan struct{}, error) {
	for {
		l.mu.Lock()
		c, up, changed := l.client, l.up, l.changed.next()
		l.mu.Unlock()
		switch {
		case c == nil:
			return nil, nil, errClosed
		case ctx.Err() != nil:
			return nil, nil, context.Cause(ctx)
		case up:
			return c.conn, changed, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// trouble returns why the link is down, or nil.
func (l *link) trouble() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

func (l *link) failed(c *client, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c == l.client {
		l.failure = err
	}
}

func (l *link) connected(c *client, server string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case c != l.client:
	case l.security.User == "" || c.loggedIn:
		l.markUp(server)
	default:
		go l.logIn(c, server, c.losses)
	}
}

// logIn holds calls back until a client has given its password. From then on the library gives it first on each
// new connection.
func (l *link) logIn(c *client, server string, losses int) {
	err := c.conn.AddAuth("digest", []byte(l.security.User+":"+l.security.Password))
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case c != l.client || c.losses != losses: // the next connection tries again
	case err != nil:
		l.failure = fmt.Errorf("%s does not take a digest login: %w", server, err)
	default:
		c.loggedIn = true
		l.markUp(server)
	}
}

func (l *link) markUp(server string) {
	if !l.lostAt.IsZero() {
		l.logger.Info("ZooKeeper is back", "server", server,
			"after", time.Since(l.lostAt).Round(time.Millisecond), "same_session", l.giveUp != nil)
	}
	l.stopTimer()
	l.up, l.failure = true, nil
	l.changed.fire()
}

func (l *link) disconnected(c *client, server string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.losses++; c != l.client || !l.up {
		return
	}
	l.logger.Warn("lost ZooKeeper; reconnecting", "server", server)
	lostAt := time.Now()
	l.up, l.lostAt, l.failure = false, lostAt, errors.New("the connection was lost")
	l.changed.fire()
	// A server that was wiped hangs up for ever on a client that has seen more than it has, and does not say why.
	// After a timeout the session has kept its promise, so a new client can start afresh.
	l.giveUp = time.AfterFunc(l.timeout(), func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if c == l.client && !l.up && l.lostAt.Equal(lostAt) {
			l.replace()
		}
	})
}

func (l *link) expired(c *client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c == l.client {
		l.replace()
	}
}

func (l *link) replace() {
	l.stopTimer()
	l.client.abandon()
	l.client, _ = newClient(l) // fails only for a list of servers that newLink would have refused
}

func (l *link) stopTimer() {
	if l.giveUp != nil {
		l.giveUp.Stop()
		l.giveUp = nil
	}
}

func (l *link) close() {
	l.mu.Lock()
	c, up := l.client, l.up
	l.client, l.up = nil, false
	l.stopTimer()
	l.changed.fire()
	l.mu.Unlock()
	if c == nil {
		return
	}
	if up {
		c.conn.Close() // ends the session at once; the library bounds the wait
	}
	c.abandon()
}
