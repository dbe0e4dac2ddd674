package replica

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/metadata"
)

// waiting returns once a wait on the broker's replica has blocked. The function gives its outcome.
func (b *testBroker) waiting(wait func(context.Context) error) func() error {
	b.t.Helper()
	p, outcome := b.replica(), make(chan error, 1)
	p.mu.Lock()
	p.wakeWaiters()
	p.mu.Unlock()
	go func() {
		ctx, cancel := context.WithTimeout(b.t.Context(), 10*time.Second)
		defer cancel()
		outcome <- wait(ctx)
	}()
	b.await("the wait to block", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.moved != nil || len(outcome) > 0
	})
	if len(outcome) > 0 {
		b.t.Fatalf("the wait ended at once, with %v", <-outcome)
	}
	return func() error { return <-outcome }
}

func TestRecordIsAcknowledgedAndVisibleOnceTheWholeISRHasIt(t *testing.T) {
	r, b1, b2, b3 := newRig(t, "segment.ms", "1", "flush.messages", "1")
	r.expect(b1.produce("a").Wait(ended()), kerr.RequestTimedOut) // which syncs it
	b1.replicateTo(b2, b3)
	receipt := b1.produce("bc")
	b1.replicateTo(b2)
	r.expect(receipt.Wait(ended()), kerr.RequestTimedOut)
	acknowledged := b1.waiting(receipt.Wait)
	b1.expectVisible("a")
	b2.expectVisible("a")
	b1.replicateTo(b3)
	r.must(acknowledged())
	b1.expectVisible("abc")
}

func TestOnlyAnAssignedFollowerReadsPastTheWatermark(t *testing.T) {
	r, b1, b2, _ := newRig(t)
	b1.produce("a")
	asked := b2.ask(b1)
	for _, id := range []int32{1, 9} {
		b2.session = NewFollower(metadata.Incarnation{ID: id})
		if answer := b1.answer(b2, asked); answer.Err == nil || len(answer.Records) > 0 {
			t.Errorf("replica %d is told %+v", id, answer)
		}
	}
	found, err := b1.replica().ListOffset(OffsetQuery{Timestamp: 0, LeaderEpoch: AnyEpoch})
	if r.must(err); found.Offset != -1 {
		t.Errorf("a search by time found offset %d", found.Offset)
	}
}

func TestAcksAllFailsBelowTheMinimumBeforeAndAfterTheAppend(t *testing.T) {
	r, b1, b2, _ := newRig(t)
	outcome := b1.waiting(b1.produce("a").Wait)
	r.setISR(1)
	r.expect(outcome(), kerr.NotEnoughReplicasAfterAppend)
	_, err := b1.send(batch.Builder{}, "x", true)
	r.expect(err, kerr.NotEnoughReplicas)
	receipt, err := b1.send(batch.Builder{}, "b", false)
	if r.must(err); !receipt.Done() {
		t.Error("acks=1 has to wait")
	}
	b1.replicateTo(b2)
	b1.expectVisible("")
	b1.await("a change to the ISR", func() bool { return b1.hasReported(metadata.ReportISR) })
	r.setISR(1, 2)
	b1.expectVisible("ab")
}

func TestAppendIsNotAcknowledgedByALaterEpochsRecords(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	receipt := b1.produce("x")
	outcome := b1.waiting(receipt.Wait)
	r.elect(2, 1, 2, 3)
	r.expect(outcome(), kerr.NotLeaderForPartition)
	b2.replicateTo(b1)
	r.elect(1, 1, 2, 3)
	b1.produce("ab")
	b1.replicateTo(b2, b3)
	b1.expectVisible("ab")
	r.expect(receipt.Wait(t.Context()), kerr.NotLeaderForPartition)
}

func TestRetryWaitsForTheOriginalToBeCommitted(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	var retry Receipt
	for range 2 {
		var err error
		retry, err = b1.send(batch.Builder{Producer: &batch.Producer{ID: 7}}, "a", true)
		r.must(err)
	}
	r.expect(retry.Wait(ended()), kerr.RequestTimedOut)
	b1.replicateTo(b2, b3)
	r.must(retry.Wait(ended()))
	b1.expectLog("a")
}

func TestBatchThatWasNotAcknowledgedIsKnownAfterLaterOnesPassedItsRetry(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	send := func(sequence int32) (Receipt, error) {
		return b1.send(batch.Builder{Producer: &batch.Producer{ID: 7, Sequence: sequence}}, string('a'+sequence), true)
	}
	first, err := send(0)
	r.must(err)
	r.expect(first.Wait(ended()), kerr.RequestTimedOut)
	for sequence := range int32(7) {
		receipt, err := send(1 + sequence)
		r.must(err)
		b1.replicateTo(b2, b3)
		r.must(receipt.Wait(ended()))
	}
	retry, err := send(0)
	if r.must(err); retry.BaseOffset != 0 || !retry.Done() {
		t.Errorf("the retry gets %+v", retry)
	}
	_, err = send(1) // acknowledged, and so forgotten as in Kafka
	r.expect(err, kerr.OutOfOrderSequenceNumber)
	b1.expectLog("abcdefgh")
}

func TestNewLeaderTellsNoEndOffsetUntilItCannotBeAnEarlierOne(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	b1.produce("ab")
	b2.fetchFrom(b1)
	b1.answer(b2, b2.ask(b1))
	b3.fetchFrom(b1)
	b3.fetchFrom(b1)
	b1.expectVisible("ab")
	r.elect(2, 2, 3)
	for _, timestamp := range []int64{Latest, MaxTimestamp, 0, math.MaxInt64} {
		_, err := b2.replica().ListOffset(OffsetQuery{Timestamp: timestamp, LeaderEpoch: AnyEpoch})
		r.expect(err, kerr.OffsetNotAvailable)
	}
	loaded := b2.waiting(func(ctx context.Context) error { return b2.replica().AwaitCommitted(ctx, 1) })
	b3.fetchFrom(b2)
	r.must(loaded())
	if found, err := b2.replica().ListOffset(OffsetQuery{Timestamp: Latest, LeaderEpoch: AnyEpoch}); err != nil || found.Offset != 2 {
		t.Errorf("the end is %+v (%v)", found, err)
	}
}

func TestWatermarkOutlastsARestart(t *testing.T) {
	_, b1, b2, b3 := newRig(t)
	b1.produce("ab")
	b1.replicateTo(b2, b3)
	b1.produce("c")
	for _, b := range []*testBroker{b1, b2} {
		b.stop()
		b.start()
		b.expectVisible("ab")
	}
}

func TestLeaderWithoutALeaseServesOnlyWhileItsFollowersVouch(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	expectServing := func(want error) {
		t.Helper()
		_, err := b1.send(batch.Builder{}, "a", false)
		r.expect(err, want)
		_, err = b1.consume()
		r.expect(err, want)
		_, err = b1.replica().ListOffset(OffsetQuery{Timestamp: Latest, LeaderEpoch: AnyEpoch})
		r.expect(err, want)
	}
	b1.expired.Store(true)
	b1.replicateTo(b2)
	expectServing(kerr.NotLeaderForPartition)
	b1.replicateTo(b3)
	expectServing(nil)

	b1.deaf = true
	asked := b3.ask(b1)
	r.elect(2, 2, 3)
	asked.LeaderEpoch++
	b1.answer(b3, asked) // which shows that the follower has moved on
	expectServing(kerr.NotLeaderForPartition)
}

func TestSoleReplicaNeedsNoLease(t *testing.T) {
	r, b1, _, _ := newRig(t)
	r.change(func(p *metadata.Partition) { p.Replicas, p.ISR, p.MinISR = []int32{1}, []int32{1}, 1 })
	b1.expired.Store(true)
	b1.produce("a")
	b1.expectVisible("a")
}

func TestFollowerServesConsumersOnlyInTheISRAndWithALease(t *testing.T) {
	r, _, b2, b3 := newRig(t)
	r.setISR(1, 2)
	b2.expectVisible("")
	b2.expired.Store(true)
	for _, b := range []*testBroker{b2, b3} {
		_, err := b.consume()
		r.expect(err, kerr.NotLeaderForPartition)
	}
}

func TestDeleteRecordsWaitsForTheISRAndTheMetadata(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	deletion, err := b1.replica().DeleteRecords(0)
	r.must(err)
	r.must(deletion.Wait(ended()))
	b1.produce("abc")
	b1.replicateTo(b2, b3)
	deletion, err = b1.replica().DeleteRecords(2)
	r.must(err)
	b1.replicateTo(b2, b3)
	b1.await("the report", func() bool { return b1.hasReported(metadata.ReportDeleted) })
	outcome := b1.waiting(deletion.Wait)
	r.change(func(p *metadata.Partition) { p.Deleted.Offset = 2 })
	r.must(outcome())

	r.elect(2, 2, 3) // and the client, which has not heard, asks again
	deletion, err = b2.replica().DeleteRecords(2)
	r.must(err)
	r.change(func(p *metadata.Partition) { p.Deleted.Epoch = p.LeaderEpoch })
	outcome = b2.waiting(deletion.Wait)
	b2.replicateTo(b3)
	r.must(outcome())
}

func TestLeaderThatMissedADeleteRecordsMakesUpForIt(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	b1.produce("abc")
	b1.replicateTo(b2, b3)
	r.change(func(p *metadata.Partition) { p.Deleted.Offset = 2 })
	r.elect(3, 3)
	b3.expectVisible("c")
}

func TestDeleteRecordsOfALostHistoryTakesNothingOfTheNewOne(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	b1.produce("a")
	b1.replicateTo(b2, b3)
	r.change(func(p *metadata.Partition) { p.Deleted.Offset = 10 })
	r.elect(2, 2, 3) // uncleanly
	b2.produce("bcd")
	b2.replicateTo(b3)
	r.elect(3, 2, 3)
	b3.expectVisible("bcd")

	deletion, err := b3.replica().DeleteRecords(2)
	r.must(err)
	b3.replicateTo(b2)
	r.expect(deletion.Wait(ended()), kerr.RequestTimedOut)
	b3.await("the report", func() bool { return b3.hasReported(metadata.ReportDeleted) })
	r.change(func(p *metadata.Partition) { p.Deleted = metadata.Position{Epoch: p.LeaderEpoch, Offset: 2} })
	r.must(deletion.Wait(ended()))
}

func TestTombstonesStayUntilEveryAssignedReplicaHasCompacted(t *testing.T) {
	r, b1, _, _ := newRig(t)
	for want, compacted := range map[int64]map[int32]int64{0: {1: 9, 2: 9}, 4: {1: 9, 2: 9, 3: 4}} {
		r.change(func(p *metadata.Partition) { p.ISR, p.Compacted = []int32{1, 2}, compacted })
		if got := b1.replica().horizon().CompactedEverywhere; got != want {
			t.Errorf("with %v, tombstones may go below %d", compacted, got)
		}
	}
}
