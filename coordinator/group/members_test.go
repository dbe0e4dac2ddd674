package group

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAssignmentIsStoredBeforeItIsHandedOut(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		m := f.join("g", subscriber("", session))
		f.log.set(faults{holdReceipts: true})
		answer := waiting(f, func() SyncResult { return f.assign("g", m, "mine") })
		if d, _ := f.Describe(f.t.Context(), "g"); d.State != "CompletingRebalance" || d.Members[0].Assignment != nil {
			f.t.Fatalf("before the record is safe, the group is %+v", d)
		}
		f.log.release(nil)
		if result := <-answer; string(result.Assignment) != "mine" {
			f.t.Fatalf("got %+v", result)
		}
		f.reload()
		if result := f.assign("g", m, "another"); string(result.Assignment) != "mine" {
			f.t.Fatalf("after a reload got %+v", result)
		}
	})
}

func TestAssignmentThatCannotBeStoredStartsAnotherRebalance(t *testing.T) {
	for _, fault := range []faults{{holdReceipts: true}, {refuse: kerr.NotEnoughReplicas}} {
		run(t, Config{}, func(f *fixture) {
			m := f.join("g", subscriber("", session))
			f.log.set(fault)
			f.want(f.assign("g", m, "lost").Err, kerr.CoordinatorNotAvailable)
			f.wantState("g", "PreparingRebalance")

			f.log.set(faults{})
			m = f.join("g", subscriber(m.MemberID, session))
			f.want(f.assign("g", m, "kept").Err, nil)
			f.reload()
			if result := f.assign("g", m, ""); string(result.Assignment) != "kept" {
				f.t.Fatalf("after a reload got %+v", result)
			}
		})
	}
}

func TestTimerFollowsHeartbeats(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		m := f.stableMember("g", session)
		for range 10 {
			pass(session - time.Millisecond)
			f.want(f.heartbeat("g", m), nil)
		}
		pass(session)
		f.want(f.heartbeat("g", m), kerr.UnknownMemberID)
	})
}

func TestClientThatLeavesDuringItsJoinDoesNotHoldUpTheGroup(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		m := f.stableMember("g", session)
		ctx, hangUp := context.WithCancel(f.t.Context())
		answer := waiting(f, func() JoinResult { return f.Join(ctx, "g", subscriber("", session)) })
		hangUp()
		f.want((<-answer).Err, kerr.NotCoordinator)
		if m = f.join("g", subscriber(m.MemberID, session)); m.Err != nil || m.Generation != 2 {
			f.t.Fatalf("got %+v", m)
		}
	})
}

func TestEachRebalanceIsLoggedOnceWithItsReason(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		m := f.stableMember("g", session)
		req := subscriber("", session)
		req.Reason = "scaling\nup"
		waiting(f, func() JoinResult { return f.join("g", req) })
		waiting(f, func() JoinResult { return f.join("g", req) })
		f.want(f.join("g", subscriber(m.MemberID, session)).Err, nil)
		pass(session)
		for part, want := range map[string]int{
			"level=": 3, `reason="a member joined"`: 2, `client_reason="scaling\nup"`: 1, `reason="a member's session timed out"`: 1,
		} {
			if got := f.lines.count(part); got != want {
				f.t.Errorf("%s is logged %d times, want %d", part, got, want)
			}
		}
	})
}

func BenchmarkRebalance(b *testing.B) {
	for _, size := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(size, " members"), func(b *testing.B) {
			for b.Loop() {
				f := newFixture(b, Config{})
				ids := make([]string, size+1)
				for i := range ids {
					req := subscriber("", time.Hour)
					req.RequireMemberID = true
					ids[i] = f.join("g", req).MemberID
				}
				f.want(f.join("g", subscriber(ids[0], time.Hour)).Err, nil)
				var members sync.WaitGroup
				for _, id := range ids {
					members.Go(func() {
						req := subscriber(id, time.Hour)
						req.Protocols[0].Metadata = nil
						if err := f.assign("g", f.join("g", req), "part").Err; err != nil {
							b.Error(err)
						}
					})
				}
				members.Wait()
			}
		})
	}
}
