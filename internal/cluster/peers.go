package cluster

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
)

const (
	// watched is how many peers a broker keeps a connection to: those that follow it in the order of ids.
	watched = 3

	// An accuser that is proved wrong pauses, for twice as long each time.
	firstPause, longestPause = time.Second, time.Minute
)

// watchPeers notices a dead broker long before its session ends, since its connections close with it.
func (m *Member) watchPeers(ctx context.Context) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	stops := map[metadata.Incarnation]context.CancelFunc{}
	for {
		v := m.view.Load()
		wanted := m.successors(v.image)
		for run, stop := range stops {
			if !slices.Contains(wanted, run) {
				stop()
				delete(stops, run)
			}
		}
		for _, run := range wanted {
			if stops[run] == nil {
				watch, stop := context.WithCancel(ctx)
				stops[run] = stop
				watchers.Go(func() { m.watch(watch, run) })
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-v.stale:
		}
	}
}

func (m *Member) successors(image *metadata.Image) (runs []metadata.Incarnation) {
	live := image.LiveBrokers()
	self := slices.IndexFunc(live, func(b *metadata.Broker) bool { return b.Incarnation == m.self })
	for i := 1; self >= 0 && i < len(live) && i <= watched; i++ {
		runs = append(runs, live[(self+i)%len(live)].Incarnation)
	}
	return runs
}

func (m *Member) watch(ctx context.Context, run metadata.Incarnation) {
	for pause := firstPause; ctx.Err() == nil; {
		conn, err := m.dial(ctx, run.ID)
		if err == nil {
			err = m.keepInTouch(conn)
			if pause = firstPause; !errors.Is(err, os.ErrDeadlineExceeded) { // a connection may break for reasons of its own
				continue
			}
		}
		if ctx.Err() != nil {
			return
		}
		m.logger.Warn("cannot reach a broker", "id", run.ID, "error", err)
		_ = m.Commit(ctx, always(func(d *metadata.Draft) { controller.Suspect(d, m.self, run) })) // or at the next try
		sleep(ctx, pause)
		pause = min(2*pause, longestPause)
	}
}

func (m *Member) dial(ctx context.Context, id int32) (*peer.Conn, error) {
	return m.dialer.Dial(ctx, m.Image(), id, m.store.Timeout()/2)
}

// keepInTouch returns when the connection has failed. Its questions find a broker that is frozen or cut off.
func (m *Member) keepInTouch(conn *peer.Conn) (err error) {
	defer conn.Close()
	for err == nil {
		if err = conn.Idle(m.store.Timeout() / 12); err == nil {
			_, err = conn.Revision()
		}
	}
	return err
}

// Spread waits until every live broker serves this one's image or a later one, so that a client who is told of a change
// finds it everywhere. It gives up on those that it cannot reach for a session's time.
func (m *Member) Spread(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, m.store.Timeout())
	defer cancel()
	image := m.Image()
	var asking sync.WaitGroup
	for _, b := range image.LiveBrokers() {
		if b.ID != m.self.ID {
			asking.Go(func() { m.spreadTo(ctx, b.Incarnation, image.Revision) })
		}
	}
	asking.Wait()
}

func (m *Member) spreadTo(ctx context.Context, run metadata.Incarnation, revision int64) {
	const longestPoll = 50 * time.Millisecond
	var conn *peer.Conn
	for pause := time.Millisecond; m.Image().LiveRun(run); pause = min(2*pause, longestPoll) {
		if conn == nil {
			// Those who watch it act on a failure. A broker that has left may have been the last of them.
			if conn, _ = m.dial(ctx, run.ID); conn == nil && !m.Image().LiveRun(m.self) {
				return
			}
		}
		if conn != nil {
			served, err := conn.Revision()
			if err != nil {
				conn.Close()
				conn = nil
			} else if served >= revision {
				break
			}
		}
		if !sleep(ctx, pause) {
			break
		}
	}
	if conn != nil {
		conn.Close()
	}
}
