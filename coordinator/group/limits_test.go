package group

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestGroupsBeyondTheLimitAreRefusedButStoredOnesLoad(t *testing.T) {
	run(t, Config{MaxGroups: 2}, func(f *fixture) {
		f.want(f.commit("a", f.at("t", 0, 1)), nil)
		f.stableMember("b", session)
		f.want(f.commit("c", f.at("t", 0, 1)), kerr.PolicyViolation)
		f.want(f.join("c", subscriber("", session)).Err, kerr.PolicyViolation)
		if got := f.lines.count("limit of 2 groups"); got != 2 {
			f.t.Errorf("the cause is logged %d times, want once for each refusal", got)
		}

		f.budget.maxGroups = 1
		f.reload()
		f.wantOffset("a", "t", 1)
		f.wantState("b", "Stable")
	})
}

func TestFullBudgetRefusesGrowthButNotWhatAlreadyFits(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		m := f.stableMember("g", session)
		f.want(f.commitAs("g", m, f.at("t", 0, 1)), nil)
		f.budget.maxBytes = f.budget.bytes.Load()

		f.want(f.commitAs("g", m, f.at("t", 1, 1)), kerr.PolicyViolation)
		f.want(f.join("g", subscriber("", session)).Err, kerr.PolicyViolation)
		f.want(f.commit("other", f.at("t", 0, 1)), kerr.PolicyViolation)
		f.want(f.commitAs("g", m, f.at("t", 0, 2)), nil)
		m = f.join("g", subscriber(m.MemberID, session))
		f.want(f.assign("g", m, "more than before").Err, kerr.PolicyViolation)
		f.want(f.assign("g", m, "all").Err, nil)
	})
}

func TestWhatNoRecordCouldHoldIsRefused(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		long := strings.Repeat("x", maxStringBytes+1)
		f.want(f.commit(long, f.at("t", 0, 1)), kerr.InvalidGroupID)
		f.want(f.join(long, subscriber("", session)).Err, kerr.InvalidGroupID)
		for _, spoil := range []func(*JoinRequest){
			func(r *JoinRequest) { r.ClientID = long[:maxPrefixBytes+1] },
			func(r *JoinRequest) { r.InstanceID = new(long[:maxPrefixBytes+1]) },
			func(r *JoinRequest) { r.ProtocolType = long },
			func(r *JoinRequest) { r.Protocols[0].Name = long },
			func(r *JoinRequest) { r.Protocols = slices.Repeat(r.Protocols, maxProtocols+1) },
		} {
			req := subscriber("", session)
			spoil(&req)
			f.want(f.join("g", req).Err, kerr.InvalidRequest)
		}

		req := subscriber("", session)
		req.ClientID = long[:maxPrefixBytes]
		m := f.join(long[1:], req)
		f.want(f.assign(long[1:], m, "all").Err, nil)
		f.reload()
		f.want(f.heartbeat(long[1:], m), nil)
	})
}

func TestWritesAreBoundedInSizeAndInWaiting(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		id := strings.Repeat("x", maxStringBytes) // repeated in the key of every record
		offsets := slices.Repeat([]Offset{f.at("t", 0, 1)}, 600)
		f.want(f.commit(id, offsets...), kerr.UnknownServerError)

		f.log.set(faults{holdReceipts: true})
		for range 2 {
			waiting(f, func() error { return f.commit(id, offsets[:450]...) })
		}
		f.want(f.commit(id, offsets[:450]...), kerr.CoordinatorNotAvailable)
		if got := len(f.log.batches); got != 2 {
			f.t.Errorf("%d batches were appended, want 2", got)
		}

		pass(commitTimeout)
		f.log.set(faults{})
		f.want(f.commit(id, offsets[:450]...), nil)
	})
}

func TestGroupHandsOut20000IDsThatNobodyUses(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		req := subscriber("", session)
		req.RequireMemberID = true
		for range 20_000 {
			f.want(f.join("g", req).Err, kerr.MemberIDRequired)
		}
		f.want(f.join("g", req).Err, kerr.GroupMaxSizeReached)
		pass(session)
		f.want(f.join("g", req).Err, kerr.MemberIDRequired)
	})
}

func TestConsumersIDsMustFitARecord(t *testing.T) {
	run(t, with(), func(f *fixture) {
		long := strings.Repeat("x", maxStringBytes+1)
		withInstance, withRack := entering("a", "t"), entering("a", "t")
		withInstance.InstanceID, withRack.RackID = &long, &long
		f.want(f.try(entering(long, "t")), kerr.InvalidRequest)
		f.want(f.try(withInstance), kerr.InvalidRequest)
		f.want(f.try(withRack), kerr.InvalidRequest)
		_, err := f.ConsumerHeartbeat(f.t.Context(), long, entering("a", "t"))
		f.want(err, kerr.InvalidRequest)
	})
}
