// Package isr is what a leader knows of its followers: how far each has fetched, what is therefore committed, and who
// should be in the ISR. It does no I/O and reads no clock.
//
// A record is committed once every member of the ISR holds it, and the ISR has its minimum. The ISR is the one in the
// metadata, where elections read it. So while a change to it is unconfirmed, the watermark waits for the members of
// both the old and the new one.
package isr

import (
	"slices"
	"time"

	"github.com/klamm/klamm/internal/metadata"
)

// Tracker lasts for one leader epoch. Always HighWatermark <= durable <= end.
type Tracker struct {
	// HighWatermark never goes back.
	HighWatermark int64
	// EpochStart is where the log ended at the election. An earlier leader may have committed everything below.
	EpochStart int64

	maxLag       time.Duration
	state        *metadata.Partition
	end, durable int64
	followers    []Follower
	proposal     *Proposal
}

// Follower is another replica, as its last fetch showed it.
type Follower struct {
	ID int32
	// LogStart and End are -1 until it has fetched. End is what Kafka calls the remote log end offset.
	LogStart, End int64
	// Live says that the run which fetched is in the cluster.
	Live bool

	run      metadata.Incarnation
	contact  *Contact  // nil unless its session has the partition
	caughtUp time.Time // when it last had all that the leader had

	lastFetch      time.Time
	endAtLastFetch int64
}

// Proposal is an ISR that the leader wants in place of the one of a partition epoch.
type Proposal struct {
	Epoch   int32
	ISR     []int32
	Joining []metadata.Incarnation
}

// Lead begins an epoch with a log that ends at end. The first call must be Update.
func Lead(highWatermark, end int64, maxLag time.Duration) *Tracker {
	return &Tracker{HighWatermark: min(highWatermark, end), EpochStart: end, maxLag: maxLag, end: end, durable: end}
}

// Update takes in the partition's state, and which runs are live.
func (t *Tracker) Update(state *metadata.Partition, live func(metadata.Incarnation) bool, now time.Time) {
	var followers []Follower
	for _, id := range state.Replicas {
		if id == state.Leader {
			continue
		}
		was, is := t.state != nil && slices.Contains(t.state.ISR, id), slices.Contains(state.ISR, id)
		f := Follower{ID: id, LogStart: -1, End: -1}
		if known := t.follower(id); known != nil && (is || !was) { // one that has left must prove itself anew
			f = *known
			f.Live = f.End >= 0 && live(f.run)
		}
		if is && !was {
			f.caughtUp = now
		}
		followers = append(followers, f)
	}
	t.state, t.followers = state, followers
	if t.proposal != nil && t.proposal.Epoch != state.Epoch {
		t.proposal = nil
	}
	t.advance(now)
}

// Followers returns the other replicas. The slice is valid until the next event.
func (t *Tracker) Followers() []Follower { return t.followers }

func (t *Tracker) follower(id int32) *Follower {
	for i := range t.followers {
		if t.followers[i].ID == id {
			return &t.followers[i]
		}
	}
	return nil
}

// Appended notes that the leader's log now ends at end.
func (t *Tracker) Appended(end int64) {
	for i := range t.followers {
		if f := &t.followers[i]; f.End >= t.end {
			heard, _ := f.contact.times()
			f.caughtUp = later(f.caughtUp, heard)
		}
	}
	t.end = max(t.end, end)
}

// Durable notes that the leader holds everything below end as safely as the topic demands.
func (t *Tracker) Durable(end int64, now time.Time) {
	t.durable = max(t.durable, end)
	t.advance(now)
}

// Fetch is a follower's word, in this leader epoch, that its log agrees with the leader's up to End.
type Fetch struct {
	Contact       *Contact
	Live          bool
	LogStart, End int64
}

// Fetched notes a follower's progress.
func (t *Tracker) Fetched(fetch Fetch, now time.Time) {
	f := t.follower(fetch.Contact.Run.ID)
	heard, _ := fetch.Contact.times()
	if f == nil || fetch.Contact.Run.Epoch < f.run.Epoch || heard.Before(f.lastFetch) {
		return // from a run or a session that has been replaced
	}
	if fetch.End >= t.end {
		f.caughtUp = later(f.caughtUp, heard)
	} else if fetch.End >= f.endAtLastFetch { // it keeps pace with a log that never stands still
		f.caughtUp = later(f.caughtUp, f.lastFetch)
	}
	f.run, f.contact, f.Live, f.LogStart, f.End = fetch.Contact.Run, fetch.Contact, fetch.Live, fetch.LogStart, fetch.End
	f.lastFetch, f.endAtLastFetch = heard, t.end
	t.advance(now)
}

// Left notes that a session's fetches no longer speak for this partition.
func (t *Tracker) Left(contact *Contact) {
	if f := t.follower(contact.Run.ID); f != nil && f.contact == contact {
		f.contact = nil
	}
}

func (t *Tracker) advance(now time.Time) {
	if len(t.state.ISR) < t.state.MinISR {
		return
	}
	low := t.durable
	for i := range t.followers {
		// It also waits for a follower that keeps pace, which could otherwise never reach it and join.
		if f := &t.followers[i]; t.counts(f.ID) || f.Live && f.contact != nil && now.Sub(f.caughtUp) <= t.maxLag {
			low = min(low, f.End)
		}
	}
	t.HighWatermark = max(t.HighWatermark, low)
}

func (t *Tracker) counts(id int32) bool {
	return slices.Contains(t.state.ISR, id) || t.proposal != nil && slices.Contains(t.proposal.ISR, id)
}

// Review returns the change to the ISR that is due or unconfirmed, or nil. One that it has returned stands until the
// partition's epoch moves, or until Refused: after a timeout it may still be made.
func (t *Tracker) Review(now time.Time) *Proposal {
	if t.advance(now); t.proposal != nil {
		return t.proposal
	}
	var leaving []int32
	var joining []metadata.Incarnation
	for i := range t.followers {
		switch f := &t.followers[i]; {
		case !slices.Contains(t.state.ISR, f.ID):
			if t.mayJoin(f, now) {
				joining = append(joining, f.run)
			}
		case f.End < t.end && now.Sub(f.caughtUp) > t.maxLag:
			leaving = append(leaving, f.ID)
		}
	}
	if len(leaving)+len(joining) > 0 {
		next := slices.DeleteFunc(slices.Clone(t.state.ISR), func(id int32) bool { return slices.Contains(leaving, id) })
		for _, run := range joining {
			next = append(next, run.ID)
		}
		t.proposal = &Proposal{Epoch: t.state.Epoch, ISR: next, Joining: joining}
	}
	return t.proposal
}

// mayJoin asks for the epoch's start too, since a new leader's watermark may be behind the last one's.
func (t *Tracker) mayJoin(f *Follower, now time.Time) bool {
	heard, _ := f.contact.times()
	return f.Live && f.End >= max(t.HighWatermark, t.EpochStart) && now.Sub(heard) <= t.maxLag && !slices.Contains(t.state.Damaged, f.ID)
}

// Refused notes that the cluster has heard the proposal for a partition epoch, and stays in that epoch.
func (t *Tracker) Refused(epoch int32) {
	if t.proposal != nil && t.proposal.Epoch == epoch {
		t.proposal = nil
	}
}

// Vouched reports whether every follower in a sufficient ISR still followed this leader at a time after since. No
// other leader can then have been elected cleanly and taken office before that.
func (t *Tracker) Vouched(since time.Time) bool {
	if len(t.state.ISR) < max(t.state.MinISR, 2) {
		return false
	}
	for i := range t.followers {
		if _, vouched := t.followers[i].contact.times(); slices.Contains(t.state.ISR, t.followers[i].ID) && !vouched.After(since) {
			return false
		}
	}
	return true
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
