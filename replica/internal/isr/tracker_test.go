package isr

import (
	"fmt"
	"testing"
	"time"

	"github.com/klamm/klamm/internal/metadata"
)

const maxLag = 10 * time.Second

// leader is broker 1, leading a partition on brokers 1, 2 and 3.
type leader struct {
	*Tracker
	t        *testing.T
	now      time.Time
	minISR   int
	epoch    int32
	fenced   int32
	sessions map[int32]*Contact
}

func lead(t *testing.T, highWatermark, end int64, minISR int, isr ...int32) *leader {
	l := &leader{Tracker: Lead(highWatermark, end, maxLag), t: t, now: time.Unix(1e9, 0), minISR: minISR, sessions: map[int32]*Contact{}}
	for _, id := range []int32{2, 3} {
		l.sessions[id] = &Contact{Run: metadata.Incarnation{ID: id, Epoch: 5}}
	}
	l.see(isr...)
	return l
}

func (l *leader) live(run metadata.Incarnation) bool { return run.ID != l.fenced }

// see shows the leader the next partition epoch.
func (l *leader) see(isr ...int32) {
	l.epoch++
	l.Update(&metadata.Partition{Replicas: []int32{1, 2, 3}, Leader: 1, ISR: isr, MinISR: l.minISR, Epoch: l.epoch}, l.live, l.now)
}

func (l *leader) pass(d time.Duration) { l.now = l.now.Add(d) }

func (l *leader) appendTo(end int64) {
	l.Appended(end)
	l.Durable(end, l.now)
}

func (l *leader) fetch(id int32, end int64) {
	session := l.sessions[id]
	session.Heard(l.now)
	l.Fetched(Fetch{Contact: session, Live: l.live(session.Run), End: end}, l.now)
	session.Answered(l.now)
}

func (l *leader) expectWatermark(want int64) {
	l.t.Helper()
	if l.HighWatermark != want {
		l.t.Fatalf("the high watermark is %d, want %d", l.HighWatermark, want)
	}
}

// expectProposal takes no brokers for none.
func (l *leader) expectProposal(want ...int32) {
	l.t.Helper()
	var got []int32
	if p := l.Review(l.now); p != nil {
		got = p.ISR
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		l.t.Fatalf("the leader proposes %v, want %v", got, want)
	}
}

func TestWatermarkIsTheLowestEndInTheISRAndNeverGoesBack(t *testing.T) {
	l := lead(t, 0, 0, 2, 1, 2, 3)
	l.appendTo(10)
	l.fetch(2, 10)
	l.expectWatermark(0)
	l.fetch(3, 4)
	l.expectWatermark(4)
	l.fetch(3, 2)
	l.expectWatermark(4)
	l.see(1, 2)
	l.expectWatermark(10)
}

func TestWatermarkWaitsForTheLeadersOwnSync(t *testing.T) {
	l := lead(t, 0, 0, 2, 1, 2)
	l.Appended(10)
	l.fetch(2, 10)
	l.expectWatermark(0)
	l.Durable(10, l.now)
	l.expectWatermark(10)
}

func TestWatermarkStandsStillUntilTheStoredISRHasItsMinimum(t *testing.T) {
	l := lead(t, 0, 0, 2, 1)
	l.appendTo(10)
	l.fetch(2, 10)
	l.expectProposal(1, 2)
	l.expectWatermark(0)
	l.see(1, 2)
	l.expectWatermark(10)
}

func TestWatermarkWaitsForAFollowerWhoseRemovalIsUnconfirmed(t *testing.T) {
	l := lead(t, 0, 0, 1, 1, 2)
	l.appendTo(10)
	l.pass(maxLag)
	l.expectProposal()
	l.pass(time.Millisecond)
	l.expectProposal(1)
	l.expectWatermark(0)
	l.see(1)
	l.expectWatermark(10)
}

func TestWatermarkWaitsForAFollowerWhoseAdmissionIsUnconfirmed(t *testing.T) {
	for name, settle := range map[string]func(*leader){
		"until it is refused":  func(l *leader) { l.Refused(l.epoch) },
		"until an epoch moves": func(l *leader) { l.see(1) },
	} {
		t.Run(name, func(t *testing.T) {
			l := lead(t, 0, 0, 1, 1)
			l.fetch(2, 0)
			l.expectProposal(1, 2)
			l.pass(100 * maxLag) // the reply is lost, and the follower is silent
			l.appendTo(10)
			l.Refused(l.epoch - 1)
			l.expectProposal(1, 2)
			l.expectWatermark(0)
			settle(l)
			l.expectProposal()
			l.expectWatermark(10)
		})
	}
}

func TestFollowerJoinsOnlyAtTheWatermarkAndTheEpochsStart(t *testing.T) {
	l := lead(t, 5, 10, 2, 1, 2) // the last leader may have committed all ten
	l.fetch(3, 5)
	l.expectProposal()
	l.appendTo(20)
	l.fetch(2, 20)
	l.expectWatermark(20)
	l.fetch(3, 10)
	l.expectProposal()
	l.fetch(3, 20)
	l.expectProposal(1, 2, 3)
}

func TestFollowerJoinsOnlyAsALiveRunThatStillFetches(t *testing.T) {
	l := lead(t, 0, 0, 1, 1)
	l.fenced = 2
	l.fetch(2, 0)
	l.fetch(3, 0)
	l.Left(l.sessions[3])
	l.expectProposal()
	l.fenced = 0
	l.see(1)
	if p := l.Review(l.now); p == nil || len(p.Joining) != 1 || p.Joining[0] != l.sessions[2].Run {
		t.Errorf("the leader proposes %+v", p)
	}
}

func TestFollowerThatKeepsPaceWithABusyLogJoinsAndStays(t *testing.T) {
	l := lead(t, 0, 0, 1, 1)
	rounds := func() {
		for range 5 {
			behind := l.end
			l.pass(maxLag / 3)
			l.appendTo(behind + 10)
			l.fetch(2, behind)
		}
	}
	rounds()
	l.expectProposal(1, 2)
	l.see(1, 2)
	rounds()
	l.expectProposal()
}

func TestFollowerThatFetchesTooSlowlyLeaves(t *testing.T) {
	l := lead(t, 0, 0, 1, 1, 2)
	l.appendTo(100)
	for end := range int64(4) {
		l.pass(maxLag / 3)
		l.fetch(2, end)
	}
	l.expectProposal(1)
}

func TestFetchThatLeavesAQuietPartitionOutCountsForIt(t *testing.T) {
	l := lead(t, 0, 0, 1, 1, 2, 3)
	l.fetch(2, 0)
	l.fetch(3, 0)
	l.pass(100 * maxLag)
	l.sessions[2].Heard(l.now)
	l.expectProposal()
	l.appendTo(1)
	l.expectProposal(1, 2)
}

func TestFetchOfAReplacedRunOrSessionIsNoProgress(t *testing.T) {
	l := lead(t, 0, 0, 1, 1, 2)
	l.appendTo(10)
	held := l.sessions[2]
	held.Heard(l.now)
	l.pass(time.Second)
	l.sessions[2] = &Contact{Run: held.Run}
	l.fetch(2, 3)
	l.Fetched(Fetch{Contact: held, Live: true, End: 10}, l.now)
	l.sessions[2] = &Contact{Run: metadata.Incarnation{ID: 2, Epoch: 4}}
	l.fetch(2, 10)
	l.expectWatermark(3)
}

func TestFollowersVouchFromTheAnswerBeforeTheirLastFetch(t *testing.T) {
	l := lead(t, 0, 0, 2, 1, 2, 3)
	began := l.now
	expect := func(since time.Duration, want bool) {
		t.Helper()
		if got := l.Vouched(began.Add(since)); got != want {
			t.Fatalf("vouched for since %v: %t", since, got)
		}
	}
	l.fetch(2, 0)
	l.fetch(3, 0)
	expect(-time.Hour, false) // a first fetch may be of any age
	l.pass(time.Minute)
	l.fetch(2, 0)
	expect(-time.Hour, false)
	l.fetch(3, 0)
	expect(-time.Second, true)
	expect(time.Second, false)
	l.Left(l.sessions[3])
	expect(-time.Second, false)
	l.see(1, 2)
	expect(-time.Second, true)
	l.minISR = 3
	l.see(1, 2)
	expect(-time.Second, false)
	l.minISR = 1
	l.see(1)
	expect(-time.Second, false)
}
