package fetchsession

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/replica"
)

// Key names a partition the way its request did: by the topic's name or by its id.
type Key struct {
	Topic     string
	TopicID   uuid.UUID
	Partition int32
}

// Wanted is a partition and where to read it.
type Wanted struct {
	Key
	replica.ReadOptions
}

// entryBytes is what a partition takes in a session, besides the text that its client chose.
const entryBytes = 512

// bytes counts the name twice: an entry keeps that of its first request, and that of its last.
func (w Wanted) bytes() int { return entryBytes + 2*len(w.Topic) + len(w.Rack) }

// Result is what a response says about a partition.
type Result struct {
	Key
	replica.Fetched
	Err error
	// TooLarge says that the response had room left, but not for the partition's first batch.
	TooLarge bool
}

// Limits bound one response.
type Limits struct {
	MinBytes, MaxBytes int
	// Watermarks makes a higher watermark enough to answer a follower with, since consumers read from it.
	Watermarks bool
}

// Find returns the partition that a key names, if this broker may serve it.
type Find func(Key) (*replica.Partition, error)

// Session is the partitions of a Fetch.
type Session struct {
	cached
	cache    *Cache
	follower *replica.Follower // nil for a consumer

	entries     map[Key]*entry
	bytes       int      // what they take
	peakBytes   int      // the most that they took, since a map does not shrink
	turns       int      // the last turn given out
	due         []*entry // to be read; every other entry is watched and had nothing to give
	rights      int64    // under which they were last read
	incremental bool
	watching    bool
	timeout     *time.Timer

	changedMu sync.Mutex // taken under a partition's lock
	changed   []*entry
	wake      chan struct{}
}

type entry struct {
	Wanted
	turn      int // lower turns get the response's bytes first
	due       bool
	forgotten bool

	fetched replica.Fetched
	err     error
	hadRoom bool
	told    offsets

	watched *replica.Partition
	watcher replica.Watcher
	changed bool // under changedMu
}

// offsets are what a client was last told of a partition.
type offsets struct{ logStart, highWatermark, lastStable int64 }

var nothingTold = offsets{-1, -1, -1}

func newSession(cache *Cache) *Session {
	return &Session{cache: cache, entries: map[Key]*entry{}, wake: make(chan struct{}, 1)}
}

func (s *Session) begin() *Session {
	if s.follower != nil {
		s.follower.Heard()
	}
	return s
}

func (s *Session) want(wanted []Wanted) {
	for _, w := range wanted {
		e := s.entries[w.Key]
		if e == nil {
			s.turns++
			e = s.newEntry()
			s.entries[w.Key] = e
		} else {
			s.bytes -= e.bytes()
		}
		s.bytes += w.bytes()
		s.peakBytes = max(s.peakBytes, s.bytes)
		e.Wanted = w
		e.Follower = s.follower
		s.makeDue(e)
	}
}

func (s *Session) newEntry() *entry {
	e := &entry{turn: s.turns, told: nothingTold}
	e.watcher = replica.Watcher{Follower: s.follower, Changed: func() { s.noteChange(e) }}
	return e
}

func (s *Session) forget(keys []Key) {
	for _, key := range keys {
		if e := s.entries[key]; e != nil {
			s.watch(e, nil)
			e.forgotten = true
			s.bytes -= e.bytes()
			delete(s.entries, key)
		}
	}
	if len(keys) > 0 {
		s.collectChanged() // lets go of them, even if this request is never read
	}
}

// recheck has even the quiet partitions looked up again, once what the reader may read has changed.
func (s *Session) recheck(rights int64) {
	if s.rights != rights {
		s.rights = rights
		for _, e := range s.entries {
			s.makeDue(e)
		}
	}
}

func (s *Session) makeDue(e *entry) {
	if !e.due {
		e.due = true
		s.due = append(s.due, e)
	}
}

// Read reads the partitions that may have news, and reports whether that is enough to answer with.
func (s *Session) Read(find Find, limits Limits) bool {
	s.collectChanged()
	size, unknown, urgent := 0, 0, false
	for _, e := range s.due {
		s.read(e, find, limits.MaxBytes-size, size == 0)
		size += e.fetched.Records.Len()
		// As in Kafka, a missing topic is no reason to cut short the wait for the others.
		switch {
		case s.follower == nil && NotFound(e.err):
			unknown++
		case e.redirected() || e.fetched.More:
			urgent = true
		case s.follower != nil:
			urgent = urgent || e.fetched.LogStart != e.LogStart && e.fetched.LogStart != e.told.logStart || limits.Watermarks && e.fetched.HighWatermark != e.told.highWatermark
		}
	}
	return urgent || size >= limits.MinBytes || unknown == len(s.entries)
}

// NotFound reports whether an error says that there is no such partition, or none for this reader.
func NotFound(err error) bool {
	return errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.TopicAuthorizationFailed)
}

// redirected reports whether the reader must do something else than read on.
func (e *entry) redirected() bool {
	return e.err != nil || e.fetched.Diverging != nil || e.fetched.Nearer != nil
}

func (s *Session) collectChanged() {
	s.changedMu.Lock()
	for _, e := range s.changed {
		e.changed = false
		s.makeDue(e)
	}
	s.changed = s.changed[:0]
	s.changedMu.Unlock()

	s.due = slices.DeleteFunc(s.due, func(e *entry) bool { return e.forgotten })
	slices.SortFunc(s.due, func(a, b *entry) int { return cmp.Compare(a.turn, b.turn) })
}

func (s *Session) read(e *entry, find Find, room int, first bool) {
	e.fetched.Records.Release()
	p, err := find(e.Key)
	if s.watching {
		s.watch(e, p) // before the read, so that no change falls between the two
	}
	if e.fetched, e.err = (replica.Fetched{}), err; err == nil {
		options := e.ReadOptions
		options.MaxBytes, options.AtLeastOne = max(min(options.MaxBytes, room), 0), first
		e.hadRoom = options.MaxBytes > 0
		e.fetched, e.err = p.Read(options)
	}
}

// Wait reads again after each change. It reports whether the fetch is to be answered before the time is up.
func (s *Session) Wait(ctx context.Context, find Find, limits Limits, longest time.Duration) bool {
	if s.timeout == nil {
		s.timeout = time.NewTimer(longest)
	} else {
		s.timeout.Reset(longest)
	}
	defer s.timeout.Stop()
	// Once everything is watched, no change since the last Read can have gone unnoticed.
	watched := s.watching
	for s.watching = true; watched || !s.Read(find, limits); watched = false {
		select {
		case <-s.wake:
		case <-s.cache.nudges:
			return true
		case <-s.timeout.C:
			return false
		case <-ctx.Done():
			return true
		}
	}
	return true
}

// Finish returns what the last Read found, and the session's id if the client may continue it.
// An incremental answer leaves out the partitions with no news. The caller releases the records.
func (s *Session) Finish() (results []Result, id int32) {
	results = make([]Result, 0, len(s.due))
	s.due = slices.DeleteFunc(s.due, func(e *entry) bool {
		now := offsets{e.fetched.LogStart, e.fetched.HighWatermark, e.fetched.LastStable}
		if e.err != nil {
			now = nothingTold
		}
		gave := e.fetched.Records.Len() > 0
		if gave {
			e.fetched.CountAsSent()
		}
		news := gave || e.redirected()
		if news || now != e.told || !s.incremental {
			results = append(results, Result{Key: e.Key, Fetched: e.fetched, Err: e.err, TooLarge: e.hadRoom && e.fetched.More && !gave})
		}
		if gave && s.incremental {
			s.turns++
			e.turn = s.turns
		}
		e.due = news || e.fetched.More || e.fetched.Throttled
		e.told, e.fetched = now, replica.Fetched{}
		return !e.due
	})
	if s.follower != nil {
		s.follower.Answered()
	}
	return results, s.cache.release(s)
}

// Skip takes the place of Finish for a request that reads nothing. Its partitions stay due for the next one.
func (s *Session) Skip() (id int32) { return s.cache.release(s) }

// watch moves an entry's watch to another partition, or to none.
func (s *Session) watch(e *entry, p *replica.Partition) {
	if e.watched == p {
		return
	}
	if e.watched != nil {
		e.watched.Unwatch(&e.watcher)
	}
	if e.watched = p; p != nil {
		p.Watch(&e.watcher)
	}
}

func (s *Session) noteChange(e *entry) {
	s.changedMu.Lock()
	defer s.changedMu.Unlock()
	if e.changed {
		return
	}
	e.changed = true
	s.changed = append(s.changed, e)
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Session) unwatchAll() {
	if s.watching {
		for _, e := range s.entries {
			s.watch(e, nil)
		}
	}
}
