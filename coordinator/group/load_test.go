package group

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/internal/shards"

	"github.com/klamm/klamm/coordinator/group/internal/record"
)

func (f *fixture) commitTwice() {
	f.want(errors.Join(f.commit("g", f.at("t", 0, 1)), f.commit("g", f.at("t", 0, 2))), nil)
}

func TestEmptyShardServesAtOnceAndHoldsNoTimer(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		s, _ := f.shards.At(0)
		if s.unavailable != nil || s.sweeper != nil {
			f.t.Fatalf("a new shard has error %v and timer %v", s.unavailable, s.sweeper)
		}
		f.leaveG(f.stableMember("g", session))
		pass(checkInterval)
		f.wantState("g", "")
		if s.sweeper != nil {
			f.t.Error("the retention check still runs after the last group has gone")
		}
	})
}

func TestRequestWaitsForAShortLoad(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.commitTwice()
		f.log.set(faults{readTime: time.Second})
		f.reload()
		f.wantOffset("g", "t", 2)
	})
}

func TestNothingIsServedUntilTheWholeLogIsLoaded(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.commitTwice()
		f.log.set(faults{readTime: time.Minute})
		f.reload()
		start := time.Now()
		_, err := f.fetch("g", "t")
		f.want(err, kerr.CoordinatorLoadInProgress)
		_, err = f.List(f.t.Context())
		f.want(err, kerr.CoordinatorLoadInProgress)
		f.want(f.commit("g", f.at("t", 0, 3)), kerr.CoordinatorLoadInProgress)
		f.want(f.join("g", subscriber("", session)).Err, kerr.CoordinatorLoadInProgress)
		f.want(f.heartbeat("g", JoinResult{MemberID: "m"}), nil)
		if waited := time.Since(start); waited != shards.Patience {
			f.t.Errorf("the requests waited %v in all, want %v", waited, shards.Patience)
		}
		pass(time.Minute)
		f.wantOffset("g", "t", 2)
	})
}

func TestShardForgetsEverythingOnResigning(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.want(f.commit("g", f.at("t", 0, 1), f.at("u", 0, 1)), nil)
		f.change(elect(them))
		_, err := f.fetch("g", "t")
		f.want(err, kerr.NotCoordinator)
		if listed, err := f.List(f.t.Context()); len(listed) > 0 || err != nil {
			f.t.Errorf("lists %v, %v", listed, err)
		}

		f.log.plant(record.Offset{Group: "g", TopicPartition: TopicPartition{Topic: "t"}, Commit: &record.Commit{Offset: 8, ExpireMs: record.NoExpiry}}.Encode())
		f.log.plant(record.Offset{Group: "g", TopicPartition: TopicPartition{Topic: "u"}}.Encode())
		f.change(elect(us))
		f.wantOffset("g", "t", 8)
		f.wantOffset("g", "u", -1)
	})
}

func TestResigningAnswersEveryRequestThatWaits(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.stableMember("joining", session)
		leader := f.join("syncing", subscriber("", session))
		f.log.set(faults{holdReceipts: true})
		answers := []<-chan error{
			waiting(f, func() error { return f.join("joining", subscriber("", session)).Err }),
			waiting(f, func() error { return f.assign("syncing", leader, "all").Err }),
			waiting(f, func() error { return f.commit("g", f.at("t", 0, 1)) }),
		}
		start := time.Now()
		f.change(elect(them))
		for _, answer := range answers {
			f.want(<-answer, kerr.NotCoordinator)
		}
		if waited := time.Since(start); waited > 0 {
			f.t.Errorf("the answers took %v", waited)
		}
	})
}

func TestResigningStopsALoad(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.commitTwice()
		f.log.set(faults{readTime: time.Second})
		f.reload()
		answer := waiting(f, func() error { return f.commit("g", f.at("t", 0, 3)) })
		f.change(elect(them))
		f.want(<-answer, kerr.NotCoordinator)
	})
}

func TestFailedLoadServesNothingAndIsTriedAgain(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.commitTwice()
		f.log.set(faults{readError: errors.New("too many open files")})
		f.reload()
		_, err := f.fetch("g", "t")
		f.want(err, kerr.CoordinatorNotAvailable)
		if f.lines.count("too many open files") != 1 {
			f.t.Error("the cause was not logged once")
		}
		f.log.set(faults{})
		pass(shards.ReloadPause)
		f.wantOffset("g", "t", 2)
	})
}

func TestLoadSkipsOtherProtocolsButNotDamage(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.log.plant([]byte{0, 11, 0, 1, 'g'}, []byte{0, 0}) // a share group
		f.commitTwice()
		f.reload()
		f.wantOffset("g", "t", 2)

		f.log.plant([]byte{0, 1, 0, 9}, []byte{0, 4})
		f.reload()
		_, err := f.fetch("g", "t")
		f.want(err, kerr.CoordinatorNotAvailable)
	})
}

func TestStableGroupSurvivesAReloadWithoutARebalance(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		m := f.stableMember("g", session)
		before, _ := f.Describe(f.t.Context(), "g")
		pass(session - time.Second)
		f.reload()
		if after, err := f.Describe(f.t.Context(), "g"); err != nil || !reflect.DeepEqual(before, after) {
			f.t.Fatalf("was %+v, is %+v (error %v)", before, after, err)
		}
		pass(session - time.Second)
		f.want(f.heartbeat("g", m), nil)

		f.reload()
		pass(session)
		f.wantState("g", "Empty")
	})
}
