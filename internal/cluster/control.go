package cluster

import (
	"context"
	"time"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
)

// control does the controller's work, whenever this broker is the controller. Each change is checked against the
// revision, so one that a deposed controller makes is as right as any other.
func (m *Member) control(ctx context.Context) {
	var rebalance, retry <-chan time.Time
	if config.AutoRebalance.Of(m.settings) {
		ticker := time.NewTicker(config.RebalanceInterval.Of(m.settings))
		defer ticker.Stop()
		rebalance = ticker.C
	}
	widen := func(d *metadata.Draft) error {
		if err := controller.Widen(d, metadata.OffsetsTopic, int(config.OffsetsTopicReplication.Of(m.settings))); err != nil {
			return err
		}
		return controller.Widen(d, metadata.TransactionsTopic, int(config.TransactionsTopicReplication.Of(m.settings)))
	}

	for done := metadata.Empty(); ; {
		v := m.view.Load()
		inOffice := v.image.Controller.ID == m.self.ID
		// Whoever changed the brokers may have stopped halfway through the elections.
		if inOffice && ((metadata.Delta{Before: done, After: v.image}).BrokersChanged() ||
			done.Topic(metadata.OffsetsTopic) != v.image.Topic(metadata.OffsetsTopic) ||
			done.Topic(metadata.TransactionsTopic) != v.image.Topic(metadata.TransactionsTopic)) {
			if m.commitIfAny(ctx, controller.Settle) == nil && m.commitIfAny(ctx, widen) == nil {
				done = v.image
			} else {
				retry = time.After(retryDelay)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-v.stale:
		case <-retry:
		case <-rebalance:
			if inOffice {
				_ = m.commitIfAny(ctx, controller.Rebalance) // or at the next tick
			}
		}
	}
}

// commitIfAny spares the store a change that has nothing to do.
func (m *Member) commitIfAny(ctx context.Context, change metadata.Change) error {
	if draft := m.Image().Edit(); draft.Try(change) == nil && !draft.Edited() {
		return nil
	}
	return m.Commit(ctx, change)
}

// Report commits what replicas report. It first gives way to an election that is about to begin.
func (m *Member) Report(ctx context.Context, reports []metadata.Report) error {
	calm, cancel := context.WithTimeout(ctx, 2*config.SuspicionTimeout.Of(m.settings))
	defer cancel()
	_ = m.Await(calm, func(image *metadata.Image) bool { return !image.AnySuspected() }) // or it has waited enough

	changes := make([]metadata.Change, len(reports))
	for i, r := range reports {
		changes[i] = always(func(d *metadata.Draft) { controller.Hear(d, r) })
	}
	for _, err := range m.CommitEach(ctx, changes) {
		if err != nil {
			return err
		}
	}
	return nil
}
