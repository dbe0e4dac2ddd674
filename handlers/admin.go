package handlers

import (
	"context"
	"slices"
	"time"

	"github.com/klamm/klamm/internal/metadata"
)

// What the handlers that change the metadata share.

// commitTimeout bounds a wait for the metadata store, for requests that bring no timeout.
const commitTimeout = 30 * time.Second

// adminContext bounds a change of metadata by a request's timeout. Old clients send 0 for "do not wait".
func adminContext(ctx context.Context, timeoutMillis int32) (context.Context, context.CancelFunc) {
	if timeoutMillis <= 0 {
		return context.WithTimeout(ctx, commitTimeout)
	}
	return context.WithTimeout(ctx, millis(timeoutMillis))
}

// commitEach makes changes, and returns the outcome of each once every broker knows of those that were made.
func (h *Handlers) commitEach(ctx context.Context, changes []metadata.Change) []error {
	errs := h.cluster.CommitEach(ctx, changes)
	if slices.Contains(errs, nil) {
		h.cluster.Spread(ctx)
	}
	return errs
}

// changesFor makes one change for each item of a request.
func changesFor[T any](items []T, change func(*metadata.Draft, T) error) []metadata.Change {
	changes := make([]metadata.Change, len(items))
	for i, item := range items {
		changes[i] = func(d *metadata.Draft) error { return change(d, item) }
	}
	return changes
}
