package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/klamm/klamm/internal/metadata"
)

// renewals is how many fit into the time that a lease lasts.
const renewals = 4

// lease is the time for which the store keeps this run present. A broker that is cut off or frozen is not told that
// its session has ended, so it counts for itself.
type lease struct {
	live     atomic.Bool // the image shows this run unfenced
	until    atomic.Pointer[time.Time]
	regained atomic.Pointer[time.Time] // after it last ran out
}

// Leased reports whether the broker may act as a leader: as far as it can know, nobody has fenced it.
func (m *Member) Leased(now time.Time) bool {
	until := m.lease.until.Load()
	return until != nil && now.Before(*until) && m.lease.live.Load()
}

// renew dates the lease from its sending. It counts once the image holds every fence that came before it.
func (m *Member) renew(ctx context.Context) error {
	until := time.Now().Add(m.store.Timeout())
	revision, err := m.store.Renew(ctx, m.self)
	if err == nil {
		err = m.Await(ctx, func(image *metadata.Image) bool { return image.Revision >= revision })
	}
	if err != nil {
		return err
	}
	if last, now := m.lease.until.Swap(&until), time.Now(); last != nil && now.After(*last) {
		m.lease.regained.Store(&now)
	}
	return nil
}

// keepLease also returns the broker to the cluster when it finds itself fenced.
func (m *Member) keepLease(ctx context.Context) {
	fenced := func(image *metadata.Image) bool { return !image.LiveRun(m.self) }
	for ctx.Err() == nil {
		turn, cancel := context.WithTimeout(ctx, m.store.Timeout()/renewals)
		_ = m.Await(turn, fenced) // or it is time anyway
		cancel()
		for ctx.Err() == nil {
			err := m.renew(ctx)
			if err == nil && fenced(m.Image()) {
				m.logger.Warn("the cluster has fenced this broker, which it could not reach; joining again")
				err = m.unfence(ctx)
			}
			if err == nil {
				break
			}
			sleep(ctx, retryDelay) // the store has said why
		}
	}
}
