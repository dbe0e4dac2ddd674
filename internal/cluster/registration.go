package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/metadata"
)

var errRegisteredMeanwhile = errors.New("another process is registering with the same id")

// Register records this run of the broker, fenced. cleanEpoch is that of the run which closed its data folder cleanly.
func (m *Member) Register(ctx context.Context, self metadata.Broker, cleanEpoch int64) error {
	last, err := m.awaitVacancy(ctx, self)
	var run metadata.Incarnation
	if err == nil {
		err = m.commitNow(ctx, func(d *metadata.Draft) error {
			if b := d.Broker(self.ID); b != nil && b.Directory != self.Directory && b.Incarnation != last {
				return errRegisteredMeanwhile
			}
			run = controller.Register(d, self, cleanEpoch)
			return nil
		}, controller.Settle)
	}
	if err == nil {
		m.self = run
		_, err = m.store.Renew(ctx, run)
	}
	if err != nil {
		return fmt.Errorf("registering broker %d: %w", self.ID, err)
	}
	return nil
}

// awaitVacancy returns the run that this one is to replace. The lock on the data folder proves that an earlier run in
// it is over. One in another folder must be absent, which takes a session's time if it was killed.
func (m *Member) awaitVacancy(ctx context.Context, self metadata.Broker) (metadata.Incarnation, error) {
	last := m.Image().Broker(self.ID)
	if last == nil {
		return metadata.Incarnation{}, nil
	}
	for first := true; last.Directory != self.Directory; first = false {
		present, changed, err := m.store.Present(ctx)
		if err != nil || !slices.Contains(present, last.Incarnation) {
			return last.Incarnation, err
		}
		if first {
			m.logger.Warn("a broker with this id and another data folder is in the cluster; waiting for its session to end", "id", self.ID)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return last.Incarnation, ctx.Err()
		case <-time.After(2 * m.store.Timeout()): // anew each time: a restarted ZooKeeper renews a dead broker's session too
			e, _ := last.Endpoint(last.PeerListener)
			return last.Incarnation, fmt.Errorf("the broker at %s:%d is running with this id: give each broker its own", e.Host, e.Port)
		}
	}
	return last.Incarnation, nil
}

// Join makes the broker live, and has it take up a member's duties.
func (m *Member) Join(ctx context.Context) error {
	err := m.renew(ctx)
	if err == nil {
		err = m.unfence(ctx)
	}
	if err != nil {
		return fmt.Errorf("unfencing broker %d: %w", m.self.ID, err)
	}
	m.duties.start(m.keepLease, m.watchPeers, m.judgeSuspects, m.fenceAbsentees, m.control)
	return nil
}

func (m *Member) unfence(ctx context.Context) error {
	return m.Commit(ctx, func(d *metadata.Draft) error { return controller.Unfence(d, m.self) })
}

// Leave hands the broker's partitions over, and returns once their new leaders know.
func (m *Member) Leave() {
	m.duties.stop()
	if !m.Leased(time.Now()) {
		return // it has nothing to hand over, or no store to do so in
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*m.store.Timeout())
	defer cancel()
	err := m.fence(ctx, func(d *metadata.Draft) { controller.Fence(d, m.self) })
	if err != nil {
		m.logger.Warn("stopping without handing the partitions over", "error", err)
		return
	}
	m.Spread(ctx)
}

// fence commits a change that may fence brokers, and the elections that follow from it.
func (m *Member) fence(ctx context.Context, change func(*metadata.Draft)) error {
	return errors.Join(m.CommitEach(ctx, []metadata.Change{always(change), controller.Settle})...)
}

// always is for a change that cannot fail.
func always(change func(*metadata.Draft)) metadata.Change {
	return func(d *metadata.Draft) error {
		change(d)
		return nil
	}
}
