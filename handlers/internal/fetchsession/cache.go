// Package fetchsession reads the partitions of a Fetch, waits for more, and remembers them between requests
// (KIP-227).
//
// Every Fetch runs in a Session; only those in the Cache outlive their request. A session watches its partitions
// and reads just the ones that changed, so a quiet partition costs it nothing. One request has it at a time.
package fetchsession

import (
	"container/list"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/auth/acl"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/replica"
)

const (
	// maxCachedBytes bounds the memory of consumers' cached sessions, and maxBytes that of those and the ones that wait.
	maxCachedBytes, maxBytes = 28 << 20, 36 << 20
	// A session of up to freeBytes may always wait.
	freeBytes = 4 << 10
	// A session unused for evictAfter gives way to a new one. Until then the newcomer fetches without a session.
	evictAfter = 2 * time.Minute

	// The epochs of a request that lists all of its partitions.
	epochOpen  = 0
	epochClose = -1
)

// Cache holds the sessions that clients may continue.
type Cache struct {
	slots      int
	room       int // in bytes
	evictAfter time.Duration
	nudges     chan struct{} // nil unless the cache is a follower's

	mu      sync.Mutex
	byID    map[int32]*Session
	byUse   list.List // of *Session, least recently used first
	bytes   int       // of the cached sessions, and of dropped ones that a request still has
	waiting int       // the bytes of the others that wait
}

// cached is the part of a session that the cache's lock guards.
type cached struct {
	id, epoch int32
	owner     acl.Client
	byTopicID bool
	busy      bool
	lastUsed  time.Time
	charged   int           // to the cache's bytes if it has an id, and otherwise to its waiting
	element   *list.Element // nil unless the session is in the cache
}

// NewCache returns a cache with room for that many sessions.
func NewCache(slots int) *Cache {
	return &Cache{slots: slots, room: maxCachedBytes, evictAfter: evictAfter, byID: map[int32]*Session{}}
}

// Request is the part of a Fetch that says which partitions it is about.
type Request struct {
	ID, Epoch int32
	ByTopicID bool
	Wanted    []Wanted
	Forgotten []Key
	// Follower is the run that a replica says it is, and nil for a consumer.
	Follower *metadata.Incarnation
	// Owner is the only client that can continue or close the session, and Rights changes whenever the ACLs do.
	// Without an authorizer both are zero.
	Owner  acl.Client
	Rights int64
}

// Open returns the session for a request. The caller must call its Finish.
func (c *Cache) Open(req Request) (*Session, error) {
	if req.Epoch == epochOpen || req.Epoch == epochClose {
		s := newSession(c)
		s.owner, s.rights = req.Owner, req.Rights
		if req.Follower != nil {
			s.follower = replica.NewFollower(*req.Follower)
		}
		s.want(req.Wanted)
		if req.ID != 0 || req.Epoch == epochOpen {
			c.replace(req, s)
		} else if len(req.Wanted) == 0 {
			c.nudge()
		}
		return s.begin(), nil
	}

	s, err := c.claim(req)
	if err != nil {
		return nil, err
	}
	s.incremental = true
	s.want(req.Wanted)
	s.forget(req.Forgotten)
	s.recheck(req.Rights)
	if !c.resize(s) {
		c.release(s)
		return nil, kerr.FetchSessionIDNotFound
	}
	return s.begin(), nil
}

// replace drops the session that a full request names, and caches the new one if it is asked for and fits.
func (c *Cache) replace(req Request, s *Session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.byID[req.ID]; old != nil && old.owner == req.Owner {
		c.drop(old)
	}
	if req.Epoch == epochClose || !c.makeRoom(1, s.peakBytes) {
		return
	}
	for s.id == 0 || c.byID[s.id] != nil {
		s.id = rand.Int32()
	}
	s.epoch, s.byTopicID, s.busy, s.lastUsed, s.charged = 1, req.ByTopicID, true, time.Now(), s.peakBytes
	s.element, s.watching = c.byUse.PushBack(s), true
	c.byID[s.id] = s
	c.bytes += s.charged
}

func (c *Cache) claim(req Request) (*Session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.byID[req.ID]
	switch {
	case s == nil || s.owner != req.Owner || (s.follower == nil) != (req.Follower == nil):
		return nil, kerr.FetchSessionIDNotFound
	case s.epoch != req.Epoch || s.busy:
		return nil, kerr.InvalidFetchSessionEpoch
	case s.byTopicID != req.ByTopicID:
		return nil, kerr.FetchSessionTopicIDError
	}
	s.epoch = s.epoch%math.MaxInt32 + 1
	s.busy, s.lastUsed = true, time.Now()
	c.byUse.MoveToBack(s.element)
	return s, nil
}

// resize counts a claimed session's memory again. One that no longer fits is dropped; so is an empty one.
func (c *Cache) resize(s *Session) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	fits := c.makeRoom(0, s.peakBytes-s.charged)
	if s.element != nil {
		c.bytes += s.peakBytes - s.charged
		s.charged = s.peakBytes
		if !fits || len(s.entries) == 0 {
			c.drop(s)
		}
	}
	return fits
}

func (c *Cache) makeRoom(sessions, bytes int) bool {
	for len(c.byID)+sessions > c.slots || c.bytes+bytes > c.room {
		oldest := c.byUse.Front()
		if oldest == nil || time.Since(oldest.Value.(*Session).lastUsed) < c.evictAfter {
			return false
		}
		c.drop(oldest.Value.(*Session))
	}
	return true
}

// drop takes a session out of the cache. If a request has it, that request ends its watches.
func (c *Cache) drop(s *Session) {
	delete(c.byID, s.id)
	c.byUse.Remove(s.element)
	s.element = nil
	if !s.busy {
		c.bytes -= s.charged
		s.unwatchAll()
	}
}

// release ends a request's hold on a session, and returns the id to continue with, or 0.
func (c *Cache) release(s *Session) int32 {
	if s.id != 0 || s.charged > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		switch s.busy = false; {
		case s.element != nil:
			return s.id
		case s.id != 0:
			c.bytes -= s.charged
		default:
			c.waiting -= s.charged
		}
	}
	s.unwatchAll()
	return 0
}

// MayWait reports whether there is room to keep the session for as long as its client wants to wait.
func (s *Session) MayWait() bool {
	if s.id != 0 || s.peakBytes <= freeBytes {
		return true
	}
	c := s.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes+c.waiting+s.peakBytes > maxBytes {
		return false
	}
	s.charged = s.peakBytes
	c.waiting += s.charged
	return true
}
