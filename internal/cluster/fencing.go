package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
)

// mayFence leaves fencing to the controller. If that is in doubt itself, it falls to the first broker that is not.
func (m *Member) mayFence(image *metadata.Image, inDoubt func(*metadata.Broker) bool) bool {
	if b := image.Broker(image.Controller.ID); b != nil && !inDoubt(b) {
		return b.Incarnation == m.self
	}
	sound := slices.DeleteFunc(image.LiveBrokers(), inDoubt)
	return len(sound) > 0 && sound[0].Incarnation == m.self
}

// judgeSuspects answers for this broker when it is suspected, and fences the others that do not answer in time.
func (m *Member) judgeSuspects(ctx context.Context) {
	type suspicion struct {
		run      metadata.Incarnation
		revision int64
	}
	suspected := func(b *metadata.Broker) bool { return b.Suspected != 0 }
	deadlines := map[suspicion]time.Time{}
	for {
		v, now := m.view.Load(), time.Now()
		var next <-chan time.Time
		open, soonest := map[suspicion]time.Time{}, time.Time{}
		for _, b := range v.image.LiveBrokers() {
			s := suspicion{b.Incarnation, b.Suspected}
			if !suspected(b) {
				continue
			}
			if open[s] = deadlines[s]; open[s].IsZero() {
				open[s] = now.Add(config.SuspicionTimeout.Of(m.settings))
			}
			again := open[s]
			switch {
			case s.run == m.self:
				m.logger.Warn("another broker cannot reach this one: check advertised.listeners and the network")
				_ = m.Commit(ctx, always(func(d *metadata.Draft) { controller.Acquit(d, s.run) })) // or at the next try
				again = now.Add(retryDelay)
			case !now.Before(again):
				if m.mayFence(v.image, suspected) {
					_ = m.fence(ctx, func(d *metadata.Draft) { controller.Convict(d, s.run, s.revision) }) // or at the next try
				}
				again = now.Add(retryDelay)
			}
			if soonest.IsZero() || again.Before(soonest) {
				soonest, next = again, time.After(time.Until(again))
			}
		}
		deadlines = open
		select {
		case <-ctx.Done():
			return
		case <-v.stale:
		case <-next:
		}
	}
}

// fenceAbsentees fences the brokers whose sessions have ended.
func (m *Member) fenceAbsentees(ctx context.Context) {
	for ctx.Err() == nil {
		image := m.Image() // first, since a broker is present before it is live
		present, changed, err := m.store.Present(ctx)
		absent := func(b *metadata.Broker) bool { return !slices.Contains(present, b.Incarnation) }
		if err != nil || slices.ContainsFunc(image.LiveBrokers(), absent) {
			if err == nil && m.steady() && m.mayFence(image, absent) {
				_ = m.fence(ctx, func(d *metadata.Draft) { // or at the next try
					for _, b := range image.LiveBrokers() {
						if absent(b) && d.Broker(b.ID) == b {
							controller.Fence(d, b.Incarnation)
						}
					}
				})
			}
			sleep(ctx, retryDelay)
			continue
		}
		m.awaitBrokers(ctx, image, changed)
	}
}

// steady is false for a while after this broker was out of touch. If the store was at fault, the others need that
// time to come back too.
func (m *Member) steady() bool {
	regained := m.lease.regained.Load()
	return m.Leased(time.Now()) && (regained == nil || time.Since(*regained) > m.store.Timeout()/2)
}

// awaitBrokers returns when the registrations differ from those of an image, or on a signal.
func (m *Member) awaitBrokers(ctx context.Context, image *metadata.Image, signal <-chan struct{}) {
	for v := m.view.Load(); !(metadata.Delta{Before: image, After: v.image}).BrokersChanged(); v = m.view.Load() {
		select {
		case <-v.stale:
		case <-signal:
			return
		case <-ctx.Done():
			return
		}
	}
}
