package embedded

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm/klamm/internal/metadata"
)

// sessionTimeout only paces leases: a session in the same process never expires.
const sessionTimeout = 6 * time.Second

var errClosed = errors.New("the session with the metadata store is closed")

// presence is the runs of a store's open sessions.
type presence struct {
	mu      sync.Mutex
	runs    map[metadata.Incarnation]*session // to the session that renewed each last
	changed chan struct{}                     // nil while nobody waits
}

func (p *presence) announce() {
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

type session struct {
	store  *Store
	closed atomic.Bool // set under the lock of presence
}

// Session returns a session for one broker. Closing it leaves the store open.
func (s *Store) Session() metadata.Session { return &session{store: s} }

func (s *session) Commit(ctx context.Context, c metadata.Commit) error {
	if s.closed.Load() {
		return errClosed
	}
	return s.store.Commit(ctx, c)
}

func (s *session) Since(ctx context.Context, revision int64) ([]metadata.Commit, error) {
	if s.closed.Load() {
		return nil, errClosed
	}
	return s.store.Since(ctx, revision)
}

func (s *session) Changed(revision int64) <-chan struct{} { return s.store.Changed(revision) }

func (s *session) Renew(_ context.Context, run metadata.Incarnation) (int64, error) {
	if err := s.enter(run); err != nil {
		return 0, err
	}
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	return s.store.revision, nil
}

func (s *session) enter(run metadata.Incarnation) error {
	p := &s.store.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.closed.Load() {
		return errClosed
	}
	if p.runs == nil {
		p.runs = map[metadata.Incarnation]*session{}
	}
	if p.runs[run] == nil {
		p.announce()
	}
	p.runs[run] = s
	return nil
}

func (s *session) Present(context.Context) ([]metadata.Incarnation, <-chan struct{}, error) {
	p := &s.store.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.closed.Load() {
		return nil, nil, errClosed
	}
	if p.changed == nil {
		p.changed = make(chan struct{})
	}
	return slices.Collect(maps.Keys(p.runs)), p.changed, nil
}

func (*session) Timeout() time.Duration { return sessionTimeout }

func (s *session) Close() error {
	p := &s.store.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	s.closed.Store(true)
	maps.DeleteFunc(p.runs, func(_ metadata.Incarnation, owner *session) bool { return owner == s })
	p.announce()
	return nil
}
