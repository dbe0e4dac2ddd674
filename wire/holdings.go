package wire

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// What all connections together may hold of decoded requests that are not yet answered, and of unread responses.
	heldRequestsBytes  = 32 << 20
	heldResponsesBytes = 32 << 20
	// Less than this is part of what any connection may cost.
	freeRequestBytes  = 4 << 10
	freeResponseBytes = 16 << 10
)

// holdings bound the memory that clients can keep for as long as they like. A queue for it would let them stop everyone
// else, so beyond the limit the connection that has kept the most for the longest is closed.
type holdings struct {
	what        string
	limit, free int64
	began       time.Time
	total       atomic.Int64

	mu  sync.Mutex
	all map[*holding]struct{} // of the connections that have ever held anything
}

func newHoldings(what string, limit, free int64) *holdings {
	return &holdings{what: what, limit: limit, free: free, began: time.Now(), all: map[*holding]struct{}{}}
}

// holding is one connection's part. Within the limit, only its first use takes a lock.
type holding struct {
	of   *holdings
	conn *conn

	bytes   atomic.Int64
	changed atomic.Int64 // nanoseconds since the holdings began
	listed  atomic.Bool
}

// take counts memory, and returns what to give back.
func (h *holding) take(bytes int) int64 {
	of := h.of
	if int64(bytes) < of.free {
		return 0
	}
	if !h.listed.Swap(true) {
		of.mu.Lock()
		of.all[h] = struct{}{}
		of.mu.Unlock()
	}
	taken := min(int64(bytes), of.limit/2) // one that is larger is allowed, and leaves room for others
	h.changed.Store(int64(time.Since(of.began)))
	if h.bytes.Add(taken); of.total.Add(taken) > of.limit {
		of.shed()
	}
	return taken
}

func (h *holding) giveBack(taken int64) {
	if taken > 0 {
		h.bytes.Add(-taken)
		h.of.total.Add(-taken)
	}
}

// end comes once the connection has no goroutine left.
func (h *holding) end() {
	if h.listed.Load() {
		h.giveBack(h.bytes.Load())
		h.of.mu.Lock()
		defer h.of.mu.Unlock()
		delete(h.of.all, h)
	}
}

func (h *holding) age(now time.Duration) time.Duration { return now - time.Duration(h.changed.Load()) }

// shed closes connections until the open ones are within the limit.
func (of *holdings) shed() {
	of.mu.Lock()
	defer of.mu.Unlock()
	for now := time.Since(of.began); ; {
		var worst *holding
		var open int64
		var most float64
		for h := range of.all {
			if bytes := h.bytes.Load(); bytes > 0 && h.conn.ctx.Err() == nil {
				if weight := float64(bytes) * h.age(now).Seconds(); worst == nil || weight > most {
					worst, most = h, weight
				}
				open += bytes
			}
		}
		if open <= of.limit {
			return
		}
		worst.conn.close(faultf("it holds %d bytes of %s, and all connections together may hold %d", worst.bytes.Load(), of.what, of.limit))
	}
}

func (of *holdings) crowded() bool { return of.total.Load() > of.limit/2 }

// awaitRoom gives clients that do read a tick to catch up, so that a slow network does not get them closed.
func (of *holdings) awaitRoom(ctx context.Context) {
	if !of.crowded() || of.moving() <= of.limit/2 {
		return
	}
	select {
	case <-time.After(tick):
	case <-ctx.Done():
	}
}

// moving returns what is held by connections that have not stalled.
func (of *holdings) moving() (bytes int64) {
	of.mu.Lock()
	defer of.mu.Unlock()
	now := time.Since(of.began)
	for h := range of.all {
		if h.age(now) < stallGrace {
			bytes += h.bytes.Load()
		}
	}
	return bytes
}
