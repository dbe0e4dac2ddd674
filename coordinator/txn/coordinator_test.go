package txn

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/internal/shards"
	"github.com/klamm/klamm/coordinator/txn/internal/state"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/log"
)

func TestNobodyHearsOfADecisionBeforeItIsReplicated(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.begin()
		f.set(faults{stall: true})
		answer := f.waiting(func() error { return f.end(p, commit, newer) })
		pass(writeTimeout - time.Second)
		f.wantState("Ongoing 0/0")
		f.wantMarkers()
		f.set(faults{})
		f.want(<-answer, nil)
		f.wantMarkers("a commit 0/1 by 0", "b commit 0/1 by 0")
		f.wantLog("Empty Ongoing PrepareCommit CompleteCommit")
		if got := f.Stats(); got != (Stats{Committed: 1}) {
			f.t.Errorf("the counts are %+v", got)
		}
	})
}

func TestADecisionInDoubtIsNeverReportedAsFailedNorOverturned(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.begin()
		f.set(faults{stall: true})
		f.want(f.end(p, commit, newer), kerr.CoordinatorNotAvailable)
		f.want(f.end(p, abort, newer), kerr.ConcurrentTransactions)
		_, err := f.init(nobody)
		f.want(err, kerr.ConcurrentTransactions)
		pass(2 * timeout)
		f.wantMarkers()
		f.set(faults{})
		f.want(f.end(p, commit, newer), nil)
		f.want(f.end(p, abort, newer), kerr.InvalidTxnState)
		f.wantMarkers("a commit 0/1 by 0", "b commit 0/1 by 0")
	})
}

func TestADecisionThatAnElectionLosesCanBeMadeAgain(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.begin()
		f.set(faults{stall: true})
		answer := f.waiting(func() error { return f.end(p, commit, newer) })
		f.elect(them)
		f.want(<-answer, kerr.NotCoordinator)
		f.loseUnreplicated()
		f.set(faults{})
		f.elect(us)
		f.want(f.end(p, abort, newer), nil)
		f.wantMarkers("a abort 0/1 by 2", "b abort 0/1 by 2")
	})
}

func TestANewCoordinatorWritesNoMarkerBeforeItsLogIsReplicated(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.begin()
		f.set(faults{stall: true})
		f.want(f.end(p, commit, older), kerr.CoordinatorNotAvailable)
		f.elect(us)
		f.want(f.end(p, commit, older), kerr.CoordinatorLoadInProgress)
		pass(2 * timeout)
		f.wantMarkers()
		f.set(faults{})
		f.wantMarkers("a commit 0/0 by 1", "b commit 0/0 by 1")
	})
}

func TestANewCoordinatorFinishesWhatWasDecidedAndCompletesItOnce(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.begin()
		f.set(faults{offline: "b"})
		f.want(f.end(p, commit, older), nil)
		f.elect(them)
		f.elect(us)
		pass(2 * timeout)
		f.wantState("PrepareCommit 0/0")
		f.set(faults{})
		f.want(f.add(p, "a"), nil)
		pass(timeout / 2)
		f.wantMarkers("a commit 0/0 by 0", "a commit 0/0 by 2", "b commit 0/0 by 2")
		f.wantLog("Empty Ongoing PrepareCommit CompleteCommit Ongoing")
	})
}

func TestEachStepAndItsRetrySurviveAReload(t *testing.T) {
	run(t, func(f *fixture) {
		first := f.begin()
		second, third := Producer{Epoch: 1}, Producer{Epoch: 2}
		for _, step := range []struct {
			do   func() error
			want string
		}{
			{func() error { return f.add(first, "c") }, "Ongoing 0/0"},
			{func() error { return f.end(first, commit, newer) }, "CompleteCommit 0/1"},
			{func() error { _, err := f.init(second); return err }, "Empty 0/2"},
			{func() error { return f.add(third, "d") }, "Ongoing 0/2"},
			{func() error { return f.end(third, abort, older) }, "CompleteAbort 0/2"},
		} {
			for range 2 {
				f.elect(us)
				f.want(step.do(), nil)
				f.wantState(step.want)
			}
		}
		f.wantMarkers("a commit 0/1 by 3", "b commit 0/1 by 3", "c commit 0/1 by 3", "d abort 0/2 by 9")
	})
}

func TestFailedWritesSpendNoEpochs(t *testing.T) {
	for name, fault := range map[string]faults{"refused": {refuse: kerr.NotEnoughReplicas}, "in doubt": {stall: true}} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				p, _ := f.init(nobody)
				f.set(fault)
				for range 10 {
					if _, err := f.init(p); !errors.Is(err, kerr.ConcurrentTransactions) {
						f.want(err, kerr.CoordinatorNotAvailable)
					}
				}
				f.set(faults{})
				_, err := f.init(p)
				f.want(err, nil)
				f.wantState("Empty 0/1")
			})
		})
	}
}

func TestACompletionThatIsRefusedIsWrittenLater(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.begin()
		f.set(faults{offline: "b"})
		f.want(f.end(p, abort, older), nil)
		f.set(faults{refuse: kerr.NotEnoughReplicas})
		f.want(f.add(p, "a"), kerr.ConcurrentTransactions)
		f.set(faults{})
		f.want(f.add(p, "a"), nil)
		f.wantLog("Empty Ongoing PrepareAbort CompleteAbort Ongoing")
	})
}

func TestASecondInstanceWaitsForTheAbortOfTheFirstAndFencesIt(t *testing.T) {
	run(t, func(f *fixture) {
		first := f.begin()
		f.set(faults{offline: "b"})
		answer := f.waiting(func() error { _, err := f.init(nobody); return err })
		f.want(f.end(first, commit, older), kerr.ProducerFenced)
		f.set(faults{})
		f.want(<-answer, nil)
		f.wantMarkers("a abort 0/1 by 0", "b abort 0/1 by 0")
		f.want(f.add(Producer{Epoch: 2}, "a"), nil)
		_, err := f.init(first)
		f.want(err, kerr.ProducerFenced)
		f.wantState("Ongoing 0/2")
	})
}

func TestATransactionThatTimesOutIsAbortedWithAHigherEpochOnceTheLogHeals(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.begin()
		pass(timeout / 2)
		f.want(f.add(p, "c"), nil) // which gives it no more time, nor does a reload
		f.elect(us)
		pass(timeout / 2)
		f.wantState("Ongoing 0/0")
		f.set(faults{refuse: kerr.NotEnoughReplicas})
		pass(checkInterval)
		f.wantMarkers()
		f.set(faults{})
		pass(checkInterval)
		f.wantMarkers("a abort 0/1 by 1", "b abort 0/1 by 1", "c abort 0/1 by 1")
		f.want(f.add(p, "a"), kerr.ProducerFenced)
		f.want(f.end(p, commit, older), kerr.ProducerFenced)
		if got := f.Stats(); got != (Stats{Aborted: 1, TimedOut: 1}) {
			f.t.Errorf("the counts are %+v", got)
		}
		_, err := f.init(p)
		f.want(err, nil)
	})
}

func TestOnlyAFinishedIDExpires(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.begin()
		f.set(faults{offline: "b"})
		pass(2 * expiry)
		f.wantState("PrepareAbort 0/1")
		f.set(faults{})
		pass(expiry - checkInterval)
		f.wantState("CompleteAbort 0/1")
		pass(3 * checkInterval)
		f.wantLog("Empty Ongoing PrepareAbort CompleteAbort deleted")
		for range 2 {
			f.want(f.add(p, "a"), kerr.InvalidProducerIDMapping)
			f.elect(us)
		}
		_, err := f.init(p)
		f.want(err, nil)
		f.wantState("Empty 1/0")
	})
}

func TestAnOpenTransactionInTheLastEpochEndsAndANewIDTakesOver(t *testing.T) {
	run(t, func(f *fixture) {
		last := Producer{ID: 7777, Epoch: math.MaxInt16 - 1}
		key, value := state.Record{ID: "x", Transaction: &state.Transaction{
			Producer: last, LastEpoch: state.None, PreviousID: state.None, NextID: state.None, Timeout: timeout,
		}}.Encode()
		var builder batch.Builder
		builder.Add(0, key, value)
		_, _ = f.Append(builder.Build(), log.Guard{})
		f.elect(us)
		f.want(f.add(last, "a"), nil)
		f.set(faults{noIDs: true})
		f.want(f.end(last, commit, newer), kerr.CoordinatorLoadInProgress)
		f.set(faults{offline: "a"})
		for range 2 {
			if next, err := f.End(f.t.Context(), "x", last, commit, newer); err != nil || next != (Producer{ID: blockSize}) {
				f.t.Fatalf("the next producer is %v (error %v)", next, err)
			}
			f.elect(us)
			f.set(faults{})
		}
		f.wantMarkers("a commit 7777/32767 by 2")
		f.want(f.add(Producer{ID: blockSize}, "a"), nil)
	})
}

func TestALogThatCannotBeReadServesNothingUntilItCan(t *testing.T) {
	run(t, func(f *fixture) {
		f.begin()
		f.set(faults{unreadable: errors.New("bad disk")})
		f.elect(us)
		_, err := f.init(nobody)
		f.want(err, kerr.CoordinatorNotAvailable)
		_, err = f.List(f.t.Context())
		f.want(err, kerr.CoordinatorNotAvailable)
		f.set(faults{})
		pass(shards.ReloadPause)
		f.wantState("Ongoing 0/0")
	})
}

func TestMemoryRunsOutForNewIDsFirstAndTransactionsAlwaysEnd(t *testing.T) {
	run(t, func(f *fixture) {
		var lines strings.Builder
		f.options.Logger = slog.New(slog.NewTextHandler(&lines, nil))
		p := f.begin()
		var err error
		for i := 0; err == nil && i < maxBytes/256; i++ {
			_, err = f.Init(f.t.Context(), fmt.Sprint(i), nobody, timeout)
		}
		f.want(err, kerr.PolicyViolation)
		if !strings.Contains(lines.String(), "klamm.transactions.max.bytes") {
			f.t.Error("the log does not name the limit, which the response has no field for")
		}
		err = f.add(p, strings.Repeat("t", 249))
		f.want(err, nil)
		for i := 0; err == nil && i < maxBytes/256; i++ {
			err = f.add(p, fmt.Sprintf("%249d", i))
		}
		f.want(err, kerr.PolicyViolation)
		f.want(f.end(p, commit, newer), nil)
		pass(expiry + checkInterval)
		f.begin()
	})
}

func TestIDsAndTimeoutsHaveLimits(t *testing.T) {
	run(t, func(f *fixture) {
		for length, want := range map[int]error{0: kerr.InvalidRequest, 1: nil, math.MaxInt16 + 1: kerr.InvalidRequest} {
			_, err := f.Init(f.t.Context(), strings.Repeat("x", length), nobody, timeout)
			f.want(err, want)
		}
		for _, asked := range []time.Duration{0, timeout + time.Millisecond} {
			_, err := f.Init(f.t.Context(), "x", nobody, asked)
			f.want(err, kerr.InvalidTransactionTimeout)
		}
	})
}
