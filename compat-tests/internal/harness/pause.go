//go:build compat

package harness

import (
	"context"
	"time"
)

// Pause paces a load, and reports whether ctx is still alive. To wait for a condition, use Eventually.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
