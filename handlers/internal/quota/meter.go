package quota

import (
	"math"
	"sync"
	"time"
)

// generationSize is half of the accounts that a meter keeps.
const generationSize = 50_000

// Meter counts the bytes of each account. They drain away at its rate, and a client waits while more than a burst is left.
type Meter struct {
	burst time.Duration

	mu sync.Mutex
	// Once recent is full it becomes older, and the accounts that were not used meanwhile are forgotten.
	recent, older map[uint64]account
}

type account struct {
	bytes float64
	at    time.Time
}

// NewMeter returns a meter that lets a rested client use that much time's worth of its rate at once.
func NewMeter(burst time.Duration) *Meter {
	return &Meter{burst: burst, recent: map[uint64]account{}}
}

// BurstBytes is what a rested client may use at once.
func (m *Meter) BurstBytes(a Allowance) int32 {
	return int32(min(math.Ceil(a.rate*m.burst.Seconds()), math.MaxInt32))
}

// Charge adds bytes to an account, and returns the milliseconds until it is within its quota again.
func (m *Meter) Charge(a Allowance, bytes int, now time.Time) (throttleMillis int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	used, isRecent := m.recent[a.account]
	if !isRecent {
		if used = m.older[a.account]; len(m.recent) >= generationSize {
			m.recent, m.older = map[uint64]account{}, m.recent
		}
	}
	if now.After(used.at) { // callers read the clock before they get the lock
		used = account{max(used.bytes-a.rate*now.Sub(used.at).Seconds(), 0), now}
	}
	used.bytes += float64(bytes)
	m.recent[a.account] = used
	millis := used.bytes*1000/a.rate - float64(m.burst.Milliseconds())
	return int32(min(math.Ceil(max(millis, 0)), math.MaxInt32))
}
