package controller

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/metadata"
)

// moveTo with no brokers cancels.
func moveTo(target ...int32) metadata.Change {
	return func(d *metadata.Draft) error { return Reassign(d, Reassignment{Topic: "t", Target: target}) }
}

func (w *world) expectReplicas(want ...int32) {
	w.t.Helper()
	if got := w.partition().Replicas; !slices.Equal(got, want) {
		w.t.Fatalf("the replicas are %v, want %v", got, want)
	}
}

func TestOldReplicasStayUntilAllNewOnesAreInSync(t *testing.T) {
	w := worldWithPartition(t, 2, 1, 2, 3)
	w.must(moveTo(5, 4, 3))
	w.changeISR(1, 2, 3, 4)
	w.expect("leader=1 isr=[1 2 3 4] adding=[4 5] removing=[1 2]")
	w.changeISR(1, 2, 3, 4, 5)
	w.expect("leader=5 isr=[3 4 5]")
	w.expectReplicas(5, 4, 3)
}

func TestReassignmentOutlivesTheControllerAtEachStep(t *testing.T) {
	catchUp := func(id int32) func(*world) {
		return func(w *world) { w.changeISR(with(w.partition().ISR, id)...) }
	}
	steps := []func(*world){func(w *world) { w.must(moveTo(3, 4)) }, catchUp(3), catchUp(4)}
	for lostAfter := range steps {
		w := worldWithPartition(t, 1, 1, 2) // broker 1 is the controller too
		for i, step := range steps {
			if step(w); i == lostAfter {
				w.fence(w.Controller.ID)
			}
		}
		w.expect("leader=3 isr=[3 4]")
		w.expectReplicas(3, 4)
	}
}

func TestReorderingReplicasMovesNothing(t *testing.T) {
	w := worldWithPartition(t, 1, 1, 2)
	w.must(moveTo(2, 1))
	w.expect("leader=1 isr=[1 2]")
	w.expectReplicas(2, 1)
}

func TestReassignmentLeavesNoFewerFullCopiesThanItMust(t *testing.T) {
	t.Run("in the ISR", func(t *testing.T) {
		w := worldWithPartition(t, 1, 1, 2, 3)
		w.changeISR(1, 2)
		w.must(moveTo(2, 3))
		w.expect("leader=1 isr=[1 2] removing=[1]")
		w.changeISR(1, 2, 3)
		w.expect("leader=2 isr=[2 3]")
	})
	t.Run("among the eligible", func(t *testing.T) {
		w := worldWithPartition(t, 2, 1, 2, 3)
		w.fence(3, 1)
		w.must(moveTo(2, 3))
		w.expect("leader=2 isr=[2] eligible=[1] removing=[1]")
		w.restart(3)
		w.changeISR(2, 3)
		w.expect("leader=2 isr=[2 3]")
	})
}

func TestRedirectedReassignmentKeepsTheOnlyFullCopy(t *testing.T) {
	w := worldWithPartition(t, 1, 1)
	w.must(moveTo(2, 3))
	w.changeISR(1, 2)
	w.fence(1)
	w.must(moveTo(4))
	w.expect("leader=2 isr=[2] adding=[4] removing=[1 2 3]")
	w.changeISR(2, 4)
	w.expect("leader=4 isr=[4]")
	w.expectReplicas(4)
}

func TestCancellingReturnsToTheOldReplicasIfTheyHoldEverything(t *testing.T) {
	w := worldWithPartition(t, 1, 1, 2)
	w.expectRefusal(moveTo(), kerr.NoReassignmentInProgress)
	w.must(moveTo(3, 4))
	w.changeISR(1, 2, 3)
	w.fence(2, 1)
	w.expectRefusal(moveTo(), kerr.InvalidReplicaAssignment)
	w.restart(2)
	w.changeISR(3, 2)
	w.must(moveTo())
	w.expect("leader=2 isr=[2]")
	w.expectReplicas(1, 2)
}

// It may see both changes late, and then deletes the log by which it would have joined the ISR meanwhile.
func TestReplicaThatIsDroppedAndAddedAgainFetchesInAnotherLeaderEpoch(t *testing.T) {
	w := worldWithPartition(t, 1, 1)
	w.must(moveTo(1, 2))
	epoch := w.partition().LeaderEpoch
	w.must(moveTo(), moveTo(1, 2))
	if w.expect("leader=1 isr=[1] adding=[2]"); w.partition().LeaderEpoch == epoch {
		t.Error("its earlier fetches still count")
	}
}

func TestBadReassignmentIsRefused(t *testing.T) {
	w := worldWithPartition(t, 1, 1, 2)
	for _, c := range []struct {
		Reassignment
		want error
	}{
		{Reassignment{Topic: "other", Target: []int32{1}}, kerr.UnknownTopicOrPartition},
		{Reassignment{Topic: "t", Partition: 1, Target: []int32{1}}, kerr.UnknownTopicOrPartition},
		{Reassignment{Topic: "t", Target: []int32{}}, kerr.InvalidReplicaAssignment},
		{Reassignment{Topic: "t", Target: []int32{3, 3}}, kerr.InvalidReplicaAssignment},
		{Reassignment{Topic: "t", Target: []int32{1, 9}}, kerr.InvalidReplicaAssignment},
		{Reassignment{Topic: "t", Target: []int32{1, 2, 3}, KeepFactor: true}, kerr.InvalidReplicationFactor},
	} {
		w.expectRefusal(func(d *metadata.Draft) error { return Reassign(d, c.Reassignment) }, c.want)
	}
	w.expect("leader=1 isr=[1 2]")
}

func TestWideningKeepsWritesGoingAndStopsAtTheFactor(t *testing.T) {
	w := newWorld(t, 1)
	w.create(map[string]string{"min.insync.replicas": "2"}, 1)
	widen := func(d *metadata.Draft) error { return Widen(d, "t", 3) }
	w.must(widen)
	w.expect("leader=1 isr=[1]")
	w.restart(2)
	w.must(widen)
	if w.expect("leader=1 isr=[1] adding=[2]"); w.partition().MinISR != 1 {
		t.Errorf("writes wait for a replica that is still being filled")
	}
	w.changeISR(1, 2)
	w.restart(3)
	w.restart(4)
	w.must(widen)
	w.changeISR(w.partition().Replicas...)
	if w.must(widen); len(w.partition().Replicas) != 3 || w.partition().Reassigning() || w.partition().MinISR != 2 {
		t.Errorf("got %+v", *w.partition())
	}
}
