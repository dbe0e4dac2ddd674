package replica

import (
	"sync/atomic"
	"time"
)

const (
	repeatCheckInterval = time.Second      // consumers that keep up with a log repeat each other all the time
	repeatMemory        = 10 * time.Second // after that, whoever was furthest behind may have moved on
)

// repeats notices a consumer that asks again for what it was sent, as one does that cannot get past a bad CRC.
// Fetches send bytes without reading them, so the broker has no other sign that they have rotted. Such a consumer
// soon is the furthest behind, so only the lowest offset is kept.
type repeats struct {
	afterLowest atomic.Int64 // one more than the lowest offset sent since the last check; 0 for none

	// These are under the partition's lock.
	checked, forgotten time.Time
}

func (r *repeats) sent(offset int64) {
	if after := r.afterLowest.Load(); after == 0 || offset+1 < after {
		r.afterLowest.Store(offset + 1)
	}
}

// suspicious reports whether a read from offset should be checked.
func (r *repeats) suspicious(offset int64, now time.Time) bool {
	check := r.afterLowest.Load() == offset+1 && now.Sub(r.checked) >= repeatCheckInterval
	if check {
		r.checked = now
	}
	if check || now.Sub(r.forgotten) >= repeatMemory {
		r.forgotten = now
		r.afterLowest.Store(0)
	}
	return check
}
