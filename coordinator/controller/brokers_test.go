package controller

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/metadata"
)

func TestControllerStaysWhileItIsLive(t *testing.T) {
	w := newWorld(t, 2, 3, 1)
	expect := func(id, epoch int32) {
		t.Helper()
		if want := (metadata.Controller{ID: id, Epoch: epoch}); w.Controller != want {
			t.Fatalf("got %+v, want %+v", w.Controller, want)
		}
	}
	expect(2, 1)
	w.restart(2)
	expect(1, 2)
	w.fence(3, 2, 1)
	expect(metadata.NoBroker, 3)
}

func TestConvictionCountsOnlyForTheSuspicionThatWasNotAnswered(t *testing.T) {
	w := newWorld(t, 1, 2, 3)
	suspect := func(accuser int32) int64 {
		w.must(always(func(d *metadata.Draft) { Suspect(d, w.run(accuser), w.run(2)) }))
		return w.Broker(2).Suspected
	}
	convict := func(suspicion int64) bool {
		w.must(always(func(d *metadata.Draft) { Convict(d, w.run(2), suspicion) }))
		return !w.Live(2)
	}
	if w.fence(3); suspect(3) != 0 {
		t.Error("a fenced broker could accuse")
	}
	first := suspect(1)
	w.must(always(func(d *metadata.Draft) { Acquit(d, w.run(2)) }))
	if second := suspect(1); convict(first) || suspect(1) != second || !convict(second) {
		t.Errorf("after suspicions %d and %d: %+v", first, second, *w.Broker(2))
	}
}

func TestChangesMeantForAnEarlierRunLeaveTheLaterOneAlone(t *testing.T) {
	w := newWorld(t, 1, 2)
	earlier := w.run(2)
	w.restart(2)
	w.must(always(func(d *metadata.Draft) {
		Suspect(d, w.run(1), earlier)
		Fence(d, earlier)
	}))
	if !w.Live(2) || w.AnySuspected() {
		t.Fatalf("got %+v", *w.Broker(2))
	}
	w.fence(2)
	if w.must(func(d *metadata.Draft) error { return Unfence(d, earlier) }); w.Live(2) {
		t.Error("the earlier run unfenced the later one")
	}
}

func TestUnregisteredBrokerIsNoLongerTrusted(t *testing.T) {
	w := worldWithPartition(t, 2, 1, 2)
	unregister := func(d *metadata.Draft) error { return Unregister(d, 2) }
	w.expectRefusal(unregister, kerr.InvalidRequest)
	w.fence(2, 1)
	w.must(unregister, Settle)
	w.expectRefusal(unregister, kerr.BrokerIDNotRegistered)
	w.restart(2)
	w.expect("leader=-1 eligible=[1]")
}

func TestElectionsComeInStepsThatBeginWithTheInternalTopics(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.must(w.creating("a", 3000, 2), w.creating(metadata.OffsetsTopic, 50, 2), w.creating("z", 3000, 2))
	ledBy1 := func(topic string) (count int) {
		for _, p := range w.Topic(topic).Partitions() {
			if p.Leader == 1 {
				count++
			}
		}
		return count
	}
	w.must(always(func(d *metadata.Draft) { Fence(d, w.run(1)) }))
	if err := w.step(Settle); !errors.Is(err, metadata.ErrUnfinished) || ledBy1(metadata.OffsetsTopic) > 0 {
		t.Fatalf("the first step gave %v, and left %d coordinators on the fenced broker", err, ledBy1(metadata.OffsetsTopic))
	}
	// Whoever fenced it has stopped here. The broker itself must not come back to the partitions that are left.
	w.must(func(d *metadata.Draft) error { return Unfence(d, w.run(1)) })
	if left := ledBy1("a") + ledBy1("z"); left > 0 || !w.Live(1) {
		t.Errorf("it still leads %d partitions (live: %t)", left, w.Live(1))
	}
}
