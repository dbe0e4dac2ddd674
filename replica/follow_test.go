package replica

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/metadata"
)

func TestRestartedFollowerKeepsRecordsAboveItsOwnWatermark(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	receipt := b1.produce("a")
	for _, f := range []*testBroker{b2, b3} {
		f.fetchFrom(b1)
		b1.answer(f, f.ask(b1)) // and the answer, with the new watermark, is lost
	}
	r.must(receipt.Wait(ended()))
	b2.expectVisible("")
	b2.stop()
	b2.start()
	b1.stop()
	r.elect(2, 2, 3)
	b2.replicateTo(b3)
	b2.expectVisible("a")
}

func TestLeadersThatAlternateEndWithOneLog(t *testing.T) {
	r, b1, b2, _ := newRig(t)
	b1.produce("a")
	b1.replicateTo(b2)
	b1.produce("bb")
	for i, letters := range []string{"c", "d", "eee"} {
		leader := []*testBroker{b2, b1}[i%2]
		r.elect(leader.id, 1, 2)
		leader.produce(letters)
	}
	b2.replicateTo(b1)
	b1.expectLog("aceee")
	b2.expectVisible("aceee")
}

func TestElectionsWithoutWritesCutNothingThatIsShared(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	b1.produce("ab")
	b1.replicateTo(b2, b3)
	for _, leader := range []int32{2, 3, 1, 3} {
		r.elect(leader, 1, 2, 3)
	}
	for _, f := range []*testBroker{b1, b2} {
		if answer := b3.answer(f, f.ask(b3)); answer.Diverging != nil || answer.Err != nil {
			t.Fatalf("broker %d is told %+v", f.id, answer)
		}
	}
	b3.produce("c")
	b3.replicateTo(b1, b2)
	r.elect(1, 1, 2, 3)
	end, err := b1.replica().EndOfEpoch(3, AnyEpoch)
	if b1.expectVisible("abc"); err != nil || end.Epoch != 0 || end.End != 2 {
		t.Errorf("an epoch with no records ends at %+v (%v)", end, err)
	}
}

func TestFetchOfAnotherLeaderEpochIsRefusedAndIsNoProgress(t *testing.T) {
	r, b1, b2, _ := newRig(t)
	b1.produce("a")
	b2.fetchFrom(b1)
	old := b2.ask(b1)
	r.elect(3, 1, 2, 3)
	r.elect(1, 1, 2)
	r.expect(b1.answer(b2, old).Err, kerr.FencedLeaderEpoch)
	_, err := b1.replica().EndOfEpoch(0, old.LeaderEpoch)
	r.expect(err, kerr.FencedLeaderEpoch)

	b1.deaf = true
	r.elect(1, 1, 2)
	r.expect(b1.answer(b2, b2.ask(b1)).Err, kerr.UnknownLeaderEpoch)
	b1.expectVisible("")
	b1.catchUp()
	b1.replicateTo(b2)
	b1.expectVisible("a")
}

func TestAnswerOfAnEarlierLeaderEpochIsDropped(t *testing.T) {
	r, b1, b2, _ := newRig(t)
	b1.produce("a")
	asked := b2.ask(b1)
	answer := b1.answer(b2, asked)
	r.elect(3, 2, 3)
	r.elect(1, 1, 2)
	r.must(b2.replica().take(asked, answer, time.Now()))
	b2.expectLog("")
}

func TestRepeatedAnswerDoesNotCutALogThatHasGrownToTheSameEnd(t *testing.T) {
	r, b1, b2, _ := newRig(t)
	b1.produce("x")
	r.elect(2, 1, 2)
	b2.produce("a")
	asked := b1.ask(b2)
	diverged := b2.answer(b1, asked)
	b2.replicateTo(b1)
	r.must(b1.replica().take(asked, diverged, time.Now()))
	b1.expectLog("a")
}

func TestBatchOfALaterLeaderEpochIsFetchedAgain(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	b2.deaf = true
	r.elect(1, 1, 2, 3)
	b1.produce("a")
	r.expect(b2.replica().take(b2.ask(b1), b1.answer(b3, b3.ask(b1)), time.Now()), kerr.UnknownLeaderEpoch)
	b2.expectLog("")
}

func TestDivergedTailIsNoProgress(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	b1.produce("a")
	b1.replicateTo(b2, b3)
	b1.produce("xx")
	r.elect(2, 1, 2)
	receipt := b2.produce("bc")
	b1.fetchFrom(b2)
	r.expect(receipt.Wait(ended()), kerr.RequestTimedOut)
	b1.expectLog("a")
}

func TestFollowerCutsItsTailBeforeItTakesTheWatermark(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	b1.produce("xx")
	r.elect(2, 2, 3)
	b2.produce("ab")
	b2.replicateTo(b3)
	b1.fetchFrom(b2)
	if s := b1.replica().Stats(); s.HighWatermark != 0 || s.LogEnd != 0 {
		t.Errorf("got %+v", s)
	}
}

func TestFollowerBehindTheLeadersStartBeginsThereAndCanLeadAtOnce(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	b1.produce("a")
	b1.replicateTo(b2, b3)
	r.setISR(1, 2)
	b1.produce("bcd")
	b1.replicateTo(b2)
	_, err := b1.replica().DeleteRecords(3)
	r.must(err)
	b3.fetchFrom(b1)
	r.elect(3, 3, 2)
	if s := b3.replica().Stats(); s.LogStart != 3 || s.HighWatermark != 3 || s.LogEnd != 3 {
		t.Errorf("got %+v", s)
	}
}

func TestReplicaThatComesBackToACompactedTopicStartsEmpty(t *testing.T) {
	r, b1, b2, b3 := newRig(t, "cleanup.policy", "compact")
	b1.produce("a")
	b1.replicateTo(b2, b3)
	b3.stop()
	r.change(func(p *metadata.Partition) { p.ISR, p.Adding = []int32{1, 2}, []int32{3} })
	b3.start()
	b3.expectLog("")
}

func TestThrottlesHoldBackOnlyFollowersOutsideTheISR(t *testing.T) {
	r, b1, b2, b3 := newRig(t, "leader.replication.throttled.replicas", "0:1", "follower.replication.throttled.replicas", "*")
	setRates := func(rates map[string]string) {
		r.edit(func(d *metadata.Draft) { d.PutBrokerConfigs(metadata.EveryBroker, rates) })
	}
	expectHeld := func(f *testBroker, want bool) {
		t.Helper()
		asked, pause, _ := f.replica().wanted(1, time.Now())
		if sent := len(b1.answer(f, asked).Records); pause > 0 != want || sent == 0 != want {
			t.Fatalf("broker %d pauses for %v, and is sent %d bytes", f.id, pause, sent)
		}
	}
	setRates(map[string]string{"leader.replication.throttled.rate": "1", "follower.replication.throttled.rate": "1"})
	r.setISR(1, 2)
	b1.produce("abcdefgh")
	b1.replicateTo(b2, b3)
	b1.produce("i")
	expectHeld(b2, false)
	expectHeld(b3, true)
	setRates(nil)
	expectHeld(b3, false)
}
