package handlers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
	"github.com/klamm/klamm/internal/metadata"
)

func transactorWithTopic(t *testing.T, newer bool, timeout time.Duration, settings ...string) *transactor {
	c := transactionCluster(t, 1)
	c.CreateTopic("t", []int32{1}, settings...)
	return newTransactor(t, c, newer, timeout)
}

func TestWritesThatArriveAfterTheAbortOpenNothing(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, newer bool) {
		p := transactorWithTopic(t, newer, time.Minute)
		p.cluster.CreateTopic("untouched", []int32{1})
		p.write("t", "aborted")
		p.writeOffset(1)
		late := *p
		expectCode(t, p.end(false), nil)
		p.awaitState("CompleteAbort")

		refusal := map[bool]*kerr.Error{false: kerr.InvalidTxnState, true: kerr.InvalidProducerEpoch}[newer]
		expectCode(t, late.send(late.next("t", "late")), refusal)
		expectCode(t, late.send(late.next("untouched", "late")), refusal)
		expectCode(t, late.sendOffset(2), refusal)
		p.awaitCommitted("t", "")
		p.awaitCommitted("untouched", "")
		p.expectStableOffset(-1)
	})
}

func TestLateRequestsAndMarkersCannotActOnTheNextTransaction(t *testing.T) {
	p := transactorWithTopic(t, true, time.Minute)
	p.write("t", "a")
	late, held := *p, p.next("t", "late")
	expectCode(t, p.end(true), nil)
	p.awaitState("CompleteCommit")
	replayMarker := func() int16 {
		return brokertest.Call[*kmsg.WriteTxnMarkersResponse](p.cluster.DialAny(), &kmsg.WriteTxnMarkersRequest{
			Version: 2, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
				ProducerID: p.id, ProducerEpoch: late.epoch + 1, Committed: true, TransactionVersion: 2,
				CoordinatorEpoch: p.cluster.Partitions(1, metadata.TransactionsTopic)[0].LeaderEpoch,
				Topics:           []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: []int32{0}}},
			}},
		}).Markers[0].Topics[0].Partitions[0].ErrorCode
	}
	expectCode(t, replayMarker(), nil)

	p.write("t", "b")
	expectCode(t, late.send(held), kerr.InvalidProducerEpoch)
	expectCode(t, late.end(true), kerr.ProducerFenced)
	expectCode(t, replayMarker(), kerr.InvalidProducerEpoch)
	p.awaitCommitted("t", "a …")
	expectCode(t, p.end(false), nil)
	p.awaitCommitted("t", "a")
}

func TestAProducerThatTimedOutOrWasReplacedCannotCommitItsSecondHalf(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, newer bool) {
		paused := transactorWithTopic(t, newer, time.Millisecond)
		paused.add("t")
		paused.send(paused.next("t", "first half")) // which may be too late already
		paused.awaitState("CompleteAbort")
		replaced := newTransactor(t, paused.cluster, newer, time.Minute)
		expectCode(t, paused.end(true), kerr.ProducerFenced)
		replaced.write("t", "first half")
		replaced.writeOffset(1)

		p := newTransactor(t, paused.cluster, newer, time.Minute)
		p.expectStableOffset(-1)
		p.write("t", "whole")
		for _, zombie := range []*transactor{paused, replaced} {
			expectCode(t, zombie.send(zombie.next("t", "second half")), kerr.InvalidProducerEpoch)
			expectCode(t, zombie.end(true), kerr.ProducerFenced)
		}
		expectCode(t, p.end(true), nil)
		p.awaitCommitted("t", "whole")
	})
}

func TestATransactionIsWholeThoughItsCoordinatorCrashesAtEachStep(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, newer bool) {
		c := transactionCluster(t, 3)
		c.CreateTopic("t", []int32{1, 2, 3})
		c.CreateTopic("u", []int32{3, 2, 1})
		p := newTransactor(t, c, newer, time.Minute)
		leaderOf(t, c, metadata.OffsetsTopic)
		for _, step := range []func(){
			func() { p.write("t", "a") },
			func() { p.write("u", "b"); p.writeOffset(1) },
			func() { first := *p; expectCode(t, first.end(true), nil) }, // whose answer is lost
			func() { expectCode(t, p.end(true), nil); p.write("t", "c"); p.writeOffset(2) },
			func() { expectCode(t, p.end(false), nil) },
		} {
			coordinator := leaderOf(t, c, metadata.TransactionsTopic)
			c.Crash(coordinator)
			step()
			c.Restart(coordinator)
			for _, topic := range []string{"t", "u", metadata.OffsetsTopic, metadata.TransactionsTopic} {
				brokertest.Await(t, 3, func() int { return len(c.Partitions(coordinator, topic)[0].ISR) })
			}
		}
		p.awaitCommitted("t", "a")
		p.awaitCommitted("u", "b")
		p.expectStableOffset(1)
	})
}

// stuckCommit has a transaction commit "a" to topic t, and to topic u, which takes no marker while broker 4 is away.
// Brokers 1 to 3 hold the internal topics.
func stuckCommit(t *testing.T, replicasOfU ...int32) *transactor {
	c := transactionCluster(t, 4)
	c.Stop(4)
	p := newTransactor(t, c, true, time.Minute)
	c.Restart(4)
	c.CreateTopic("t", []int32{1, 2, 3})
	c.CreateTopic("u", replicasOfU, "min.insync.replicas", "2")
	p.write("t", "a")
	p.write("u", "a")
	c.Stop(4)
	expectCode(t, p.end(true), nil)
	p.awaitCommitted("t", "a")
	p.awaitState("PrepareCommit")
	return p
}

func TestTheNextCoordinatorWritesTheMarkersThatAreMissing(t *testing.T) {
	p := stuckCommit(t, 4)
	p.cluster.Crash(leaderOf(t, p.cluster, metadata.TransactionsTopic))
	p.awaitState("PrepareCommit")
	p.cluster.Restart(4)
	p.awaitCommitted("u", "a")
	p.write("t", "b")
	p.awaitCommitted("t", "a …")
}

func TestATransactionEndsThoughOneOfItsTopicsIsDeleted(t *testing.T) {
	p := stuckCommit(t, 4)
	deletion := &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"u"}, TimeoutMillis: 30_000}
	expectCode(t, brokertest.Call[*kmsg.DeleteTopicsResponse](p.cluster.DialAny(), deletion).Topics[0].ErrorCode, nil)
	p.awaitState("CompleteCommit")
}

func TestATransactionEndsThoughItNamesTheCoordinatorsOwnTopic(t *testing.T) {
	p := newTransactor(t, transactionCluster(t, 1), true, time.Minute)
	req := &kmsg.AddPartitionsToTxnRequest{Version: 5, Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
		TransactionalID: "x", ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: metadata.TransactionsTopic, Partitions: []int32{0}}},
	}}}
	expectCode(t, askLeader(p, metadata.TransactionsTopic, req, func(r *kmsg.AddPartitionsToTxnResponse) int16 {
		return r.Transactions[0].Topics[0].Partitions[0].ErrorCode
	}), nil)
	expectCode(t, p.end(true), nil)
	p.awaitState("CompleteCommit")
}

func TestAWriteThatWaitedForTheLastTransactionsMarkerIsNotFatal(t *testing.T) {
	p := stuckCommit(t, 1, 4)
	p.awaitCommitted("u", "…")
	req, early := p.next("u", "b"), p.cluster.Dial(1)
	req.Acks = 1
	early.Send(req)
	p.cluster.Restart(4)
	if err := kerr.ErrorForCode(early.Receive().(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode); err != nil && !kerr.IsRetriable(err) {
		t.Fatal(err)
	}
	expectCode(t, p.send(req), nil)
	expectCode(t, p.end(true), nil)
	p.awaitCommitted("u", "a b")
}

func TestAReaderSkipsAnAbortedTransactionFromAnyOffsetAndWhenItWaited(t *testing.T) {
	p := transactorWithTopic(t, true, time.Minute, "segment.bytes", "1048576")
	conn, waiting := p.cluster.DialAny(), p.cluster.DialAny()
	filler := strings.Repeat("x", 600_000) // two of them do not share a segment
	for range 3 {
		p.write("t", "aborted")
		mustProduce(t, conn, "t", 0, batchOf(filler))
	}
	held := committedFetch("t", 0)
	held.MaxWaitMillis = longWait
	waiting.Send(held)
	expectValues(t, fetched(conn, committedFetch("t", 0))[0])
	expectCode(t, p.end(false), nil)

	answers := partitionsIn(waiting.Receive())
	for offset := range int64(6) {
		answers = append(answers, fetched(conn, committedFetch("t", offset))...)
	}
	for i, answer := range answers {
		if values, _ := committedIn(t, answer); len(answer.RecordBatches) == 0 || slices.Contains(values, "aborted") {
			t.Errorf("answer %d delivers %.10q", i, values)
		}
	}
}

func TestAReplicaThatWasAwayThroughCompactionLearnsEachVerdict(t *testing.T) {
	for verdict, want := range map[bool]string{false: "second", true: "first second"} {
		t.Run(fmt.Sprint("commit=", verdict), func(t *testing.T) {
			c := transactionCluster(t, 3)
			c.CreateTopic("t", []int32{1, 2}, "cleanup.policy", "compact", "delete.retention.ms", "0", "max.compaction.lag.ms", "1", "min.cleanable.dirty.ratio", "0")
			p := newTransactor(t, c, true, time.Minute)
			p.write("t", "first")
			c.Stop(2)
			expectCode(t, p.end(verdict), nil)
			// Each round waits for the cleaner to drop the value before. Two passes would drop a marker whose records are gone.
			for range 4 {
				p.write("t", "second")
				expectCode(t, p.end(true), nil)
				p.awaitCommitted("t", want)
			}
			c.Restart(2)
			c.AwaitLeader("t", 1, 1, 2)
			c.Stop(1)
			p.awaitCommitted("t", want)
		})
	}
}
