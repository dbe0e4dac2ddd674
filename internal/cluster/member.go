// Package cluster is this broker as a member of its cluster: it registers, follows the metadata, and commits
// changes to it.
//
// One goroutine owns the image. It applies commits in order, lets the rest of the broker react to each, and only
// then publishes the image, so a request never sees a partition that the replicas do not know yet.
package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
)

// retryDelay is the pause after the store could not be read.
const retryDelay = 200 * time.Millisecond

// Member is a broker's view of the cluster, and its way to change it.
type Member struct {
	store  metadata.Store
	logger *slog.Logger
	self   metadata.Incarnation

	image     atomic.Pointer[metadata.Image]
	proposals chan *proposal
	react     func(metadata.Delta) // belongs to the loop once that runs

	stop    context.CancelFunc
	stopped chan struct{}
}

// Open loads the image, and founds the cluster if the store is empty.
func Open(ctx context.Context, store metadata.Store, logger *slog.Logger) (*Member, error) {
	m := &Member{
		store: store, logger: logger, react: func(metadata.Delta) {},
		proposals: make(chan *proposal), stopped: make(chan struct{}),
	}
	m.image.Store(metadata.Empty())
	if _, err := m.catchUp(ctx); err != nil {
		return nil, err
	}
	clusterID, storeID := uuid.New().String(), uuid.New()
	return m, m.commitNow(ctx, func(d *metadata.Draft) error {
		controller.Found(d, clusterID, storeID)
		return nil
	})
}

// Join registers the broker, calls react with the image and with every later change, and makes the broker live.
// React runs on one goroutine at a time, and must not wait for a commit.
func (m *Member) Join(ctx context.Context, self metadata.Broker, react func(metadata.Delta)) error {
	err := m.commitNow(ctx, func(d *metadata.Draft) error {
		m.self = controller.Register(d, self)
		return nil
	}, controller.Settle)
	if err != nil {
		return fmt.Errorf("registering broker %d: %w", self.ID, err)
	}

	m.react = react
	react(m.Image().Since(metadata.Empty()))

	err = m.commitNow(ctx, func(d *metadata.Draft) error {
		controller.Unfence(d, m.self)
		return nil
	}, controller.Settle)
	if err != nil {
		return fmt.Errorf("unfencing broker %d: %w", self.ID, err)
	}

	ctx, m.stop = context.WithCancel(context.WithoutCancel(ctx))
	go m.follow(ctx)
	return nil
}

// Close stops following the store.
func (m *Member) Close() {
	if m.stop != nil {
		m.stop()
		<-m.stopped
	}
}

// Image returns the latest image.
func (m *Member) Image() *metadata.Image { return m.image.Load() }

// Self returns this run of the broker.
func (m *Member) Self() metadata.Incarnation { return m.self }

func (m *Member) follow(ctx context.Context) {
	defer close(m.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-m.proposals:
			m.commitAll(ctx, m.gather(first))
		case <-m.store.Changed(m.Image().Revision):
			if _, err := m.catchUp(ctx); err != nil && ctx.Err() == nil {
				m.logger.Error("cannot read the metadata", "error", err)
				select {
				case <-ctx.Done():
				case <-time.After(retryDelay):
				}
			}
		}
	}
}

// catchUp applies what the store holds beyond the image, and reports whether there was anything.
func (m *Member) catchUp(ctx context.Context) (bool, error) {
	commits, err := m.store.Since(ctx, m.Image().Revision)
	if err != nil {
		return false, err
	}
	for _, c := range commits {
		if err := m.apply(c); err != nil {
			return false, err
		}
	}
	return len(commits) > 0, nil
}

func (m *Member) apply(c metadata.Commit) error {
	delta, err := m.Image().Apply(c)
	if err != nil {
		return err
	}
	m.react(delta)
	m.image.Store(delta.After)
	return nil
}
