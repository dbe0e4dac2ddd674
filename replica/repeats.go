package replica

import (
	"sync/atomic"
	"time"
)

// repeats notices a consumer that asks again for what was just sent, as one does that cannot get past a bad CRC.
// Fetches send bytes without reading them, so the broker has no other sign that they have rotted.
type repeats struct {
	afterLast atomic.Int64 // one more than the offset that was sent last
	checkedIn int64        // a second, under the partition's lock
}

func (r *repeats) sent(offset int64) { r.afterLast.Store(offset + 1) }

// suspicious says yes once a second at most, since consumers that keep up with a log repeat each other all the time.
func (r *repeats) suspicious(offset int64) bool {
	if r.afterLast.Load() != offset+1 {
		return false
	}
	last := r.checkedIn
	r.checkedIn = time.Now().Unix()
	return r.checkedIn != last
}
