package handlers_test

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
	"github.com/klamm/klamm/internal/buffer"
)

// longWait is above any test's patience, so that only an event can end it in time.
const longWait = 600_000

func TestFetchInsideABatchReturnsAllOfIt(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	mustProduce(t, c, "t", 0, batchOf("a"))
	mustProduce(t, c, "t", 0, batchOf("b", "c", "d"))
	expectValues(t, fetched(c, fetchRequest("t", 2))[0], "b", "c", "d")
}

func TestRecordsAreUntouchedByOthersWhoBorrowPooledBuffers(t *testing.T) {
	_, c := brokerWithTopic(t, 1, "flush.messages", "1") // so that answers wait
	ctx, stop := context.WithCancel(t.Context())
	var borrower sync.WaitGroup
	defer borrower.Wait()
	defer stop()
	borrower.Go(func() {
		for shift := 0; ctx.Err() == nil; shift = (shift + 1) % 6 {
			b := buffer.Get(4096 << shift)
			copy(b.Bytes, strings.Repeat("!", len(b.Bytes)))
			b.Release()
			runtime.Gosched()
		}
	})
	var want []string
	for i := range 26 {
		want = append(want, strings.Repeat(string(rune('a'+i)), 1+100*i*i))
		c.Send(produceRequest("t", 0, batchOf(want[i])))
		c.Send(fetchRequest("t", int64(i)))
		expectCode(t, c.Receive().(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode, nil)
		expectValues(t, partitionsIn(c.Receive())[0], want[i])
	}
	expectValues(t, fetched(c, fetchRequest("t", 0))[0], want...)
}

func TestOnlyTheFirstBatchMayExceedTheByteLimits(t *testing.T) {
	_, c := brokerWithTopic(t, 3)
	value := strings.Repeat("v", 500)
	for _, partition := range []int32{1, 1, 2} {
		mustProduce(t, c, "t", partition, batchOf(value))
	}
	tightRequest, tightPartitions := fetchRequest("t", 0, 0, 0), fetchRequest("t", 0, 0, 0)
	tightRequest.MaxBytes = 10
	for i := range 3 {
		tightPartitions.Topics[0].Partitions[i].PartitionMaxBytes = 10
	}
	for _, req := range []*kmsg.FetchRequest{tightRequest, tightPartitions} {
		partitions := fetched(c, req)
		expectValues(t, partitions[0])
		expectValues(t, partitions[1], value)
		if expectValues(t, partitions[2]); len(partitions[2].RecordBatches) > 0 || partitions[2].HighWatermark != 1 {
			t.Errorf("the partition past the limit is %+v", partitions[2])
		}
	}
}

func TestFailedPartitionHasEmptyRecordsAndNoOffsets(t *testing.T) {
	b, c := brokerWithTopic(t, 1)
	b.Restart()
	c.Close()
	c = b.Dial()
	inEpoch := func(epoch int32) *kmsg.FetchRequest {
		req := fetchRequest("t", 0)
		req.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch
		return req
	}
	byID, asReplica := fetchRequest("", 0), fetchRequest("t", 0)
	byID.Version, byID.Topics[0].TopicID[0], asReplica.ReplicaID = 13, 1, 5
	for want, req := range map[*kerr.Error]*kmsg.FetchRequest{
		kerr.OffsetOutOfRange:        fetchRequest("t", 1),
		kerr.UnknownTopicOrPartition: fetchRequest("other", 0),
		kerr.UnknownTopicID:          byID,
		kerr.NotLeaderForPartition:   asReplica,
		kerr.FencedLeaderEpoch:       inEpoch(0),
		kerr.UnknownLeaderEpoch:      inEpoch(99),
	} {
		req.MaxWaitMillis = longWait
		p := fetched(c, req)[0]
		if expectCode(t, p.ErrorCode, want); p.RecordBatches == nil || p.HighWatermark != -1 || p.PreferredReadReplica != -1 {
			t.Errorf("%v: %+v", want, p)
		}
	}
}

func TestWaitingFetchIsAnsweredOnceItHasMinBytes(t *testing.T) {
	b, c := brokerWithTopic(t, 2)
	req := fetchRequest("t", 0, 0)
	req.MaxWaitMillis, req.MinBytes = longWait, int32(len(batchOf("a"))+1)
	c.Send(req)
	producer := b.Dial()
	mustProduce(t, producer, "t", 1, batchOf("a"))
	mustProduce(t, producer, "t", 0, batchOf("b"))
	partitions := partitionsIn(c.Receive())
	expectValues(t, partitions[0], "b")
	expectValues(t, partitions[1], "a")
}

func TestWaitingFetchReturnsWhatThereIsWhenItsTimeIsUp(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	mustProduce(t, c, "t", 0, batchOf("a"))
	req := fetchRequest("t", 0)
	req.MaxWaitMillis, req.MinBytes = 5, 10_000
	expectValues(t, fetched(c, req)[0], "a")
}

func TestWaitingFetchEndsWhenItsTopicIsDeleted(t *testing.T) {
	b, c := brokerWithTopic(t, 1)
	req := fetchRequest("t", 0)
	req.MaxWaitMillis = longWait
	c.Send(req)
	brokertest.Call[*kmsg.DeleteTopicsResponse](b.Dial(), &kmsg.DeleteTopicsRequest{TopicNames: []string{"t"}})
	if code := partitionsIn(c.Receive())[0].ErrorCode; code != kerr.NotLeaderForPartition.Code {
		expectCode(t, code, kerr.UnknownTopicOrPartition)
	}
}

func TestReaderFromAnotherHistoryIsToldWhereItDiverged(t *testing.T) {
	b, c := brokerWithTopic(t, 1)
	mustProduce(t, c, "t", 0, batchOf("a"))
	b.Restart()
	c = b.Dial()
	mustProduce(t, c, "t", 0, batchOf("b", "c"))
	req := fetchRequest("t", 2)
	req.Topics[0].Partitions[0].LastFetchedEpoch = 0
	p := fetched(c, req)[0]
	if expectValues(t, p); p.DivergingEpoch.Epoch != 0 || p.DivergingEpoch.EndOffset != 1 {
		t.Errorf("got %+v", p.DivergingEpoch)
	}
}

// session is a client's side of a fetch session.
type session struct {
	c         *brokertest.Conn
	id, epoch int32
}

func (s *session) send(req *kmsg.FetchRequest) {
	req.SessionID, req.SessionEpoch = s.id, s.epoch
	s.epoch++
	s.c.Send(req)
}

func (s *session) fetch(req *kmsg.FetchRequest) []kmsg.FetchResponseTopicPartition {
	s.send(req)
	resp := s.c.Receive()
	s.id = resp.(*kmsg.FetchResponse).SessionID
	return partitionsIn(resp)
}

func TestSessionReportsOnlyPartitionsWithNews(t *testing.T) {
	b, c := brokerWithTopic(t, 3)
	s, producer := &session{c: c}, b.Dial()
	if got := s.fetch(fetchRequest("t", 0, 0, 0)); len(got) != 3 || s.id == 0 {
		t.Fatalf("the full fetch gave %d partitions and session %d", len(got), s.id)
	}
	if got := s.fetch(fetchRequest("t")); len(got) != 0 {
		t.Fatalf("with no news: %+v", got)
	}

	waiting := fetchRequest("t")
	waiting.MaxWaitMillis = longWait
	s.send(waiting)
	mustProduce(t, producer, "t", 2, batchOf("news"))
	first := partitionsIn(c.Receive())
	// Until the client moves on, it gets the same records again.
	for _, got := range [][]kmsg.FetchResponseTopicPartition{first, s.fetch(fetchRequest("t"))} {
		if len(got) != 1 || got[0].Partition != 2 {
			t.Fatalf("got %+v", got)
		}
		expectValues(t, got[0], "news")
	}

	forgetting := fetchRequest("t", 0, 0, 1)
	forgetting.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "t", Partitions: []int32{1}}}
	mustProduce(t, producer, "t", 1, batchOf("unwanted"))
	if got := s.fetch(forgetting); len(got) != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestSessionTakesPartitionsInTurnWhenBytesAreShort(t *testing.T) {
	_, c := brokerWithTopic(t, 3)
	s := &session{c: c}
	s.fetch(fetchRequest("t", 0, 0, 0))
	for partition := range int32(3) {
		mustProduce(t, c, "t", partition, batchOf("v"))
	}
	for turn := range int32(6) {
		req := fetchRequest("t")
		req.MaxBytes = 1
		if got := s.fetch(req)[0]; got.Partition != turn%3 || len(got.RecordBatches) == 0 {
			t.Fatalf("turn %d went to %+v", turn, got)
		}
	}
}

func TestSessionErrors(t *testing.T) {
	b := brokertest.Start(t, map[string]string{"max.incremental.fetch.session.cache.slots": "1"})
	b.CreateTopic("t", 1)
	c := b.Dial()
	s, declined := &session{c: c}, &session{c: c}
	s.fetch(fetchRequest("t", 0))
	if got := declined.fetch(fetchRequest("t", 0)); len(got) != 1 || declined.id != 0 {
		t.Errorf("with the cache full: session %d and %+v", declined.id, got)
	}
	try := func(version int16, id, epoch int32) int16 {
		req := fetchRequest("t")
		req.Version, req.SessionID, req.SessionEpoch = version, id, epoch
		return brokertest.Call[*kmsg.FetchResponse](c, req).ErrorCode
	}
	expectCode(t, try(12, s.id^1, 1), kerr.FetchSessionIDNotFound)
	expectCode(t, try(12, s.id, 2), kerr.InvalidFetchSessionEpoch)
	expectCode(t, try(13, s.id, 1), kerr.FetchSessionTopicIDError)
	expectCode(t, try(12, s.id, -1), nil)
	expectCode(t, try(12, s.id, 1), kerr.FetchSessionIDNotFound)
}
