package replica

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/log"
)

// session is what a fetcher has told the leader on one connection.
type session struct {
	*fetcher
	peer     peer.Session
	asked    map[log.PartitionID]asked
	backoffs map[log.PartitionID]time.Duration
	pauses   map[time.Duration][]log.PartitionID // that begin with the next fetch
	resting  map[log.PartitionID]bool            // the same partitions
}

type asked struct {
	peer.Wanted
	partition *Partition
}

func (f *fetcher) newSession(conn *peer.Conn) *session {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id := range f.followed {
		f.changed[id] = struct{}{}
	}
	t := f.manager.timing
	return &session{
		fetcher: f, asked: map[log.PartitionID]asked{}, backoffs: map[log.PartitionID]time.Duration{},
		pauses: map[time.Duration][]log.PartitionID{}, resting: map[log.PartitionID]bool{},
		peer: peer.Session{Conn: conn, Follower: f.manager.self, MaxBytes: t.responseBytes, PartitionBytes: t.partitionBytes},
	}
}

func (s *session) run(ctx context.Context) error {
	for {
		changed, forgotten := s.changes()
		if len(s.asked)+len(forgotten) == 0 {
			s.endFetch()
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-s.wake:
				continue
			}
		}
		answers, err := s.peer.Fetch(changed, forgotten)
		s.endFetch()
		if err != nil {
			return err
		}
		now := time.Now()
		for _, answer := range answers {
			s.take(answer, now)
		}
	}
}

func (s *session) endFetch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetching = false; len(s.changed) > 0 {
		s.hurry()
	}
}

// changes brings asked up to date, and returns what the leader must be told.
func (s *session) changes() (changed []peer.Wanted, forgotten []log.PartitionID) {
	now := time.Now()
	for _, c := range s.takeChanged() {
		var pause time.Duration
		id, follows := c.PartitionID, false
		if c.partition != nil && !s.resting[id] {
			c.Wanted, pause, follows = c.partition.wanted(s.leader, now)
		}
		last, inSession := s.asked[id]
		switch {
		case follows && pause == 0:
			if s.asked[id] = c; !inSession || c.Wanted != last.Wanted {
				changed = append(changed, c.Wanted)
			}
			continue
		case follows:
			s.pause(id, min(pause, lastBackoff))
		case c.partition == nil:
			delete(s.backoffs, id)
		}
		if inSession {
			delete(s.asked, id)
			forgotten = append(forgotten, id)
		}
	}
	for pause, ids := range s.pauses {
		time.AfterFunc(pause, func() { s.resume(ids) })
	}
	clear(s.pauses)
	clear(s.resting)
	slices.SortFunc(changed, func(a, b peer.Wanted) int { return compareIDs(a.PartitionID, b.PartitionID) })
	return changed, forgotten
}

// takeChanged returns as many as fit a request. If more are left, the leader is not to hold it.
func (s *session) takeChanged() (taken []asked) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.changed {
		if len(taken) == peer.MaxChanges {
			break
		}
		taken = append(taken, asked{peer.Wanted{PartitionID: id}, s.followed[id]})
		delete(s.changed, id)
	}
	if s.fetching, s.peer.Wait = true, s.manager.timing.fetchWait; len(s.changed) > 0 {
		s.peer.Wait = 0
	}
	return taken
}

func (s *session) take(answer peer.Answer, now time.Time) {
	id := answer.PartitionID
	a, ok := s.asked[id]
	if !ok {
		return
	}
	if err := a.partition.take(a.Wanted, answer, now); err == nil {
		delete(s.backoffs, id)
	} else {
		backoff := longer(s.backoffs[id])
		if backoff == lastBackoff && s.backoffs[id] < lastBackoff && !onItsWay(err) {
			s.manager.logger.Warn("cannot follow a partition; will keep trying", "topic", a.partition.topic, "partition", id.Index, "leader", s.leader, "error", err)
		}
		s.backoffs[id] = backoff
		s.pause(id, backoff)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed[id] = struct{}{}
}

func (s *session) pause(id log.PartitionID, pause time.Duration) {
	s.pauses[pause], s.resting[id] = append(s.pauses[pause], id), true
}

// onItsWay reports whether an error means only that one of the two brokers is behind with the metadata.
func onItsWay(err error) bool {
	codes := []error{kerr.NotLeaderForPartition, kerr.FencedLeaderEpoch, kerr.UnknownLeaderEpoch, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition}
	return slices.ContainsFunc(codes, func(code error) bool { return errors.Is(err, code) })
}

func compareIDs(a, b log.PartitionID) int {
	return cmp.Or(bytes.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.Index, b.Index))
}
