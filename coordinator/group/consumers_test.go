package group

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/consumer"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
)

const consumerSession = 45 * time.Second

// with adds NAME=VALUE settings to one that takes the pause out of assigning.
func with(settings ...string) Config {
	startup := map[string]string{"group.consumer.assignment.interval.ms": "0"}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		startup[name] = value
	}
	return Config{Settings: config.Values{Startup: startup}}
}

func entering(id string, topics ...string) ConsumerHeartbeat {
	return ConsumerHeartbeat{
		Identity: Identity{MemberID: id}, RebalanceTimeoutMs: int32(rebalanceTimeout.Milliseconds()), Topics: append([]string{}, topics...), Owned: consumer.Owned{},
	}
}

func matching(id, regex string) ConsumerHeartbeat {
	req := entering(id)
	req.Regex = &regex
	return req
}

// after is the heartbeat that confirms an answer.
func after(a ConsumerAnswer) ConsumerHeartbeat {
	return ConsumerHeartbeat{Identity: Identity{MemberID: a.MemberID}, Epoch: a.Epoch, RebalanceTimeoutMs: -1, Owned: a.Assignment}
}

func leaving(id string) ConsumerHeartbeat {
	return after(ConsumerAnswer{MemberID: id, Epoch: consumer.LeaveEpoch})
}

func (f *fixture) try(req ConsumerHeartbeat) error {
	_, err := f.ConsumerHeartbeat(f.t.Context(), "g", req)
	return err
}

func (f *fixture) beat(req ConsumerHeartbeat) ConsumerAnswer {
	f.t.Helper()
	answer, err := f.ConsumerHeartbeat(f.t.Context(), "g", req)
	f.want(err, nil)
	return answer
}

// wantShares checks how many partitions each member of "g" owns, as in "a:2 b:0".
func (f *fixture) wantShares(want string) {
	f.t.Helper()
	d, err := f.DescribeConsumers(f.t.Context(), "g")
	var shares []string
	for _, m := range d.Members {
		shares = append(shares, fmt.Sprint(m.ID, ":", len(m.Assigned)))
	}
	if got := strings.Join(shares, " "); err != nil || got != want {
		f.t.Fatalf("the members are %q (error %v), want %q", got, err, want)
	}
}

func TestNobodyHearsOfAnAssignmentBeforeItIsSafe(t *testing.T) {
	run(t, with(), func(f *fixture) {
		f.log.set(faults{holdReceipts: true})
		join := func() error { return f.try(entering("a", "t")) }
		first, retry := waiting(f, join), waiting(f, join)
		f.log.release(kerr.NotEnoughReplicasAfterAppend)
		f.want(<-first, kerr.CoordinatorNotAvailable)
		f.want(<-retry, kerr.CoordinatorNotAvailable)

		last := waiting(f, join) // it changes nothing, but would reveal what is in doubt
		f.log.release(nil)
		f.want(<-last, nil)
		f.want(join(), nil)
	})
}

func TestChangeThatTheLogRefusesIsUndone(t *testing.T) {
	run(t, with(), func(f *fixture) {
		f.log.set(faults{maxBytes: 100})
		f.want(f.try(entering("a", "t")), kerr.UnknownServerError)
		f.wantState("g", "")
		f.log.set(faults{})
		f.beat(entering("a", "t"))

		f.log.set(faults{refuse: kerr.NotEnoughReplicas})
		f.want(f.try(entering("b", "t")), kerr.CoordinatorNotAvailable)
		pass(2 * consumerSession)
		f.wantShares("a:100")
		f.log.set(faults{})
		pass(time.Second)
		f.wantShares("")
	})
}

func TestSessionIsTheGroupsOwnAndBeginsAfreshAfterALoad(t *testing.T) {
	run(t, with(), func(f *fixture) {
		f.change(func(d *metadata.Draft) {
			d.PutGroupConfigs("g", map[string]string{"consumer.session.timeout.ms": "50000"})
		})
		f.beat(entering("a", "u"))
		pass(49 * time.Second)
		f.wantShares("a:1")
		f.reload()
		pass(49 * time.Second)
		f.wantShares("a:1")
		pass(time.Second)
		f.wantShares("")
	})
}

func TestMembersThatAreTooManyForOneBatchStillTimeOut(t *testing.T) {
	run(t, with(), func(f *fixture) {
		f.log.set(faults{maxBytes: 1 << 20})
		for i := range 400 {
			f.beat(entering(fmt.Sprintf("%01000d", i)))
		}
		f.reload()
		pass(consumerSession + time.Second)
		d, err := f.DescribeConsumers(f.t.Context(), "g")
		if f.want(err, nil); len(d.Members) > 0 {
			f.t.Fatalf("%d members have outlived their sessions", len(d.Members))
		}
	})
}

func TestClassicMemberCannotChooseAnIDThatWouldMakeTheLogUnreadable(t *testing.T) {
	run(t, with(), func(f *fixture) {
		f.beat(entering("a", "t"))
		req := subscriber(strings.Repeat("x", maxStringBytes+1), session)
		req.Protocols[0].Metadata = kbin.AppendNullableBytes(req.Protocols[0].Metadata, nil)
		refusal := f.join("g", req).Err
		f.reload()
		f.wantShares("a:100")
		f.want(refusal, kerr.UnknownMemberID)
	})
}

func TestMemberThatDoesNotRevokeInTimeIsRemoved(t *testing.T) {
	run(t, with(), func(f *fixture) {
		a, b := f.beat(entering("a", "t")), f.beat(entering("b", "t"))
		for range 4 {
			f.beat(after(a))
			f.beat(after(b))
			f.wantShares("a:100 b:0")
			pass(rebalanceTimeout / 4)
		}
		f.want(f.try(after(a)), kerr.UnknownMemberID)
		f.beat(after(b))
		f.wantShares("b:100")
	})
}

func TestMemberMayMissSeveralAnswersInARow(t *testing.T) {
	run(t, with(), func(f *fixture) {
		known := f.beat(entering("a", "u"))
		for i := range 3 {
			f.beat(entering(fmt.Sprint(i), "t"))
			if missed := f.beat(after(known)); missed.Epoch != known.Epoch+int32(i)+1 || i > 0 && len(missed.Assignment) != 1 {
				f.t.Fatalf("answered %+v", missed)
			}
		}
		known.Assignment = append(known.Assignment, Partition{Topic: f.image.Topic("t").ID})
		f.want(f.try(after(known)), kerr.FencedMemberEpoch)
	})
}

func TestAssignmentsWaitForTheInterval(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.beat(entering("a", "t"))
		b := f.beat(entering("b", "u"))
		pass(999 * time.Millisecond)
		f.beat(after(b))
		f.wantShares("a:100 b:0")
		pass(time.Millisecond)
		f.beat(after(b))
		f.wantShares("a:100 b:1")
	})
}

func TestStaticMemberKeepsItsPartitionsForOneSession(t *testing.T) {
	run(t, with(), func(f *fixture) {
		static := func(req ConsumerHeartbeat, epoch int32) ConsumerHeartbeat {
			req.InstanceID, req.Epoch = new("i"), epoch
			return req
		}
		f.beat(static(entering("a", "u"), 0))
		first := f.beat(static(entering("a", "u"), 0)) // the answer was lost
		f.want(f.try(static(entering("b", "u"), 0)), kerr.UnreleasedInstanceID)
		f.beat(static(leaving("a"), consumer.PauseEpoch))
		f.reload()
		pass(consumerSession - time.Second)
		if second := f.beat(static(entering("b", "u"), 0)); second.Epoch != first.Epoch {
			f.t.Errorf("the epoch went from %d to %d", first.Epoch, second.Epoch)
		}
		f.wantShares("b:1")
		f.beat(static(leaving("b"), consumer.PauseEpoch))
		pass(consumerSession)
		f.wantShares("")
	})
}

func TestRecreatedTopicIsAssignedUnderItsNewID(t *testing.T) {
	run(t, with(), func(f *fixture) {
		a := f.beat(matching("a", "t"))
		f.change(deleteT, createT)
		if a = f.beat(after(a)); a.Assignment == nil || len(a.Assignment) > 0 {
			f.t.Fatalf("was not told to revoke the old topic: %+v", a)
		}
		if a = f.beat(after(a)); len(a.Assignment) != 100 || a.Assignment[0].Topic != f.image.Topic("t").ID {
			f.t.Fatalf("was not given the new topic: %+v", a)
		}
	})
}

func TestPatternsMatchWholeNamesAndAreBounded(t *testing.T) {
	run(t, with(), func(f *fixture) {
		for regex, want := range map[string]int{"t|u": 101, "(?i)U": 1, "consumer": 0, "__|u": 1, `\Qu`: 1} {
			if got := len(f.beat(matching("a", regex)).Assignment); got != want {
				f.t.Errorf("%s gave %d partitions, want %d", regex, got, want)
			}
		}
		for _, regex := range []string{"(", "a)|(b", "(?=t)", strings.Repeat("a", 16<<10+1), strings.Repeat(".{1000}", 21), strings.Repeat(`(?i)[B-\x{1E942}]`, 17)} {
			f.want(f.try(matching("a", regex)), kerr.InvalidRegularExpression)
		}
		for i := range 99 {
			f.beat(matching(fmt.Sprint(i), fmt.Sprint(i)))
		}
		f.want(f.try(matching("b", "one more")), kerr.InvalidRegularExpression)
		f.beat(matching("b", "7"))
	})
}

func TestLimitsRefuseNewConsumersAndLetTheOthersRebalance(t *testing.T) {
	limited := with("group.consumer.max.size=2")
	limited.MaxGroups, limited.MaxBytes = 1, 30_000
	run(t, limited, func(f *fixture) {
		a, b := f.beat(entering("a", "t")), f.beat(entering("b", "t"))
		f.want(f.try(entering("c", "t")), kerr.GroupMaxSizeReached)
		_, err := f.ConsumerHeartbeat(f.t.Context(), "other", entering("a"))
		f.want(err, kerr.PolicyViolation)
		f.want(f.try(entering("b", "t", strings.Repeat("x", 20_000))), kerr.PolicyViolation)

		f.change(grow("t", 100))
		f.beat(after(f.beat(after(a))))
		f.beat(after(b))
		f.wantShares("a:100 b:100")
	})
}

func TestOffsetsOfConsumersExpireOnceNobodySubscribes(t *testing.T) {
	run(t, with("group.consumer.max.session.timeout.ms=86400000", "group.consumer.session.timeout.ms=86400000"), func(f *fixture) {
		f.want(f.commit("g", f.at("t", 0, 1), f.at("u", 0, 2)), nil)
		f.beat(matching("a", "t"))
		f.reload()
		pass(retention + checkInterval)
		f.wantOffset("g", "t", 1)
		f.wantOffset("g", "u", -1)
		f.beat(leaving("a"))
		pass(checkInterval)
		if listed, _ := f.List(f.t.Context()); len(listed) > 0 || f.log.liveKeys() > 0 {
			f.t.Errorf("%v and %d keys are left", listed, f.log.liveKeys())
		}
	})
}

func TestDeletedConsumerGroupLeavesNothingInTheLog(t *testing.T) {
	run(t, with(), func(f *fixture) {
		f.want(f.commit("g", f.at("t", 0, 1)), nil)
		f.beat(entering("a", "t"))
		f.want(f.deleteG(), kerr.NonEmptyGroup)
		f.beat(leaving("a"))
		f.want(f.deleteG(), nil)
		f.reload()
		if listed, _ := f.List(f.t.Context()); len(listed) > 0 || f.log.liveKeys() > 0 {
			f.t.Errorf("%v and %d keys are left", listed, f.log.liveKeys())
		}
	})
}

func TestTransactionsOffsetsOutliveAChangeOfProtocol(t *testing.T) {
	run(t, with(), func(f *fixture) {
		a := f.beat(entering("a", "t"))
		commit := func(epoch int32) error {
			_, err := f.Commit(f.t.Context(), "g", CommitRequest{
				Identity: Identity{MemberID: "a"}, Generation: epoch, RetentionMs: -1, Offsets: []Offset{f.at("t", 0, 7)}, Transaction: &Transaction{ProducerID: 1},
			})
			return err
		}
		f.want(commit(a.Epoch-1), kerr.StaleMemberEpoch)
		f.want(commit(a.Epoch), nil)
		f.beat(leaving("a"))
		f.stableMember("g", session)
		f.reload()
		f.wantOffset("g", "t", -1)
		f.want(<-f.EndTransaction(f.t.Context(), 0, batch.Marker{ProducerID: 1, Commit: true}, false), nil)
		f.wantOffset("g", "t", 7)
	})
}

// classicConsumer joins "g" with a whole subscription to t, and assigns nothing.
func (f *fixture) classicConsumer() JoinResult {
	f.t.Helper()
	req := subscriber("", session)
	req.Protocols[0].Metadata = append(req.Protocols[0].Metadata, 0, 0, 0, 0)
	m := f.join("g", req)
	f.want(errors.Join(m.Err, f.assign("g", m, "").Err), nil)
	return m
}

func TestPolicySaysWhichWayALiveGroupMayMove(t *testing.T) {
	for policy, want := range map[string][2]bool{"bidirectional": {true, true}, "upgrade": {true, false}, "downgrade": {false, true}, "disabled": {}} {
		run(t, with("group.consumer.migration.policy="+policy), func(f *fixture) {
			f.beat(entering("a", "t"))
			m := f.classicConsumer()
			f.beat(leaving("a"))
			_, notClassic := f.Describe(f.t.Context(), "g")
			f.leaveG(m)
			f.classicConsumer()
			if got := [2]bool{f.try(entering("a", "t")) == nil, notClassic == nil}; got != want {
				f.t.Errorf("%s allows up and down: %v", policy, got)
			}
		})
	}
}

func TestDowngradedGroupRebalancesUnderItsNextCoordinatorToo(t *testing.T) {
	run(t, with(), func(f *fixture) {
		f.beat(entering("a", "t"))
		m := f.classicConsumer()
		f.beat(leaving("a"))
		f.reload()
		f.want(f.heartbeat("g", m), kerr.RebalanceInProgress)
	})
}
