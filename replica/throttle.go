package replica

import (
	"slices"
	"strconv"
	"sync"
	"time"
)

// throttle holds replication to a rate. Bytes are sent first and paid for afterwards, since a batch is all or nothing.
type throttle struct {
	mu        sync.Mutex
	rate      int64 // bytes per second
	paidUntil time.Time
}

func (t *throttle) setRate(rate int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if rate != t.rate {
		t.rate, t.paidUntil = rate, time.Time{}
	}
}

// owed returns how long it is until more may be sent.
func (t *throttle) owed(now time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return max(t.paidUntil.Sub(now), 0)
}

func (t *throttle) spend(bytes int, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A second's credit makes up for the time that a follower takes to come back.
	if credit := now.Add(-time.Second); t.paidUntil.Before(credit) {
		t.paidUntil = credit
	}
	t.paidUntil = t.paidUntil.Add(time.Duration(float64(bytes) / float64(max(t.rate, 1)) * float64(time.Second)))
}

// throttledReplicas is the value of a setting such as leader.replication.throttled.replicas.
type throttledReplicas map[string]bool

func throttled(entries []string) throttledReplicas {
	set := throttledReplicas{}
	for _, entry := range entries {
		set[entry] = true
	}
	return set
}

// throttles reports, under the lock, whether the list names this replica. A follower in the ISR is never held back.
func (p *Partition) throttles(list throttledReplicas, follower int32) bool {
	if len(list) == 0 || slices.Contains(p.state.ISR, follower) {
		return false
	}
	return list["*"] || list[strconv.Itoa(int(p.id.Index))+":"+strconv.Itoa(int(p.manager.self.ID))]
}
