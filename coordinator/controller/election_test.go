package controller

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/metadata"
)

func electUnclean(d *metadata.Draft) error   { return ElectUnclean(d, "t", 0) }
func electPreferred(d *metadata.Draft) error { return ElectPreferred(d, "t", 0) }

func TestFencedLeaderGivesWayToTheFirstReplicaInSync(t *testing.T) {
	w := worldWithPartition(t, 1, 1, 3, 2, 4)
	w.changeISR(1, 2, 4)
	before := *w.partition()
	w.fence(1)
	w.expect("leader=2 isr=[2 4]")
	if p := w.partition(); p.LeaderEpoch != before.LeaderEpoch+1 || p.Epoch != before.Epoch+1 {
		t.Errorf("%+v follows %+v", *p, before)
	}
	w.fence(4)
	if p := w.partition(); p.LeaderEpoch != before.LeaderEpoch+1 || p.Epoch != before.Epoch+2 {
		t.Errorf("the loss of a follower gave %+v", *p)
	}
}

func TestOnlyReplicasThatLeaveDuringAStandstillAreEligible(t *testing.T) {
	w := worldWithPartition(t, 2, 1, 2, 3)
	w.fence(3, 2, 1)
	w.expect("leader=-1 eligible=[1 2]")
	w.restart(3)
	w.expect("leader=-1 eligible=[1 2]")
	w.restart(2)
	w.expect("leader=2 isr=[2] eligible=[1]")
	w.changeISR(2, 3)
	w.expect("leader=2 isr=[2 3]")
}

func TestLoweringTheMinimumEndsEligibility(t *testing.T) {
	w := worldWithPartition(t, 2, 1, 2)
	w.changeISR(1)
	w.expect("leader=1 isr=[1] eligible=[2]")
	w.set("min.insync.replicas", "3") // which two replicas cap
	w.expect("leader=1 isr=[1] eligible=[2]")
	w.set("min.insync.replicas", "1")
	w.fence(1)
	w.expect("leader=-1 eligible=[1]")
}

func TestStrictestMinimumOfAnyBrokerHolds(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.create(nil, 1, 2)
	w.join(metadata.Broker{Incarnation: metadata.Incarnation{ID: 3}, MinISR: 2})
	if got := w.partition().MinISR; got != 2 {
		t.Errorf("the minimum is %d", got)
	}
}

func TestLastReplicaInSyncIsNotTrustedAfterAnUncleanRestart(t *testing.T) {
	w := worldWithPartition(t, 2, 1, 2, 3)
	w.fence(3, 2)
	w.restartUncleanly(1)
	w.reportEnd(1, 0, 100, true)
	w.expect("leader=-1 eligible=[2] last-known=[1]")
	w.restart(2)
	w.expect("leader=2 isr=[2] last-known=[1]")
}

func TestUncleanRestartIsRememberedThroughARunThatNeverJoined(t *testing.T) {
	w := worldWithPartition(t, 2, 1, 2)
	w.fence(2, 1)
	w.must(always(func(d *metadata.Draft) { Register(d, metadata.Broker{Incarnation: w.run(1)}, -1) }))
	w.restart(1)
	w.expect("leader=-1 eligible=[2] last-known=[1]")
}

func TestLongestLogAmongTheLastKnownWins(t *testing.T) {
	for name, c := range map[string]struct {
		first, second metadata.Position
		want          string
	}{
		"by its end":          {metadata.Position{Epoch: 1, Offset: 5}, metadata.Position{Epoch: 1, Offset: 6}, "leader=2 isr=[2] last-known=[1]"},
		"by its last epoch":   {metadata.Position{Epoch: 1, Offset: 9}, metadata.Position{Epoch: 2, Offset: 6}, "leader=2 isr=[2] last-known=[1]"},
		"or else by its rank": {metadata.Position{Epoch: 1, Offset: 5}, metadata.Position{Epoch: 1, Offset: 5}, "leader=1 isr=[1] last-known=[2]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := worldWithPartition(t, 2, 1, 2, 3)
			w.fence(3, 2, 1)
			w.restartUncleanly(1, 2, 3)
			w.reportEnd(3, 7, 100, true) // it left while records were still being committed
			w.reportEnd(1, c.first.Epoch, c.first.Offset, true)
			w.expect("leader=-1 last-known=[1 2]")
			w.reportEnd(2, c.second.Epoch, c.second.Offset, false)
			w.expect(c.want)
		})
	}
}

func TestElectionSettlesForTheMinimumOnceThatManyHaveWaited(t *testing.T) {
	w := worldWithPartition(t, 2, 1, 2, 3)
	w.must(always(func(d *metadata.Draft) {
		for id := range int32(3) {
			Fence(d, w.run(id+1))
		}
	}), Settle)
	w.restartUncleanly(1, 2)
	w.reportEnd(1, 0, 5, true)
	w.reportEnd(2, 0, 6, false)
	w.expect("leader=-1 eligible=[3] last-known=[1 2]")
	w.reportEnd(2, 0, 6, true)
	w.expect("leader=2 isr=[2] eligible=[3] last-known=[1]")
}

func TestReportedLogEndGoesWithTheRunThatReportedIt(t *testing.T) {
	w := worldWithPartition(t, 2, 1, 2)
	w.fence(2, 1)
	w.restartUncleanly(1, 2)
	w.reportEnd(1, 0, 9, false)
	w.restartUncleanly(1)
	w.reportEnd(2, 0, 6, false)
	w.expect("leader=-1 last-known=[1 2]")
	w.reportEnd(1, 0, 3, false)
	w.expect("leader=2 isr=[2] last-known=[1]")
}

func TestSoleReplicaLeadsAgainAfterACrashButNotOnAnEmptyDisk(t *testing.T) {
	w := worldWithPartition(t, 2, 1)
	w.restartUncleanly(1)
	w.expect("leader=1 isr=[1]")
	w.restartWiped(1)
	w.expect("leader=-1")
	w.must(electUnclean)
	w.expect("leader=1 isr=[1]")
}

func TestUncleanElectionIsOptInAndPicksTheLongestLog(t *testing.T) {
	for name, allow := range map[string]func(*world){
		"by setting": func(w *world) { w.set("unclean.leader.election.enable", "true") },
		"by request": func(w *world) { w.must(electUnclean) },
	} {
		t.Run(name, func(t *testing.T) {
			w := worldWithPartition(t, 1, 1, 2, 3)
			w.changeISR(1)
			w.fence(1)
			w.expect("leader=-1 eligible=[1]")
			allow(w)
			w.reportEnd(2, 0, 5, false)
			w.expect("leader=-1 eligible=[1]")
			w.reportEnd(3, 0, 6, false)
			w.expect("leader=3 isr=[3]")
		})
	}
}

func TestUncleanElectionEndsAllTrustInTheOthersAndIsNotRepeated(t *testing.T) {
	w := worldWithPartition(t, 2, 1, 2, 3)
	w.expectRefusal(electUnclean, kerr.ElectionNotNeeded)
	w.fence(3, 2, 1)
	w.expectRefusal(electUnclean, kerr.EligibleLeadersNotAvailable)
	w.restart(3)
	w.must(electUnclean)
	w.expect("leader=3 isr=[3]")
	w.restart(1)
	w.fence(3)
	w.expect("leader=-1 eligible=[3]")
}

func TestPreferredReplicaLeadsAgainOnlyOnceItIsInSync(t *testing.T) {
	w := worldWithPartition(t, 1, 1, 2)
	w.expectRefusal(electPreferred, kerr.ElectionNotNeeded)
	w.restart(1)
	w.expectRefusal(electPreferred, kerr.PreferredLeaderNotAvailable)
	w.must(Rebalance)
	w.expect("leader=2 isr=[2]")
	w.changeISR(2, 1)
	w.must(Rebalance)
	w.expect("leader=1 isr=[1 2]")
}

func TestDamagedReplicaLosesAllTrust(t *testing.T) {
	w := worldWithPartition(t, 2, 1, 2, 3)
	epoch := w.partition().LeaderEpoch
	w.hear(w.report(3, metadata.ReportDamage))
	w.expect("leader=1 isr=[1 2] damaged=[3]")
	if w.partition().LeaderEpoch == epoch {
		t.Error("the leader may still count what the damaged follower had fetched")
	}
	w.hear(w.report(1, metadata.ReportDamage))
	w.expect("leader=2 isr=[2] damaged=[1 3]")
	w.hear(w.report(1, metadata.ReportSetAside))
	w.fence(2)
	w.expect("leader=-1 eligible=[2] damaged=[3]")
}

func TestLeaderWhoseLogTakesNoWritesGivesWayUnlessItIsTheLast(t *testing.T) {
	w := worldWithPartition(t, 1, 1, 2)
	w.hear(w.report(1, metadata.ReportFailure))
	w.hear(w.report(2, metadata.ReportFailure))
	w.expect("leader=2 isr=[2]")
}

func TestLastReplicaInSyncGivesWayToALiveEligibleOneIfItCannotRead(t *testing.T) {
	w := worldWithPartition(t, 2, 1, 2)
	w.fence(2)
	w.hear(w.report(1, metadata.ReportUnreadable))
	w.expect("leader=1 isr=[1] eligible=[2]")
	w.must(func(d *metadata.Draft) error { return Unfence(d, w.run(2)) })
	w.hear(w.report(1, metadata.ReportUnreadable))
	w.expect("leader=2 isr=[2] last-known=[1]")
	w.hear(w.report(2, metadata.ReportUnreadable))
	w.expect("leader=2 isr=[2] last-known=[1]")
}

func TestDelayedChangeToTheISRIsDropped(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"the follower came back on an empty disk": func(w *world) { w.restartWiped(3) },
		"the follower restarted":                  func(w *world) { w.restartUncleanly(3) },
		"the follower is stopping":                func(w *world) { w.fence(3) },
		"the ISR changed":                         func(w *world) { w.changeISR(1) },
		"the leader was replaced":                 func(w *world) { w.fence(1) },
		"the leader is about to be replaced":      func(w *world) { w.must(always(func(d *metadata.Draft) { Fence(d, w.run(1)) })) },
		"the leader was replaced and leads again": func(w *world) {
			w.restart(1)
			w.changeISR(2, 1)
			w.must(electPreferred)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := worldWithPartition(t, 1, 1, 2, 3)
			w.changeISR(1, 2)
			delayed := w.proposal(1, 2, 3)
			meanwhile(w)
			if w.hear(delayed); w.partition().Trusted(3) {
				t.Errorf("got %+v", *w.partition())
			}
		})
	}
}

func TestReportsOfAnEarlierRunOrLeaderEpochAreDropped(t *testing.T) {
	w := worldWithPartition(t, 1, 1, 2, 3)
	reports := []metadata.Report{w.report(1, metadata.ReportDamage), w.report(1, metadata.ReportDeleted), w.report(2, metadata.ReportCompacted)}
	w.restart(1)
	before := w.partition()
	for _, r := range reports {
		r.End.Offset = 5
		if w.hear(r); !same(w.partition(), before) {
			t.Fatalf("a report of kind %d gave %+v", r.Kind, *w.partition())
		}
	}
}
