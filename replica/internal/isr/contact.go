package isr

import (
	"sync"
	"time"

	"github.com/klamm/klamm/internal/metadata"
)

// Contact is a follower's fetch session, as all the partitions in it see it. A fetch names only those that moved, and
// counts for the others too. It is safe for concurrent use.
type Contact struct {
	Run metadata.Incarnation

	mu                       sync.Mutex
	heard, answered, vouched time.Time
}

// Heard notes that a fetch has arrived.
func (c *Contact) Heard(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// It may have been on its way for any time. All that is sure is that it was sent after the last answer.
	c.heard, c.vouched = now, c.answered
}

// Answered notes that its response is about to leave.
func (c *Contact) Answered(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answered = now
}

func (c *Contact) times() (heard, vouched time.Time) {
	if c == nil {
		return heard, vouched
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.heard, c.vouched
}
