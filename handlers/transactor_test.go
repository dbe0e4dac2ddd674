package handlers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/brokertest"
	"github.com/klamm/klamm/internal/metadata"
)

// What the tests of transactions share.

// transactor is a producer with the id "x" that speaks raw requests. A copy of it sends what the original might have.
type transactor struct {
	t         *testing.T
	cluster   *brokertest.Cluster
	newer     bool // it has an epoch for each transaction
	id        int64
	epoch     int16
	sequences map[string]int32 // by topic and epoch
}

func inBothProtocols(t *testing.T, test func(t *testing.T, newer bool)) {
	t.Run("older", func(t *testing.T) { test(t, false) })
	t.Run("newer", func(t *testing.T) { test(t, true) })
}

// transactionCluster has one partition in each internal topic.
func transactionCluster(t *testing.T, brokers int) *brokertest.Cluster {
	return brokertest.StartCluster(t, klamm.Config{Brokers: brokers, Settings: map[string]string{
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1", "log.cleaner.backoff.ms": "5",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "10",
	}})
}

// leaderOf waits until partition 0 has a leader that is running.
func leaderOf(t *testing.T, c *brokertest.Cluster, topic string) (leader int32) {
	t.Helper()
	brokertest.Await(t, true, func() bool {
		conn := c.DialAny()
		defer conn.Close()
		described := describedTopics(conn, 12, true, topic)[0]
		if len(described.Partitions) == 0 {
			return false
		}
		leader = described.Partitions[0].Leader
		return c.Running(leader)
	})
	return leader
}

// askLeader repeats a request to a topic's leader for as long as a client would, and returns the code that ends that.
func askLeader[R kmsg.Response](p *transactor, topic string, req kmsg.Request, codeOf func(R) int16) (code int16) {
	p.t.Helper()
	brokertest.Await(p.t, nil, func() error {
		conn := p.cluster.Dial(leaderOf(p.t, p.cluster, topic))
		defer conn.Close()
		code = codeOf(brokertest.Call[R](conn, req))
		if err := kerr.ErrorForCode(code); kerr.IsRetriable(err) || code == kerr.ConcurrentTransactions.Code {
			return err
		}
		return nil
	})
	return code
}

func newTransactor(t *testing.T, c *brokertest.Cluster, newer bool, timeout time.Duration) *transactor {
	t.Helper()
	p := &transactor{t: t, cluster: c, newer: newer, sequences: map[string]int32{}}
	req := &kmsg.InitProducerIDRequest{Version: 5, TransactionalID: new("x"), ProducerID: -1, ProducerEpoch: -1, TransactionTimeoutMillis: int32(timeout.Milliseconds())}
	expectCode(t, askLeader(p, metadata.TransactionsTopic, req, func(r *kmsg.InitProducerIDResponse) int16 {
		p.id, p.epoch = r.ProducerID, r.ProducerEpoch
		return r.ErrorCode
	}), nil)
	return p
}

func (p *transactor) version(older, newer int16) int16 {
	if p.newer {
		return newer
	}
	return older
}

// add is left to the brokers by a newer producer.
func (p *transactor) add(topic string) {
	p.t.Helper()
	if p.newer {
		return
	}
	req := &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: "x", ProducerID: p.id, ProducerEpoch: p.epoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: []int32{0}}},
	}
	expectCode(p.t, askLeader(p, metadata.TransactionsTopic, req, func(r *kmsg.AddPartitionsToTxnResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode }), nil)
}

// next is the request for the producer's next record, whose key is its value.
func (p *transactor) next(topic, value string) *kmsg.ProduceRequest {
	at := fmt.Sprint(topic, " ", p.epoch)
	builder := batch.Builder{Producer: &batch.Producer{ID: p.id, Epoch: p.epoch, Sequence: p.sequences[at]}}
	p.sequences[at]++
	builder.Add(time.Now().UnixMilli(), []byte(value), []byte(value))
	records := builder.Build()
	const attributesAt, transactionalFlag = 22, 1 << 4
	records[attributesAt] |= transactionalFlag
	req := produceRequest(topic, 0, resealed(records))
	req.Version, req.TransactionID = p.version(10, 12), new("x")
	return req
}

func (p *transactor) send(req *kmsg.ProduceRequest) int16 {
	p.t.Helper()
	return askLeader(p, req.Topics[0].Topic, req, func(r *kmsg.ProduceResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
}

func (p *transactor) write(topic, value string) {
	p.t.Helper()
	p.add(topic)
	expectCode(p.t, p.send(p.next(topic, value)), nil)
}

// sendOffset commits for group "g" in topic "t".
func (p *transactor) sendOffset(offset int64) int16 {
	p.t.Helper()
	req := &kmsg.TxnOffsetCommitRequest{
		Version: p.version(3, 5), TransactionalID: "x", ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g", Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}
	return askLeader(p, metadata.OffsetsTopic, req, func(r *kmsg.TxnOffsetCommitResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
}

func (p *transactor) writeOffset(offset int64) {
	p.t.Helper()
	leaderOf(p.t, p.cluster, metadata.OffsetsTopic)
	if !p.newer {
		req := &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: "x", ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g"}
		expectCode(p.t, askLeader(p, metadata.TransactionsTopic, req, func(r *kmsg.AddOffsetsToTxnResponse) int16 { return r.ErrorCode }), nil)
	}
	expectCode(p.t, p.sendOffset(offset), nil)
}

func (p *transactor) end(commit bool) int16 {
	p.t.Helper()
	req := &kmsg.EndTxnRequest{Version: p.version(3, 5), TransactionalID: "x", ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}
	return askLeader(p, metadata.TransactionsTopic, req, func(r *kmsg.EndTxnResponse) int16 {
		if r.ErrorCode == 0 && p.newer {
			p.id, p.epoch = r.ProducerID, r.ProducerEpoch
		}
		return r.ErrorCode
	})
}

func (p *transactor) awaitState(want string) {
	p.t.Helper()
	brokertest.Await(p.t, want, func() (state string) {
		askLeader(p, metadata.TransactionsTopic, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"x"}}, func(r *kmsg.DescribeTransactionsResponse) int16 {
			state = r.TransactionStates[0].State
			return r.TransactionStates[0].ErrorCode
		})
		return state
	})
}

// expectStableOffset waits while a transaction may move it.
func (p *transactor) expectStableOffset(want int64) {
	p.t.Helper()
	req := offsetFetchRequest(7, "g", [16]byte{}, 0)
	req.RequireStable = true
	var got kmsg.OffsetFetchResponseTopicPartition
	expectCode(p.t, askLeader(p, metadata.OffsetsTopic, req, func(r *kmsg.OffsetFetchResponse) int16 {
		if r.ErrorCode != 0 {
			return r.ErrorCode
		}
		got = r.Topics[0].Partitions[0]
		return got.ErrorCode
	}), nil)
	if got.Offset != want {
		p.t.Fatalf("the group is at %d, want %d", got.Offset, want)
	}
}

func committedFetch(topic string, offset int64) *kmsg.FetchRequest {
	req := fetchRequest(topic, offset)
	req.IsolationLevel = 1
	return req
}

// committedIn is what a consumer keeps of an answer, and where it goes on.
func committedIn(t *testing.T, p kmsg.FetchResponseTopicPartition) (values []string, next int64) {
	t.Helper()
	aborted := slices.Clone(p.AbortedTransactions)
	for b := range batch.All(p.RecordBatches) {
		begun := func(a kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
			return a.ProducerID == b.ProducerID() && a.FirstOffset <= b.LastOffset()
		}
		if next = b.LastOffset() + 1; b.Control() {
			aborted = slices.DeleteFunc(aborted, begun)
		} else if !slices.ContainsFunc(aborted, begun) {
			values = append(values, valuesIn(t, b)...)
		}
	}
	return values, next
}

// awaitCommitted takes a topic's committed values with spaces between, and "…" after them if a transaction is open.
func (p *transactor) awaitCommitted(topic, want string) {
	p.t.Helper()
	brokertest.Await(p.t, want, func() string {
		var all []string
		var answer kmsg.FetchResponseTopicPartition
		for offset := int64(0); offset == 0 || offset < answer.LastStableOffset; {
			expectCode(p.t, askLeader(p, topic, committedFetch(topic, offset), func(r *kmsg.FetchResponse) int16 {
				answer = partitionsIn(r)[0]
				return answer.ErrorCode
			}), nil)
			values, next := committedIn(p.t, answer)
			if all, offset = append(all, values...), next; next == 0 {
				break
			}
		}
		if answer.LastStableOffset != answer.HighWatermark {
			all = append(all, "…")
		}
		return strings.Join(all, " ")
	})
}
