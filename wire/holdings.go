package wire

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// What all connections together may hold of decoded requests that are not yet answered and of unread responses.
	heldBytes = 40 << 20
	// Less than this is part of what any connection may cost.
	freeRequestBytes  = 4 << 10
	freeResponseBytes = 16 << 10
)

// holdings bound the memory that clients can keep for as long as they like. A queue for it would let them stop everyone
// else, so beyond the limit the connection that has kept the most for the longest is closed.
type holdings struct {
	limit               int64
	began               time.Time
	requests, responses heldKind

	mu  sync.Mutex
	all map[*holding]struct{} // of the connections that have ever held anything
}

// heldKind is counted apart, so that slow readers do not slow producers down.
type heldKind struct {
	in    *holdings
	what  string
	free  int64
	total atomic.Int64
}

func newHoldings() *holdings {
	hs := &holdings{limit: heldBytes, began: time.Now(), all: map[*holding]struct{}{}}
	hs.requests = heldKind{in: hs, what: "requests that are not yet answered", free: freeRequestBytes}
	hs.responses = heldKind{in: hs, what: "responses that the client has not read", free: freeResponseBytes}
	return hs
}

// crowd is where a kind is slowed down. With both kinds there, what is under way still fits.
func (hs *holdings) crowd() int64 { return hs.limit * 2 / 5 }

// holding is one connection's part of a kind. Within the limit, only its first use takes a lock.
type holding struct {
	of   *heldKind
	conn *conn

	bytes   atomic.Int64
	changed atomic.Int64 // nanoseconds since the holdings began
	listed  atomic.Bool
}

// take counts memory, and returns what to give back.
func (h *holding) take(bytes int) int64 {
	if int64(bytes) < h.of.free {
		return 0
	}
	hs := h.of.in
	if !h.listed.Swap(true) {
		hs.mu.Lock()
		hs.all[h] = struct{}{}
		hs.mu.Unlock()
	}
	taken := min(int64(bytes), hs.crowd()) // one that is larger is allowed, and leaves room for others
	h.changed.Store(int64(time.Since(hs.began)))
	h.bytes.Add(taken)
	h.of.total.Add(taken)
	if hs.requests.total.Load()+hs.responses.total.Load() > hs.limit {
		hs.shed()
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
		hs := h.of.in
		hs.mu.Lock()
		defer hs.mu.Unlock()
		delete(hs.all, h)
	}
}

func (h *holding) age(now time.Duration) time.Duration { return now - time.Duration(h.changed.Load()) }

// shed closes connections until the open ones are within the limit.
func (hs *holdings) shed() {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for now := time.Since(hs.began); ; {
		var worst *holding
		var open int64
		var most float64
		for h := range hs.all {
			if bytes := h.bytes.Load(); bytes > 0 && h.conn.ctx.Err() == nil {
				if weight := float64(bytes) * h.age(now).Seconds(); worst == nil || weight > most {
					worst, most = h, weight
				}
				open += bytes
			}
		}
		if open <= hs.limit {
			return
		}
		worst.conn.close(faultf("it holds %d bytes of %s, and all connections together may hold %d of requests and responses",
			worst.bytes.Load(), worst.of.what, hs.limit))
	}
}

func (k *heldKind) crowded() bool { return k.total.Load() > k.in.crowd() }

// awaitRoom gives clients that do read a tick to catch up, so that a slow network does not get them closed.
func (k *heldKind) awaitRoom(ctx context.Context) {
	if !k.crowded() || k.moving() <= k.in.crowd() {
		return
	}
	select {
	case <-time.After(tick):
	case <-ctx.Done():
	}
}

// moving returns what is held by connections that have not stalled.
func (k *heldKind) moving() (bytes int64) {
	hs := k.in
	hs.mu.Lock()
	defer hs.mu.Unlock()
	now := time.Since(hs.began)
	for h := range hs.all {
		if h.of == k && h.age(now) < stallGrace {
			bytes += h.bytes.Load()
		}
	}
	return bytes
}
