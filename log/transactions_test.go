package log

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/log/internal/manifest"
	"github.com/klamm/klamm/log/internal/producer"
)

func (r *rig) offer(id int64, epoch int16, sequence int32, o AppendOptions) error {
	_, err := r.tryWith(transactional(batch.Producer{ID: id, Epoch: epoch, Sequence: sequence}, 0, "k=v"), o)
	return err
}

// comebacks returns the log as it is, and as each way of learning its state again finds it.
func (r *rig) comebacks() []*rig {
	r.t.Helper()
	label := func(name string, r *rig) *rig {
		r.t = labelled{r.t, name}
		return r
	}
	clean := r.on(r.killed()).closed()
	return []*rig{
		r, label("killed", r.on(r.killed())), label("restarted", r.on(clean.Kill())),
		label("scanned", r.on(remove(clean, folder+manifest.FileName))), label("follower", r.copied()),
	}
}

func TestOnlyAGuardOpensATransaction(t *testing.T) {
	r := newRig(t, small())
	wantError(t, r.offer(1, 0, 0, AppendOptions{}), kerr.InvalidTxnState)
	wantError(t, r.offer(1, 0, 0, AppendOptions{FromCoordinator: true}), kerr.InvalidTxnState)
	wantError(t, r.offer(1, 0, 0, AppendOptions{Guard: newRig(t, small()).guard(1)}), kerr.InvalidTxnState)
	wantError(t, r.offer(-1, 0, 0, AppendOptions{Guard: r.guard(-1)}), kerr.InvalidTxnState)
	guard, open := r.log.Guard(1, 0)
	equal(t, "open", open, false)
	r.send(2, "a=1").aborts(2) // another's marker does not matter
	must(t, r.offer(1, 0, 0, AppendOptions{Guard: guard}))
	for _, r := range r.comebacks() {
		_, open = r.log.Guard(1, 0)
		equal(r.t, "open", open, true)
		_, open = r.log.Guard(1, 1)
		equal(r.t, "open in the next epoch", open, false)
		wantError(r.t, r.offer(1, 1, 0, AppendOptions{}), kerr.InvalidTxnState)
		must(r.t, r.offer(1, 0, 1, AppendOptions{}))
		wantError(r.t, r.commits(1).offer(1, 0, 2, AppendOptions{}), kerr.InvalidTxnState)
	}
}

func TestMarkerBetweenTheCheckAndTheAppendVoidsTheGuard(t *testing.T) {
	for name, meanwhile := range map[string]func(*rig){
		"abort":                  func(r *rig) { r.aborts(1) },
		"abort and expiry":       func(r *rig) { r.aborts(1).log.expireProducers(math.MaxInt64) },
		"truncation, then abort": func(r *rig) { must(r.t, r.log.Truncate(0)); r.aborts(1) },
	} {
		r := newRig(labelled{t, name}, small()).fill(3)
		guard := r.guard(1)
		meanwhile(r)
		wantError(r.t, r.offer(1, 0, 0, AppendOptions{Guard: guard}), kerr.InvalidTxnState)
		must(r.t, r.offer(1, 0, 0, AppendOptions{Guard: r.guard(1)}))
	}
}

func TestRetryAfterItsMarkerIsADuplicateThatOpensNothing(t *testing.T) {
	for _, r := range newRig(t, small()).fill(1).send(1, "a=1 b=1").commits(1).comebacks() {
		equal(r.t, "retry", r.append(bytes.Clone(r.want[1])), Appended{BaseOffset: 1, End: 3, Duplicate: true})
		equal(r.t, "stable offset", r.log.Stable(4), 4)
	}
}

func TestOpenTransactionTakesNoOtherBatch(t *testing.T) {
	r := newRig(t, small()).send(1, "a=1")
	_, err := r.try(from(1, 0, 1, 1))
	wantError(t, err, kerr.InvalidTxnState)
	r.commits(1).append(from(1, 0, 1, 1))
}

func TestMarkerWithAHigherEpochFencesAndRestartsSequences(t *testing.T) {
	r := newRig(t, small()).send(1, "a=1")
	must(t, r.mark(batch.Marker{ProducerID: 1, ProducerEpoch: 1, CoordinatorEpoch: 4}, AppendOptions{Now: time.UnixMilli(77)}))
	for _, r := range r.comebacks() {
		equal(r.t, "producer", r.producer(1), Producer{ID: 1, Epoch: 1, LastSequence: -1, LastTimestamp: 77, CoordinatorEpoch: 4, TransactionStart: -1})
		wantError(r.t, r.offer(1, 0, 1, AppendOptions{}), kerr.InvalidProducerEpoch)
		wantError(r.t, r.offer(1, 1, 1, AppendOptions{Guard: r.guard(1)}), kerr.OutOfOrderSequenceNumber)
		must(r.t, r.offer(1, 1, 0, AppendOptions{Guard: r.guard(1)}))
	}
}

func TestUnknownProducerStartsAtZeroWithAnEpochPerTransaction(t *testing.T) {
	r := newRig(t, small())
	wantError(t, r.offer(1, 3, 5, AppendOptions{Guard: r.guard(1), EpochPerTransaction: true}), kerr.OutOfOrderSequenceNumber)
	must(t, r.offer(1, 3, 0, AppendOptions{Guard: r.guard(1), EpochPerTransaction: true}))
	must(t, r.offer(2, 3, 5, AppendOptions{Guard: r.guard(2)}))
	_, err := r.tryWith(from(3, 0, 5, 1), AppendOptions{EpochPerTransaction: true})
	must(t, err)
}

func TestCoordinatorsBatchesHaveEpochsAndNoSequences(t *testing.T) {
	r := newRig(t, small())
	write := func(epoch int16) error {
		var builder batch.Builder
		builder.Add(0, []byte("k"), []byte("v"))
		_, err := r.tryWith(builder.BuildTransactional(1, epoch), AppendOptions{Guard: r.guard(1), FromCoordinator: true})
		return err
	}
	must(t, write(2))
	must(t, write(2))
	wantError(t, write(1), kerr.InvalidProducerEpoch)
	equal(t, "end", r.log.Bounds().End, 2)
	equal(t, "stable offset", r.log.Stable(2), 0)
}

func TestStaleMarkersAreRefusedAndRepeatsAreHarmless(t *testing.T) {
	for name, c := range map[string]struct {
		producerEpoch, markerEpoch int16
		coordinatorEpoch           int32
		open, perTransaction       bool
		want                       *kerr.Error
	}{
		"older epoch":                  {5, 4, 3, true, false, kerr.InvalidProducerEpoch},
		"older epoch, none open":       {5, 4, 3, false, true, kerr.InvalidProducerEpoch},
		"older coordinator":            {5, 6, 2, true, false, kerr.TransactionCoordinatorFenced},
		"no coordinator":               {5, 5, -1, true, false, kerr.TransactionCoordinatorFenced},
		"same epoch":                   {5, 5, 3, true, false, nil},
		"of the transaction before":    {5, 5, 3, true, true, kerr.InvalidProducerEpoch},
		"honest repeat":                {5, 5, 3, false, true, nil},
		"next epoch":                   {5, 6, 3, true, true, nil},
		"an epoch that cannot be more": {math.MaxInt16, math.MaxInt16, 3, true, true, nil},
	} {
		r := newRig(labelled{t, name}, small())
		must(r.t, r.mark(batch.Marker{ProducerID: 1, ProducerEpoch: c.producerEpoch, CoordinatorEpoch: 3}, AppendOptions{}))
		if c.open {
			r.send(1, "a=1")
		}
		for _, r := range r.comebacks() {
			m := batch.Marker{ProducerID: 1, ProducerEpoch: c.markerEpoch, CoordinatorEpoch: c.coordinatorEpoch}
			if err := r.mark(m, AppendOptions{EpochPerTransaction: c.perTransaction}); c.want == nil {
				must(r.t, err)
			} else {
				wantError(r.t, err, c.want)
			}
			equal(r.t, "coordinator epoch", r.readsCommitted().producer(1).CoordinatorEpoch, 3)
		}
	}
}

func TestMarkerNeedsAProducerAndTheLeadersEpoch(t *testing.T) {
	r := newRig(t, small())
	wantError(t, r.mark(batch.Marker{ProducerID: -1}, AppendOptions{}), kerr.InvalidRequest)
	r.log.BeginEpoch(1)
	wantError(t, r.mark(batch.Marker{}, AppendOptions{}), kerr.NotLeaderForPartition)
}

func TestTransactionIsOpenUntilItsMarkerIsBelowTheWatermark(t *testing.T) {
	r := newRig(t, small()).fill(1).send(1, "a=1").send(2, "a=1").send(3, "a=1").commits(2).aborts(1).send(1, "a=1").commits(3).fill(1)
	for _, r := range r.comebacks() {
		for highWatermark, want := range []int64{0, 1, 1, 1, 1, 1, 3, 3, 6, 6} {
			equal(r.t, fmt.Sprint("stable offset at ", highWatermark), r.log.Stable(int64(highWatermark)), want)
		}
	}
}

func TestEndedTransactionsTakeBoundedMemory(t *testing.T) {
	r := newRig(t, defaults())
	horizon := r.replicated()
	horizon.Committed = 0
	for range 3000 {
		r.send(1, "a=1").commits(1)
	}
	if holds := len(r.log.producers.Past().Holds); holds > 1024 {
		t.Fatalf("the log remembers %d transactions", holds)
	}
	must(t, r.log.Truncate(5999))
	for highWatermark := range int64(5990) {
		if got, exact := r.log.Stable(highWatermark), highWatermark&^1; got > exact || got < exact && highWatermark > 5000 {
			t.Fatalf("the stable offset at %d is %d", highWatermark, got)
		}
	}
	horizon.Committed = r.commits(1).log.Bounds().End
	r.dir.checkpointLogs(context.Background())
	equal(t, "a transaction is remembered", r.log.unsettled.Load(), false)
}

func TestOpenTransactionsAreLimitedAndNeverExpire(t *testing.T) {
	r := newRig(t, defaults())
	for id := range int64(producer.MaxOpen) {
		must(t, r.offer(id, 0, 0, AppendOptions{Guard: r.guard(id)}))
	}
	wantError(t, r.offer(producer.MaxOpen, 0, 0, AppendOptions{Guard: r.guard(producer.MaxOpen)}), kerr.PolicyViolation)
	r.commits(0).log.expireProducers(math.MaxInt64)
	equal(t, "producers", len(r.log.Producers()), producer.MaxOpen-1)
	equal(t, "stable offset", r.log.Stable(math.MaxInt64), 1)
	r.send(producer.MaxOpen, "a=1")
}

// interleaved has five segments or so, with transactions that span several.
func interleaved(t tester) *rig {
	r := newRig(t, small()).send(1, "a=1").send(2, "b=1").aborts(2)
	for range 3 {
		r.send(2, "c=1 d=1").append(keyed(nil, 0, "p=1"))
		r.commits(2).send(2, "e=1").send(1, "f=1").send(3, "g=1").aborts(2)
	}
	return r.commits(3).aborts(1).send(1, "h=1").commits(1).send(3, "i=1").aborts(3)
}

func TestFetchListsAbortsWhoseMarkersAreSegmentsAway(t *testing.T) {
	for _, r := range interleaved(t).comebacks() {
		r.readsCommitted()
		_, _, aborted := fetchCommitted(r.t, r.log, ReadOptions{Limit: math.MaxInt64, MaxBytes: 100})
		equal(r.t, "aborted", fmt.Sprint(aborted), "[{1 0}]")
		slice, err := r.log.Read(one(0))
		must(r.t, err)
		slice.Records.Release()
		equal(r.t, "listed unasked", len(slice.Aborted), 0)
		equal(r.t, "rebuilds", len(r.logged.with("aborted transactions")), 0)
	}
}

func TestFetchReadsOnlyThePagesOfItsOwnAborts(t *testing.T) {
	r := newRig(t, defaults()).send(9, "long=1")
	for range 2000 {
		r.send(1, "a=1").aborts(1)
	}
	r.aborts(9)
	for range 200 {
		r.send(1, "a=1").aborts(1)
	}
	r = r.on(r.closed())
	fetchCommitted(t, r.log, one(0)) // checks the file once
	calls := record(r.fs)
	_, _, aborted := fetchCommitted(t, r.log, ReadOptions{Offset: 1001, Limit: math.MaxInt64, MaxBytes: 350})
	equal(t, "aborted", fmt.Sprint(aborted), "[{1 1001} {1 1003} {9 0}]")
	reads, _ := count(calls(), disktest.Read, ".txnindex")
	equal(t, "pages read", reads, 2)
}

func TestAbortIndexHasKafkasLayout(t *testing.T) {
	r := newRig(t, defaults()).send(7, "a=1").commits(7).segment(0).send(7, "a=1").send(8, "a=1").aborts(7).aborts(8).aborts(8)
	files := r.closed().Files()
	_, needless := files[file(0, ".txnindex")]
	equal(t, "a segment without aborts has an index", needless, false)
	const entry = "0000%016x%016x%016x%016x"
	equal(t, "entries", fmt.Sprintf("%x", files[file(2, ".txnindex")]), fmt.Sprintf(entry+entry, 7, 2, 4, 3, 8, 3, 5, 6))
}

func TestWrongAbortIndexIsRebuilt(t *testing.T) {
	before := interleaved(t)
	sound := before.closed()
	for _, base := range before.bases() {
		path := file(base, ".txnindex")
		if sound.Files()[path] == nil {
			continue
		}
		for name, harm := range map[string]func([]byte) []byte{
			"missing": func([]byte) []byte { return nil }, "short": shorten(20), "changed": flip(17, 1),
		} {
			for use, first := range map[string]func(*rig){
				"read":  func(*rig) {},
				"abort": func(r *rig) { r.send(4, "a=1").aborts(4) },
				"cut":   func(r *rig) { r.truncate(r.log.Bounds().End - 1) },
			} {
				before.t = labelled{t, fmt.Sprint(path, " is ", name, ", then ", use)}
				r := before.on(edit(sound.Kill(), path, harm))
				first(r)
				r = r.on(r.readsCommitted().closed()).readsCommitted()
				equal(r.t, "rebuilds at the next start", len(r.logged.with("rebuilt")), 0)
				if use == "read" {
					equal(r.t, "the same bytes", bytes.Equal(r.fs.Files()[path], sound.Files()[path]), true)
				}
			}
		}
	}
}

func (r *rig) truncate(end int64) *rig {
	r.t.Helper()
	must(r.t, r.log.Truncate(end))
	for endOf(r.want) > end {
		r.want = r.want[:len(r.want)-1]
	}
	return r
}

func TestTruncationReopensTransactionsThatLoseTheirMarkers(t *testing.T) {
	whole := interleaved(t)
	must(t, whole.mark(batch.Marker{ProducerID: 2, ProducerEpoch: 1, CoordinatorEpoch: 5}, AppendOptions{}))
	clean := whole.send(2, "j=1").commits(2).closed()
	for end := range endOf(whole.want) {
		for _, expired := range []bool{false, true} {
			whole.t = labelled{t, fmt.Sprint("end ", end, ", expired ", expired)}
			r, fresh := whole.on(clean.Kill()), newRig(t, small())
			if expired {
				r.log.expireProducers(math.MaxInt64)
			}
			fresh.follow(r.truncate(end).want...)
			for _, r := range []*rig{r, r.afterPowerCut()} {
				for _, want := range fresh.log.Producers() {
					if !expired || want.TransactionStart >= 0 {
						equal(r.t, "producer", r.producer(want.ID), want)
					}
				}
				for highWatermark := range r.log.Bounds().End + 1 {
					equal(r.t, "stable offset", r.log.Stable(highWatermark), stableOf(r.want, 0, highWatermark))
				}
				r.commits(1).aborts(2).aborts(3).readsCommitted()
			}
		}
	}
}

func TestTruncationFindsTheStartOfALongTransaction(t *testing.T) {
	r := newRig(t, defaults()).send(1, "a=1").commits(1).segment(0)
	for range 9 {
		r.send(1, "a=1")
	}
	equal(t, "start", r.commits(1).truncate(11).producer(1).TransactionStart, 2)
}

func TestTruncationReopensWhatAProducerEndedBeforeItExpired(t *testing.T) {
	r := newRig(t, small())
	must(t, r.mark(batch.Marker{ProducerID: 1, CoordinatorEpoch: 4}, AppendOptions{}))
	must(t, r.segment(0).mark(batch.Marker{ProducerID: 1, CoordinatorEpoch: 4}, AppendOptions{}))
	r.send(1, "a=1").segment(0).commits(1).expire().send(1, "b=1").truncate(3)
	equal(t, "producer", r.producer(1), Producer{ID: 1, CoordinatorEpoch: 4, TransactionStart: 2})
}

func TestAbortIndexThatChangesWhileInUseIsRebuilt(t *testing.T) {
	r := newRig(t, defaults())
	for range 150 {
		r.send(1, "a=1").aborts(1)
	}
	edit(r.fs, file(0, ".txnindex"), flip(9, 2))
	r.readsCommitted().send(1, "a=1").aborts(1).on(r.closed()).readsCommitted()
	equal(t, "rebuilds", len(r.logged.with("aborted transactions")), 1)
}

func TestResetForgetsTransactions(t *testing.T) {
	r := interleaved(t).send(1, "a=1")
	must(t, r.log.Reset(0))
	r.want = nil
	r.send(1, "a=1").commits(1).readsCommitted().afterPowerCut().noTransientFiles()
	equal(t, "an index is left", r.fs.Files()[file(0, ".txnindex")] != nil, false)
}

func TestRetentionStopsAtTheStableOffset(t *testing.T) {
	r := newRig(t, small()).configure(func(c *Config) { c.Delete, c.Retention = true, time.Second })
	horizon := r.replicated()
	r.segment(0, "a=1").send(1, "b=1").segment(0).segment(0, "c=1")
	equal(t, "start while it is open", r.retain(hourMs).log.Bounds().Start, 1)
	horizon.Committed = 3
	equal(t, "start while its marker is unreplicated", r.aborts(1).retain(hourMs).log.Bounds().Start, 1)
	horizon.Committed = 4
	equal(t, "start afterwards", r.retain(hourMs).log.Bounds().Start, 4)
}

func TestTransactionOutlivesTheDeletionOfItsStart(t *testing.T) {
	r := newRig(t, small()).send(1, "a=1").segment(0).fill(2).send(1, "b=1")
	must(t, r.log.DeleteBefore(2))
	r = r.afterPowerCut()
	equal(t, "stable offset", r.log.Stable(4), 2)
	r.aborts(1).readsCommitted()
}
