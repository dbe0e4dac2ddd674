package handlers_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/brokertest"
)

func TestEveryFetchVersionReadsWhatEveryProduceVersionWrote(t *testing.T) {
	b := brokertest.Start(t, nil)
	id := b.CreateTopic("t", 3)
	c := b.Dial()
	// Partition 0 is large enough for sendfile, 1 is empty, and 2 is copied.
	want := make([][]string, 3)
	for version := int16(3); version <= 13; version++ {
		for partition, value := range map[int32]string{0: strings.Repeat(fmt.Sprint(version), 9000), 2: fmt.Sprint(version)} {
			req := produceRequest("t", partition, batchOf(value))
			req.Version, req.Topics[0].TopicID = version, id
			if answer := produced(c, req); answer.ErrorCode != 0 || answer.BaseOffset != int64(version-3) {
				t.Fatalf("v%d: %+v", version, answer)
			}
			want[partition] = append(want[partition], value)
		}
	}
	for version := int16(4); version <= 18; version++ {
		req := fetchRequest("t", 0, 0, 0)
		req.Version, req.Topics[0].TopicID = version, id
		partitions := fetched(c, req)
		for i := range want {
			expectValues(t, partitions[i], want[i]...)
			if end := int64(len(want[i])); partitions[i].HighWatermark != end || partitions[i].LastStableOffset != end {
				t.Errorf("v%d: %+v", version, partitions[i])
			}
		}
	}
}

func TestRefusedBatchStoresNothing(t *testing.T) {
	b, c := brokerWithTopic(t, 1, "max.message.bytes", "1000")
	b.CreateTopic("compacted", 1, "cleanup.policy", "compact")
	b.CreateTopic("__consumer_offsets", 1)
	good := func(change func(*kmsg.ProduceRequest, []byte)) *kmsg.ProduceRequest {
		req := produceRequest("t", 0, batchOf("v"))
		change(req, req.Topics[0].Partitions[0].Records)
		return req
	}
	oldZstd := produceRequest("t", 0, buildBatch(batch.Builder{Codec: batch.Zstd}, 0, "v"))
	oldZstd.Version = 6
	for name, test := range map[string]struct {
		req  *kmsg.ProduceRequest
		want *kerr.Error
	}{
		"bad CRC":           {good(func(_ *kmsg.ProduceRequest, b []byte) { b[len(b)-2]++ }), kerr.CorruptMessage},
		"control batch":     {good(func(_ *kmsg.ProduceRequest, b []byte) { b[22] |= 0x20; resealed(b) }), kerr.InvalidRecord},
		"acks of 2":         {good(func(r *kmsg.ProduceRequest, _ []byte) { r.Acks = 2 }), kerr.InvalidRequiredAcks},
		"unknown id":        {good(func(r *kmsg.ProduceRequest, _ []byte) { r.Version, r.Topics[0].TopicID[0] = 13, 1 }), kerr.UnknownTopicID},
		"too large":         {produceRequest("t", 0, batchOf(strings.Repeat("v", 1000))), kerr.MessageTooLarge},
		"two batches":       {produceRequest("t", 0, append(batchOf("a"), batchOf("b")...)), kerr.InvalidRecord},
		"no batch":          {produceRequest("t", 0, []byte{}), kerr.InvalidRecord},
		"from the future":   {produceRequest("t", 0, buildBatch(batch.Builder{}, time.Now().Add(2*time.Hour).UnixMilli(), "v")), kerr.InvalidTimestamp},
		"zstd before v7":    {oldZstd, kerr.UnsupportedCompressionType},
		"null key":          {produceRequest("compacted", 0, batchOf("v")), kerr.InvalidRecord},
		"internal topic":    {produceRequest("__consumer_offsets", 0, batchOf("v")), kerr.InvalidTopicException},
		"unknown topic":     {produceRequest("other", 0, batchOf("v")), kerr.UnknownTopicOrPartition},
		"unknown partition": {produceRequest("t", -1, batchOf("v")), kerr.UnknownTopicOrPartition},
	} {
		if answer := produced(c, test.req); answer.ErrorCode != test.want.Code || answer.BaseOffset != -1 {
			t.Errorf("%s: got %v at offset %d, want %v", name, kerr.ErrorForCode(answer.ErrorCode), answer.BaseOffset, test.want)
		}
	}
	expectValues(t, fetched(c, fetchRequest("t", 0))[0])
	expectValues(t, fetched(c, fetchRequest("compacted", 0))[0])
}

func TestAcksZeroGetsNoAnswerAndAHangupOnError(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	req := produceRequest("t", 0, batchOf("quiet"))
	req.Acks = 0
	c.Send(req)
	expectValues(t, fetched(c, fetchRequest("t", 0))[0], "quiet")
	req.Topics[0].Topic = "other"
	c.Send(req)
	c.ExpectHangup()
}

func TestPipelinedProducesKeepTheirOrderWhileTheyWaitForTheDisk(t *testing.T) {
	_, c := brokerWithTopic(t, 1, "flush.messages", "1")
	var want []string
	for i := range 50 {
		want = append(want, fmt.Sprint(i))
		c.Send(produceRequest("t", 0, sequenced(7, int32(i), want[i])))
	}
	c.Send(fetchRequest("t", 0))
	for i := range want {
		if answer := c.Receive().(*kmsg.ProduceResponse).Topics[0].Partitions[0]; answer.ErrorCode != 0 || answer.BaseOffset != int64(i) {
			t.Fatalf("batch %d: %+v", i, answer)
		}
	}
	expectValues(t, partitionsIn(c.Receive())[0], want...)
}

func TestBrokerFillsInWhatClientsLeaveWrong(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	records := buildBatch(batch.Builder{Codec: batch.Gzip}, 1000, "a", "b")
	binary.BigEndian.PutUint32(records[12:], 99)      // leader epoch
	binary.BigEndian.PutUint64(records[35:], 1<<64-1) // max timestamp -1
	copy(records[51:], []byte{0, 0, 0, 0, 0, 0})      // epoch and sequence 0, with no producer id
	mustProduce(t, c, "t", 0, resealed(records))
	mustProduce(t, c, "t", 0, records)
	p := fetched(c, fetchRequest("t", 0))[0]
	expectValues(t, p, "a", "b", "a", "b")
	if stored := batch.Batch(p.RecordBatches); stored.LeaderEpoch() != 0 || stored.MaxTimestamp() != 1001 {
		t.Errorf("stored with epoch %d and max timestamp %d", stored.LeaderEpoch(), stored.MaxTimestamp())
	}
}

func TestLogAppendTimeIsReportedAndStored(t *testing.T) {
	_, c := brokerWithTopic(t, 1, "message.timestamp.type", "LogAppendTime")
	before := time.Now().UnixMilli()
	answer := produced(c, produceRequest("t", 0, buildBatch(batch.Builder{}, 5, "v")))
	stored := batch.Batch(fetched(c, fetchRequest("t", 0))[0].RecordBatches)
	if answer.LogAppendTime < before || !stored.LogAppendTime() || stored.MaxTimestamp() != answer.LogAppendTime {
		t.Errorf("reported %d, stored %d", answer.LogAppendTime, stored.MaxTimestamp())
	}
}

func initProducer(t *testing.T, c *brokertest.Conn) int64 {
	resp := brokertest.Call[*kmsg.InitProducerIDResponse](c, &kmsg.InitProducerIDRequest{Version: 5, ProducerID: -1, ProducerEpoch: -1})
	expectCode(t, resp.ErrorCode, nil)
	return resp.ProducerID
}

func TestRetriesAreStoredOnceAcrossARestart(t *testing.T) {
	b, c := brokerWithTopic(t, 1)
	producer := initProducer(t, c)
	for range 2 {
		for i := range int32(5) {
			if offset := mustProduce(t, c, "t", 0, sequenced(producer, i, fmt.Sprint(i))); offset != int64(i) {
				t.Fatalf("sequence %d is at offset %d", i, offset)
			}
		}
		b.Restart()
		c = b.Dial()
	}
	expectCode(t, produced(c, produceRequest("t", 0, sequenced(producer, 6, "gap"))).ErrorCode, kerr.OutOfOrderSequenceNumber)
	expectValues(t, fetched(c, fetchRequest("t", 0))[0], "0", "1", "2", "3", "4")
	if initProducer(t, c) == producer {
		t.Error("the producer's id was issued again")
	}
}

func TestFirstBatchIsNotOvertakenAfterItWasRefused(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	mustProduce(t, c, "t", 0, batchOf("earlier"))
	mustProduce(t, c, "t", 0, sequenced(6, 40, "forgotten producer"))

	damaged := sequenced(7, 0, "first")
	damaged[len(damaged)-2]++
	expectCode(t, produced(c, produceRequest("t", 0, damaged)).ErrorCode, kerr.CorruptMessage)
	expectCode(t, produced(c, produceRequest("t", 0, sequenced(7, 1, "second"))).ErrorCode, kerr.OutOfOrderSequenceNumber)
	mustProduce(t, c, "t", 0, sequenced(7, 0, "first"))
	mustProduce(t, c, "t", 0, sequenced(7, 1, "second"))
	expectValues(t, fetched(c, fetchRequest("t", 2))[0], "first", "second")
}

func TestProduceWithTooManyEntriesIsNotDecoded(t *testing.T) {
	b, c := brokerWithTopic(t, 1)
	req := produceRequest("t", 0, nil)
	req.Topics[0].Partitions = make([]kmsg.ProduceRequestTopicPartition, 50_001)
	c.Send(req)
	if c.ExpectHangup(); !strings.Contains(b.Log(), "more than 50000 topics, partitions and tags") {
		t.Error("the log does not name the cause")
	}
}

func TestEachOfManyPartitionsInARequestGetsItsOwnAnswer(t *testing.T) {
	const partitions, damaged = 100, 37
	_, c := brokerWithTopic(t, partitions)
	req := produceRequest("t", 0, batchOf("0"))
	sent := &req.Topics[0].Partitions
	for i := int32(1); i <= partitions; i++ {
		*sent = append(*sent, kmsg.ProduceRequestTopicPartition{Partition: i, Records: batchOf(fmt.Sprint(i))})
	}
	(*sent)[damaged].Records[batch.HeaderSize]++
	*sent = append(*sent, kmsg.ProduceRequestTopicPartition{Partition: 1, Records: batchOf("again")})

	answers := brokertest.Call[*kmsg.ProduceResponse](c, req).Topics[0].Partitions
	refused := map[int]int16{damaged: kerr.CorruptMessage.Code, partitions: kerr.UnknownTopicOrPartition.Code}
	for i := range *sent {
		if answers[i].Partition != (*sent)[i].Partition || answers[i].ErrorCode != refused[i] {
			t.Errorf("answer %d is %+v", i, answers[i])
		}
	}
	for i, p := range fetched(c, fetchRequest("t", make([]int64, partitions)...)) {
		want, special := map[int][]string{1: {"1", "again"}, damaged: nil}[i]
		if !special {
			want = []string{fmt.Sprint(i)}
		}
		expectValues(t, p, want...)
	}
}
