package state

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/metadata"
)

const (
	older, newer  = false, true
	abort, commit = false, true
	freshID       = 8
)

var (
	nobody     = Producer{None, None}
	step       = Step{NowMs: 1000, FreshID: freshID}
	partitions = []metadata.TopicPartition{{Topic: "t"}}
)

// reach returns the state after a producer has begun, and has gone as far as that status.
func reach(t *testing.T, p Producer, status Status, protocol bool) *Transaction {
	t.Helper()
	must := func(next *Transaction, err error) *Transaction {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return next
	}
	x := &Transaction{Producer: p, LastEpoch: None, PreviousID: None, NextID: None, Timeout: time.Second, StartMs: None}
	if status >= Ongoing {
		x = must(x.Add(p, partitions, protocol, step))
	}
	if status > Ongoing {
		x = must(x.End(p, status == PrepareCommit || status == CompleteCommit, protocol, step))
	}
	if status >= CompleteCommit {
		x = x.Complete(step.NowMs)
	}
	return x
}

// outcome spells the next state as "Status id/epoch", and the error by its name.
func outcome(next *Transaction, err error) string {
	var parts []string
	if next != nil {
		parts = append(parts, fmt.Sprintf("%s %d/%d", next.Status, next.ID, next.Epoch))
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		parts = append(parts, code.Message)
	} else if err != nil {
		parts = append(parts, err.Error())
	}
	return strings.Join(parts, ", ")
}

const (
	unchanged = ""
	busy      = "CONCURRENT_TRANSACTIONS"
	invalid   = "INVALID_TXN_STATE"
	fenced    = "PRODUCER_FENCED"
	unmapped  = "INVALID_PRODUCER_ID_MAPPING"
)

func expect(t *testing.T, what any, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%v: got %q, want %q", what, got, want)
	}
}

func TestAVerdictIsGivenOnceAndItsRepeatGetsTheSameAnswer(t *testing.T) {
	for _, c := range []struct {
		protocol          bool
		status            Status
		epoch             int16
		onCommit, onAbort string
	}{
		{older, Empty, 5, invalid, invalid},
		{older, Ongoing, 5, "PrepareCommit 7/5", "PrepareAbort 7/5"},
		{older, PrepareCommit, 5, busy, invalid},
		{older, PrepareAbort, 5, invalid, busy},
		{older, CompleteCommit, 5, unchanged, invalid},
		{older, CompleteAbort, 5, invalid, unchanged},
		{newer, Empty, 5, invalid, "PrepareAbort 7/6"},
		{newer, Ongoing, 5, "PrepareCommit 7/6", "PrepareAbort 7/6"},
		{newer, PrepareCommit, 5, busy, invalid},
		{newer, PrepareAbort, 5, invalid, busy},
		{newer, CompleteCommit, 5, unchanged, invalid},
		{newer, CompleteAbort, 5, invalid, unchanged},
		// The next transaction, which is empty. Its producer may have been told its epoch before the markers were written.
		{newer, PrepareCommit, 6, busy, busy},
		{newer, PrepareAbort, 6, busy, busy},
		{newer, CompleteCommit, 6, invalid, "PrepareAbort 7/7"},
		{newer, CompleteAbort, 6, invalid, "PrepareAbort 7/7"},
	} {
		x := reach(t, Producer{7, 5}, c.status, c.protocol)
		for verdict, want := range map[bool]string{commit: c.onCommit, abort: c.onAbort} {
			expect(t, c, outcome(x.End(Producer{7, c.epoch}, verdict, c.protocol, step)), want)
		}
	}
}

func TestOtherProducersChangeNothing(t *testing.T) {
	for status := range CompleteAbort + 1 {
		for _, protocol := range []bool{older, newer} {
			x := reach(t, Producer{7, 5}, status, protocol)
			for p, want := range map[Producer]string{{7, 4}: fenced, {7, 7}: fenced, {6, 5}: unmapped, {None, 5}: unmapped, {None, lastUsableEpoch}: unmapped} {
				what := fmt.Sprint(p, status, protocol)
				expect(t, what, outcome(x.Add(p, partitions, protocol, step)), want)
				expect(t, what, outcome(x.End(p, status%2 == 0, newer, step)), want)
				expect(t, what, outcome(x.End(p, status%2 == 0, older, step)), want)
				if p.ID != None {
					expect(t, what, outcome(Init(x, p, time.Second, step)), fenced)
				}
			}
		}
	}
}

func TestALateEndCannotEndTheNextTransaction(t *testing.T) {
	x, _ := reach(t, Producer{7, 5}, CompleteCommit, newer).Add(Producer{7, 6}, partitions, newer, step)
	expect(t, "commit", outcome(x.End(Producer{7, 5}, commit, newer, step)), fenced)
	expect(t, "abort", outcome(x.End(Producer{7, 5}, abort, newer, step)), fenced)
	expect(t, "write", outcome(x.Add(Producer{7, 5}, partitions, newer, step)), fenced)
	expect(t, "init", outcome(Init(x, Producer{7, 5}, time.Second, step)), unchanged)
}

func TestInitRaisesTheEpochOnceHoweverOftenItIsRetried(t *testing.T) {
	for epoch, want := range map[int16]string{5: "Empty 7/6", lastUsableEpoch - 1: "Empty 7/32766", lastUsableEpoch: "Empty 8/0"} {
		had := Producer{7, epoch}
		x := reach(t, had, CompleteCommit, older)
		for try := range 3 {
			var err error
			x, err = Init(x, had, time.Second, Step{FreshID: freshID + int64(try)})
			expect(t, had, outcome(x, err), want)
		}
		replaced, _ := Init(x, nobody, time.Second, step)
		expect(t, had, outcome(Init(replaced, had, time.Second, step)), fenced)
		expect(t, had, outcome(Init(replaced, x.Producer, time.Second, Step{FreshID: 99})), fenced)
	}
}

func TestANewInstanceAbortsTheOpenTransactionWithAHigherEpoch(t *testing.T) {
	x, err := Init(reach(t, Producer{7, 5}, Ongoing, older), nobody, time.Second, step)
	expect(t, "first try", outcome(x, err), "PrepareAbort 7/6, "+busy)
	expect(t, "second try", outcome(Init(x, nobody, time.Second, step)), busy)
	expect(t, "the old one commits", outcome(x.End(Producer{7, 5}, commit, older, step)), fenced)
	expect(t, "third try", outcome(Init(x.Complete(0), nobody, time.Second, step)), "Empty 7/7")
}

func TestTheLastEpochIsLeftForMarkersAndANewIDTakesOver(t *testing.T) {
	last := Producer{7, lastUsableEpoch}
	open := reach(t, last, Ongoing, newer)
	if _, err := open.End(last, commit, newer, Step{FreshID: None}); !errors.Is(err, ErrNeedsID) {
		t.Errorf("without an id: %v", err)
	}
	x, err := open.End(last, commit, newer, step)
	expect(t, "end", outcome(x, err), "PrepareCommit 7/32767")
	expect(t, "the successor writes early", outcome(x.Add(x.Successor(), partitions, newer, step)), busy)
	expect(t, "the successor aborts early", outcome(x.End(x.Successor(), abort, newer, step)), busy)
	expect(t, "early repeat", outcome(x.End(last, commit, newer, step)), busy)
	x = x.Complete(0)
	expect(t, "completion", outcome(x, nil), "CompleteCommit 8/0")
	expect(t, "repeat", outcome(x.End(last, commit, newer, step)), unchanged)
	expect(t, "other verdict", outcome(x.End(last, abort, newer, step)), invalid)
	expect(t, "late write", outcome(x.Add(last, partitions, newer, step)), unmapped)

	x, err = open.Abort(step)
	expect(t, "timeout", outcome(x, err), "PrepareAbort 7/32767")
	expect(t, "going on", outcome(Init(x.Complete(0), last, time.Second, step)), "Empty 8/0")
}

func TestRandomLivesNeverRepeatAnEpochNorChangeADecisionAndSurviveTheirRecords(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		x := reach(t, Producer{7, lastUsableEpoch - int16(r.IntN(12))}, Empty, newer)
		known := []Producer{nobody, x.Producer}
		for i := range 100 {
			p, protocol, step := known[max(len(known)-1-r.IntN(3), 0)], r.IntN(2) == 0, Step{NowMs: int64(i), FreshID: int64(100 + i)}
			var next *Transaction
			switch choice := r.IntN(8); {
			case choice == 0:
				next, _ = Init(x, []Producer{p, nobody}[r.IntN(2)], time.Second, step)
			case choice < 3:
				next, _ = x.Add(p, []metadata.TopicPartition{{Topic: fmt.Sprint(r.IntN(2)), Partition: r.Int32N(2)}}, protocol, step)
			case choice < 6:
				next, _ = x.End(p, r.IntN(2) == 0, protocol, step)
			case x.Status.Prepared():
				x = x.Complete(step.NowMs)
			case x.Status == Ongoing:
				next, _ = x.Abort(step)
			}
			if next == nil {
				continue
			}
			if x.Status.Prepared() || x.Status == Ongoing && next.Status == Empty || next.Successor().Epoch == math.MaxInt16 ||
				next.Epoch < 0 || next.ID < x.ID || next.ID == x.ID && next.Epoch < x.Epoch {
				t.Fatalf("seed %d: %+v became %+v", seed, x, next)
			}
			if stored, err := Decode(Record{"id", next}.Encode()); err != nil || !reflect.DeepEqual(stored, Record{"id", next}) {
				t.Fatalf("seed %d: %+v was read back as %+v (%v)", seed, next, stored.Transaction, err)
			}
			if x = next; x.Successor() != known[len(known)-1] {
				known = append(known, x.Successor())
			}
		}
	}
}

func TestOnlyOpenTransactionsTimeOutAndOnlyFinishedIDsExpire(t *testing.T) {
	for status := range CompleteAbort + 1 {
		x := reach(t, Producer{7, 5}, status, newer)
		if x.TimedOut(2000) || x.TimedOut(2001) != (status == Ongoing) {
			t.Errorf("%s: timed out is %t, and then %t", status, x.TimedOut(2000), x.TimedOut(2001))
		}
		early, due := x.Expired(x.UpdatedMs+999, time.Second), x.Expired(x.UpdatedMs+1000, time.Second)
		if early || due != (status == Empty || status >= CompleteCommit) {
			t.Errorf("%s: expired is %t, and then %t", status, early, due)
		}
	}
}

func TestTheLargestTransactionCanStillStoreItsDecision(t *testing.T) {
	var many []metadata.TopicPartition
	for i := range maxListBytes / 259 {
		many = append(many, metadata.TopicPartition{Topic: fmt.Sprintf("%0249d", i)})
	}
	p := Producer{7, lastUsableEpoch}
	x, err := reach(t, p, Empty, newer).Add(p, many, newer, step)
	expect(t, "at the limit", outcome(x, err), "Ongoing 7/32766")
	expect(t, "above it", outcome(x.Add(p, partitions, newer, step)), "POLICY_VIOLATION")
	x, _ = x.Abort(step)
	if key, value := (Record{strings.Repeat("x", math.MaxInt16), x}).Encode(); len(key)+len(value) > 1<<20-100 {
		t.Errorf("the decision takes %d bytes", len(key)+len(value))
	}
}

func TestUnknownRecordsAreRefused(t *testing.T) {
	key, value := Record{"id", reach(t, Producer{7, 5}, Ongoing, newer)}.Encode()
	_, dead := Record{"id", &Transaction{Status: CompleteAbort + 1}}.Encode()
	for name, r := range map[string][2][]byte{
		"short key": {key[:3], value}, "newer key": {append([]byte{0, 1}, key[2:]...), value},
		"short value": {key, value[:20]}, "newer value": {key, append([]byte{0, 2}, value[2:]...)}, "status": {key, dead},
	} {
		if _, err := Decode(r[0], r[1]); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
