package zookeeper

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/klamm/klamm/internal/metadata"
)

const (
	defaultSessionTimeout = 6 * time.Second
	defaultConnectTimeout = 30 * time.Second
	// waitingLogInterval is how often Open says that it still waits.
	waitingLogInterval = 5 * time.Second
)

// The store's own znodes, below its root.
const (
	revisionNode = "revision"
	noticesNode  = "notices"
	liveNode     = "live"
)

// Options says how to reach ZooKeeper.
type Options struct {
	// Connect is HOST[:PORT][,HOST[:PORT]...][/chroot]. The port is 2181 by default.
	Connect string
	// SessionTimeout is what to ask for, 6 s by default. The server may grant another.
	SessionTimeout time.Duration
	// ConnectTimeout is how long Open keeps trying, 30 s by default.
	ConnectTimeout time.Duration
	Security       Security
	// Logger may be nil.
	Logger *slog.Logger
}

// Session implements metadata.Session. It outlives ZooKeeper's own sessions: when one expires, it opens the next.
// Once it has reported metadata.ErrReplaced, it always does.
type Session struct {
	link   *link
	root   string
	acl    []zk.ACL // of new znodes; fixed once Open returns
	logger *slog.Logger

	history  history
	presence signal // fires when the children of live may have changed

	unpruned atomic.Int64 // bytes of notices added since pruning was last asked for
	pruneNow chan struct{}

	stop       context.CancelFunc
	background sync.WaitGroup
}

var _ metadata.Session = (*Session)(nil)

// Open connects, and makes an empty store if there is none. The context bounds only the opening.
func Open(ctx context.Context, o Options) (*Session, error) {
	servers, chroot, err := ParseConnect(o.Connect)
	if err != nil {
		return nil, err
	}
	timeout := cmp.Or(o.SessionTimeout, defaultSessionTimeout)
	if timeout < time.Millisecond || timeout.Milliseconds() > math.MaxInt32 {
		return nil, fmt.Errorf("the ZooKeeper session timeout %v is not from 1 to %d ms", timeout, math.MaxInt32)
	}
	s := &Session{root: chroot + "/klamm", logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), pruneNow: make(chan struct{}, 1)}
	if s.acl = openACL; o.Security.SetACL {
		s.acl = creatorACL
	}
	if s.link, err = newLink(servers, timeout, o.Security, s.logger); err != nil {
		return nil, err
	}
	if err := s.start(ctx, o); err != nil {
		s.link.close()
		return nil, err
	}
	if s.Timeout() != timeout {
		s.logger.Warn("ZooKeeper granted another session timeout; its minSessionTimeout and maxSessionTimeout bound it",
			"asked", timeout, "granted", s.Timeout())
	}

	ctx, s.stop = context.WithCancel(context.Background())
	s.background.Go(func() { s.watch(ctx, s.watchRevision, &s.history.changed) })
	s.background.Go(func() { s.watch(ctx, s.watchPresence, &s.presence) })
	s.background.Go(func() { s.keepPruning(ctx) })
	return s, nil
}

func (s *Session) start(ctx context.Context, o Options) error {
	patience := cmp.Or(o.ConnectTimeout, defaultConnectTimeout)
	deadline := time.Now().Add(patience)
	for wait := min(time.Second, patience/2); ; wait = waitingLogInterval {
		attempt, cancel := context.WithTimeout(ctx, min(wait, time.Until(deadline)))
		_, _, err := s.link.await(attempt)
		cancel()
		trouble := s.link.trouble()
		if err == nil || trouble == nil {
			break
		}
		if ctx.Err() != nil {
			return fmt.Errorf("connecting to ZooKeeper at %s: %w", o.Connect, context.Cause(ctx))
		}
		if !time.Now().Before(deadline) {
			return fmt.Errorf("cannot reach ZooKeeper at %s after %v: %w", o.Connect, patience, trouble)
		}
		s.logger.Warn("cannot reach ZooKeeper yet; retrying", "zookeeper", o.Connect, "error", trouble,
			"giving_up_in", time.Until(deadline).Round(100*time.Millisecond))
	}
	first, err := run(ctx, s.link, s.prepare)
	if err == nil {
		s.acl, err = run(ctx, s.link, s.secure)
	}
	if err != nil {
		return explain("opening "+s.root+" in", err)
	}
	s.history.accept(first)
	return nil
}

// prepare makes the store unless it exists, and returns its head.
func (s *Session) prepare(c call) (head, error) {
	if _, err := c.Sync("/"); err != nil {
		return head{}, err
	}
	for _, path := range append(parents(s.root), s.root) {
		acl := openACL // others may share the chroot
		if path == s.root {
			acl = s.acl
		}
		exists, _, err := c.Exists(path) // we may lack the right to create what is already there
		if err == nil && !exists {
			_, err = c.Create(path, nil, 0, acl)
		}
		if err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return head{}, fmt.Errorf("making %s: %w", path, err)
		}
	}
	_, root, err := c.Exists(s.root)
	if err == nil && root.NumChildren == 0 {
		_, err = c.Multi(
			&zk.CreateRequest{Path: s.path(revisionNode), Data: encode(head{Store: newToken()}), Acl: s.acl},
			&zk.CreateRequest{Path: s.path(noticesNode), Acl: s.acl},
			&zk.CreateRequest{Path: s.path(liveNode), Acl: s.acl})
	}
	if err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return head{}, err
	}
	h, err := s.getHead(c)
	if err == nil && h.Store == "" {
		err = fmt.Errorf("it has znodes, but no %q that Klamm wrote: restore it, or use another chroot", revisionNode)
	}
	return h, err
}

// Timeout implements metadata.Session. It is the session timeout that the server granted.
func (s *Session) Timeout() time.Duration { return s.link.timeout() }

// Close implements metadata.Session. If ZooKeeper is out of reach, the run stays present until its session expires.
func (s *Session) Close() error {
	s.stop()
	s.link.close()
	s.background.Wait()
	s.history.changed.fire()
	s.presence.fire()
	return nil
}

func (s *Session) path(relative string) string { return s.root + "/" + relative }

// parents returns the paths above a path, from the top.
func parents(path string) []string {
	var above []string
	for i := 1; i < len(path); i++ {
		if path[i] == '/' {
			above = append(above, path[:i])
		}
	}
	return above
}

func encode(value any) []byte {
	encoded, _ := json.Marshal(value) // never fails for strings and numbers
	return encoded
}

// explain says what failed, and leaves the errors of package metadata bare.
func explain(doing string, err error) error {
	if err == nil || errors.Is(err, metadata.ErrConflict) || errors.Is(err, metadata.ErrReplaced) {
		return err
	}
	return fmt.Errorf("%s ZooKeeper: %w", doing, explainDenial(err))
}
