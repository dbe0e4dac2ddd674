package fetchsession

import "sync"

// followerBytes has room for all the partitions that a cluster may have.
const followerBytes = 250_000 * entryBytes

// Followers keeps a session for each other broker, apart from those of consumers, so that no crowd can evict one.
// The zero value is ready. The caller bounds the ids.
type Followers struct {
	mu     sync.Mutex
	caches map[int32]*Cache
}

// Of returns the cache of a broker. A new session in it replaces the last.
func (f *Followers) Of(broker int32) *Cache {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.caches[broker] == nil {
		if f.caches == nil {
			f.caches = map[int32]*Cache{}
		}
		f.caches[broker] = &Cache{slots: 1, room: followerBytes, byID: map[int32]*Session{}, nudges: make(chan struct{}, 1)}
	}
	return f.caches[broker]
}

// nudge ends the wait of a follower's fetch, or of the one that is on its way.
func (c *Cache) nudge() {
	select {
	case c.nudges <- struct{}{}:
	default:
	}
}
