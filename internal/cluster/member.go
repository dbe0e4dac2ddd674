// Package cluster is this broker as a member of its cluster: it registers, holds a lease, watches its peers, follows
// the metadata, and commits changes to it.
//
// One goroutine owns the image. It applies commits in order, lets the rest of the broker react to each, and only
// then publishes the image, so a request never sees a partition that the replicas do not know yet.
//
// A member lives through Open, Register, Follow and Join, and ends with Leave, which hands its partitions over, and
// Close.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/internal/uuid"
)

// retryDelay is the pause after the store has failed.
const retryDelay = 200 * time.Millisecond

// Member is a broker's view of the cluster, and its way to change it.
type Member struct {
	dialer   peer.Dialer
	store    metadata.Session
	settings config.Values
	logger   *slog.Logger
	self     metadata.Incarnation

	view      atomic.Pointer[view]
	proposals chan *proposal
	react     func(metadata.Delta) // belongs to the loop once that runs
	failing   sync.Once            // so does this: one log line until a commit succeeds again
	lease     lease

	loop, duties workers
	failure      error // set before stopped is closed
	stopped      chan struct{}
}

// view is an image, and a channel that is closed when there is a later one.
type view struct {
	image *metadata.Image
	stale chan struct{}
}

// workers are goroutines that stop together.
type workers struct {
	cancel context.CancelFunc
	done   sync.WaitGroup
}

func (w *workers) start(jobs ...func(context.Context)) {
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(context.Background())
	for _, job := range jobs {
		w.done.Go(func() { job(ctx) })
	}
}

func (w *workers) stop() {
	if w.cancel != nil {
		w.cancel()
		w.done.Wait()
	}
}

// Open loads the image, and founds the cluster if the store is empty.
func Open(ctx context.Context, store metadata.Session, settings config.Values, dialer peer.Dialer, logger *slog.Logger) (*Member, error) {
	m := &Member{
		store: store, settings: settings, dialer: dialer, logger: logger, react: func(metadata.Delta) {},
		proposals: make(chan *proposal), stopped: make(chan struct{}),
	}
	m.view.Store(&view{metadata.Empty(), make(chan struct{})})
	if _, err := m.catchUp(ctx); err != nil {
		return nil, err
	}
	clusterID, storeID := cmp.Or(config.ClusterID.Of(settings), uuid.New().String()), uuid.New()
	return m, m.commitNow(ctx, func(d *metadata.Draft) error {
		controller.Found(d, clusterID, storeID)
		return nil
	})
}

// Follow calls react with the image and with every later change. React runs on one goroutine at a time, and must not
// wait for a commit.
func (m *Member) Follow(react func(metadata.Delta)) {
	m.react = react
	react(m.Image().Since(metadata.Empty()))
	m.loop.start(m.follow)
}

// Close stops following the store. Without Leave, the others find this broker gone as if it had crashed.
func (m *Member) Close() {
	m.duties.stop()
	m.loop.stop()
}

// Stopped is closed when the member no longer follows the store.
func (m *Member) Stopped() <-chan struct{} { return m.stopped }

// Failure says, after Stopped, why the broker cannot go on. It is nil after Close.
func (m *Member) Failure() error { return m.failure }

// Image returns the latest image.
func (m *Member) Image() *metadata.Image { return m.view.Load().image }

// Self returns this run of the broker.
func (m *Member) Self() metadata.Incarnation { return m.self }

// Await waits for an image that meets a condition.
func (m *Member) Await(ctx context.Context, condition func(*metadata.Image) bool) error {
	for v := m.view.Load(); !condition(v.image); v = m.view.Load() {
		select {
		case <-v.stale:
		case <-ctx.Done():
			return errTimedOut
		}
	}
	return nil
}

var errSuperseded = errors.New("another process has registered with this broker's id, or it was unregistered")

func fatal(err error) bool {
	return errors.Is(err, errSuperseded) || errors.Is(err, metadata.ErrReplaced) || errors.Is(err, errUnreadable)
}

func (m *Member) follow(ctx context.Context) {
	defer close(m.stopped)
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case first := <-m.proposals:
			err = m.commitAll(ctx, m.gather(first))
		case <-m.store.Changed(m.Image().Revision):
			if _, err = m.catchUp(ctx); err != nil && !fatal(err) {
				sleep(ctx, retryDelay) // the store has said why
			}
		}
		if fatal(err) {
			m.failure = fmt.Errorf("broker %d cannot go on: %w", m.self.ID, err)
			m.lease.live.Store(false)
			return
		}
	}
}

// catchUp applies what the store holds beyond the image, and reports whether there was anything.
func (m *Member) catchUp(ctx context.Context) (bool, error) {
	commits, err := m.store.Since(ctx, m.Image().Revision)
	if err != nil || len(commits) == 0 {
		return false, err
	}
	return true, m.apply(commits...)
}

var errUnreadable = errors.New("the metadata cannot be read")

func (m *Member) apply(commits ...metadata.Commit) error {
	for _, c := range commits {
		old := m.view.Load()
		delta, err := old.image.Apply(c)
		if err != nil {
			return fmt.Errorf("%w: %w", errUnreadable, err)
		}
		if b := delta.After.Broker(m.self.ID); m.self.Epoch > 0 && (b == nil || b.Incarnation != m.self) {
			return errSuperseded
		}
		m.lease.live.Store(delta.After.LiveRun(m.self))
		m.react(delta)
		m.view.Store(&view{delta.After, make(chan struct{})})
		close(old.stale)
		m.logBrokers(delta)
	}
	return nil
}

// logBrokers tells of peers that come and go, and of a new controller among them.
func (m *Member) logBrokers(delta metadata.Delta) {
	if m.self.Epoch == 0 || !delta.BrokersChanged() || len(delta.After.Brokers()) == 1 {
		return
	}
	for _, b := range delta.After.Brokers() {
		if live := !b.Fenced; live && !delta.Before.Live(b.ID) {
			m.logger.Info("a broker has joined", "id", b.ID, "controller", delta.After.Controller.ID)
		} else if !live && delta.Before.Live(b.ID) {
			m.logger.Info("a broker has left", "id", b.ID, "controller", delta.After.Controller.ID)
		}
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
