package group

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const longSession = 24 * time.Hour

func (f *fixture) wantLiveKeys(want int) {
	f.t.Helper()
	if got := f.log.liveKeys(); got != want {
		f.t.Fatalf("the log has %d live keys, want %d", got, want)
	}
}

func (f *fixture) commitRetaining(groupID string, retentionMs int64) {
	_, err := f.Commit(f.t.Context(), groupID, CommitRequest{Generation: -1, RetentionMs: retentionMs, Offsets: []Offset{f.at("t", 0, 1)}})
	f.want(err, nil)
}

func TestOffsetsWithoutMembersExpireOneByOneAndTakeTheGroupAlong(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.want(f.commit("g", f.at("t", 0, 1)), nil)
		pass(retention - checkInterval)
		f.want(f.commit("g", f.at("u", 0, 1)), nil)
		f.wantOffset("g", "t", 1)
		pass(checkInterval)
		f.wantOffset("g", "t", -1)
		f.wantOffset("g", "u", 1)
		pass(retention)
		f.wantState("g", "")
		f.wantLiveKeys(0)
		f.reload()
		f.wantState("g", "")
	})
}

func TestSubscribedOffsetsOfALiveGroupNeverExpireEvenMidRebalance(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		m := f.stableMember("g", longSession)
		f.want(f.commitAs("g", m, f.at("t", 0, 1), f.at("u", 0, 1)), nil)
		pass(3 * retention)
		f.wantOffset("g", "t", 1)
		f.wantOffset("g", "u", -1)

		f.want(f.commitAs("g", m, f.at("u", 0, 2)), nil)
		waiting(f, func() JoinResult { return f.join("g", subscriber("", longSession)) })
		pass(3 * retention)
		f.wantState("g", "PreparingRebalance")
		f.wantOffset("g", "t", 1)
		f.wantOffset("g", "u", 2)
	})
}

func TestRetentionOfAnEmptiedGroupCountsFromItsLastMemberAcrossReloads(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		m := f.stableMember("g", longSession)
		f.want(f.commitAs("g", m, f.at("t", 0, 1)), nil)
		pass(3 * retention)
		f.leaveG(m)
		pass(retention / 2)
		f.reload()
		pass(retention/2 - checkInterval)
		f.wantOffset("g", "t", 1)
		pass(checkInterval)
		f.wantState("g", "")
		f.wantLiveKeys(0)
	})
}

func TestCommitsOwnRetentionReplacesTheBrokers(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.commitRetaining("short", 1000)
		f.commitRetaining("endless", math.MaxInt64)
		f.reload()
		f.wantOffset("short", "t", 1)
		pass(checkInterval)
		f.wantOffset("short", "t", -1)
		pass(3 * retention)
		f.wantOffset("endless", "t", 1)
	})
}

func TestExpiryDoesNotDeleteACommitThatIsOnItsWay(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.want(f.commit("g", f.at("t", 0, 1)), nil)
		pass(retention - time.Second)
		f.log.set(faults{holdReceipts: true})
		answer := waiting(f, func() error { return f.commit("g", f.at("t", 0, 2)) })
		f.log.set(faults{})
		pass(time.Second)
		f.log.release(nil)
		f.want(<-answer, nil)
		f.wantOffset("g", "t", 2)
		f.reload()
		f.wantOffset("g", "t", 2)
	})
}

func TestMemberThatJoinsWhileItsGroupIsBeingDeletedStays(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.leaveG(f.stableMember("g", session))
		f.log.set(faults{holdReceipts: true})
		pass(checkInterval)
		m := f.join("g", subscriber("", session))
		f.log.set(faults{})
		f.log.release(nil)
		f.want(f.assign("g", m, "all").Err, nil)
		f.reload()
		f.want(f.heartbeat("g", m), nil)
	})
}

func TestDeletedTopicTakesItsOffsetsAlong(t *testing.T) {
	for name, deleteAndCreate := range map[string]func(f *fixture){
		"in two steps":       func(f *fixture) { f.change(deleteT); f.wantLiveKeys(1); f.change(createT) },
		"within one delta":   func(f *fixture) { f.change(deleteT, createT) },
		"while nobody leads": func(f *fixture) { f.change(elect(them)); f.change(deleteT, createT); f.change(elect(us)) },
		"during the load":    func(f *fixture) { f.log.set(faults{readTime: time.Second}); f.reload(); f.change(deleteT, createT) },
		"with tombstones that fail at first": func(f *fixture) {
			f.log.set(faults{refuse: kerr.NotEnoughReplicas})
			f.change(deleteT, createT)
			f.wantOffset("g", "t", -1)
			f.log.set(faults{})
			pass(checkInterval)
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, Config{}, func(f *fixture) {
				f.want(f.commit("g", f.at("t", 0, 1)), nil)
				f.want(f.commit("g", f.at("u", 0, 1)), nil)
				deleteAndCreate(f)
				f.wantOffset("g", "t", -1)
				f.wantOffset("g", "u", 1)
				f.wantLiveKeys(1)
			})
		})
	}
}

func TestOffsetStoredWithoutATopicIDGoesWithItsTopicToo(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.commitRetaining("g", math.MaxInt64)
		f.change(elect(them), deleteT)
		f.change(elect(us))
		f.change(createT)
		f.wantOffset("g", "t", -1)
		f.wantLiveKeys(0)
	})
}

func TestCommitThatRacesTheDeletionNeverCountsForTheNewTopic(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		old := f.at("t", 0, 1)
		f.log.set(faults{holdReceipts: true})
		answer := waiting(f, func() error { return f.commit("g", old) })
		f.change(deleteT, createT)
		f.log.release(nil)
		f.want(<-answer, nil)
		f.wantOffset("g", "t", -1)
		if all, err := f.AllOffsets(f.t.Context(), "g", Fetch{}); len(all) > 0 || err != nil {
			f.t.Errorf("all offsets are %v, %v", all, err)
		}
		f.want(f.commit("g", old), kerr.UnknownTopicOrPartition)
	})
}

func TestTombstonesAreSplitToFitMaxMessageBytes(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.log.set(faults{maxBytes: 300})
		for partition := range int32(100) {
			f.want(f.commit("g", f.at("t", partition, 1)), nil)
		}
		f.change(deleteT)
		f.wantLiveKeys(0)
	})
}
