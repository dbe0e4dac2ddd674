package replica

import (
	"slices"
	"time"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
)

// message arrives in a later step. One that lingers waits for hundreds.
type message struct {
	deliver  func()
	notUntil int
}

// send delivers a message at once, later, much later, twice or never. If it is not to come soon, its sender may time
// out.
func (s *simulation) send(timeOut, deliver func()) {
	later := message{deliver: deliver}
	muchLater := message{deliver, s.steps + s.random.IntN(300)}
	switch n := s.random.IntN(s.steadiness); {
	case n > 2 || !s.faulty:
		if s.random.IntN(4) == 0 {
			s.inFlight = append(s.inFlight, later)
		} else {
			deliver()
		}
	case n == 0:
		s.reached[lostMessage]++
		timeOut()
	case n == 1:
		s.reached[repeatedMessage]++
		s.inFlight = append(s.inFlight, later, muchLater)
	default:
		s.inFlight = append(s.inFlight, muchLater, message{deliver: timeOut})
	}
}

func (s *simulation) deliverOne() {
	for i, first := 0, s.random.IntN(len(s.inFlight)+1); i < len(s.inFlight); i++ {
		at := (first + i) % len(s.inFlight)
		if m := s.inFlight[at]; m.notUntil <= s.steps {
			s.inFlight = slices.Delete(s.inFlight, at, at+1)
			m.deliver()
			return
		}
	}
}

// reach returns a process that has a broker's id, which may be one that a later run has superseded.
func (s *simulation) reach(id int32) *process {
	var found *process
	for _, m := range s.machines {
		if m.id == id && m.process != nil && m.process.ready && (found == nil || s.random.IntN(2) == 0) {
			found = m.process
		}
	}
	return found
}

// followerLink is a follower's connection, as the leader holds it.
type followerLink struct {
	watcher Watcher
	watched *Partition
}

// fetch does what a fetcher and the Fetch handler do between two replicas.
func (p *process) fetch() {
	own := p.replica()
	if own == nil || p.fetching || p.steps < p.stalledUntil || own.state.Leader == p.id {
		return
	}
	leaderID, run := own.state.Leader, p.manager.self
	asked, _, follows := own.wanted(leaderID, time.Now())
	if !follows {
		return
	}
	p.fetching = true
	done := func() { p.fetching = false }
	p.send(done, func() {
		leader := p.reach(leaderID)
		if leader == nil || leader.replica() == nil {
			done()
			return
		}
		answer := leader.answer(run, asked)
		p.send(done, func() {
			if done(); p.process == p && p.replica() == own {
				before := own.log.Bounds()
				_ = own.take(asked, answer, time.Now()) // it asks again
				p.countFetch(before, own.log.Bounds())
			}
		})
	})
}

func (p *process) answer(run metadata.Incarnation, asked peer.Wanted) peer.Answer {
	own, link := p.replica(), p.links[run]
	if link != nil && (link.watched != own || p.random.IntN(p.steadiness) == 0) { // the follower has connected anew
		link.watched.Unwatch(&link.watcher)
		link = nil
	}
	if link == nil {
		link = &followerLink{Watcher{Changed: func() {}, Follower: NewFollower(run)}, own}
		own.Watch(&link.watcher)
		p.links[run] = link
	}
	follower := link.watcher.Follower
	follower.Heard()
	defer follower.Answered()
	fetched, err := own.Read(ReadOptions{
		Offset: asked.Offset, LeaderEpoch: asked.LeaderEpoch, LastFetchedEpoch: asked.LastEpoch, LogStart: asked.LogStart,
		MaxBytes: 1 << (6 + p.random.IntN(6)), AtLeastOne: true, Reader: Reader{Follower: follower},
	})
	defer fetched.Records.Release()
	records := make([]byte, fetched.Records.Len())
	if len(records) > 0 {
		err = fetched.Records.ReadInto(records)
	}
	return peer.Answer{Err: err, Records: records, LogStart: fetched.LogStart, HighWatermark: fetched.HighWatermark, Diverging: fetched.Diverging}
}
