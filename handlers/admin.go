package handlers

import (
	"context"
	"iter"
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

// distinct yields the first item with each key, and whether another has that key too.
func distinct[T any, K comparable](items []T, key func(T) K) iter.Seq2[T, bool] {
	return func(yield func(T, bool) bool) {
		counts := make(map[K]int, len(items))
		for _, item := range items {
			counts[key(item)]++
		}
		for _, item := range items {
			if count := counts[key(item)]; count > 0 {
				if delete(counts, key(item)); !yield(item, count > 1) {
					return
				}
			}
		}
	}
}
