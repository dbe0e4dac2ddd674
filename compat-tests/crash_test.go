//go:build compat

package compat

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

var crashes = flag.Int("crashes", 20, "how often the crash test kills the broker")

const (
	crashTopic      = "ledger"
	crashGroup      = "accountants"
	crashPartitions = 3
	// A round ends with a kill after this many acknowledgements, or up to twice as many.
	acksPerRound = 1500
	// recordsPerRound bounds the load if the kill is slow in coming.
	recordsPerRound = 10 * acksPerRound
)

func TestKilledBrokerKeepsWhatItAcknowledged(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, settings{"offsets.topic.segment.bytes": smallestSegment})
	createTopic(t, broker.Addr, crashTopic, crashPartitions, settings{"segment.bytes": smallestSegment})
	writer := newLedgerWriter(t, broker)
	commits := &committer{addr: broker.Addr}

	for round := range *crashes {
		ctx, stopLoad := context.WithCancel(harness.Context(t))
		var load sync.WaitGroup
		t.Cleanup(load.Wait)
		commits.start(ctx, t, &load)
		target := writer.acknowledged.Load() + acksPerRound + rand.Int64N(acksPerRound)
		load.Go(func() { writer.write(ctx) })
		writer.await(t, "acknowledgements", func() bool { return writer.acknowledged.Load() >= target })
		// Chance alone seldom kills between a write and its answer, which is when a retry could be stored twice.
		if round%2 == 1 {
			writer.loseAnswers(t)
		}
		broker.Kill()
		stopLoad()
		writer.deaf.Store(false)

		must(t, broker.Restart())
		load.Wait()
		must(t, writer.producer.Flush(harness.Context(t)))
		if committed := committedOffsets(t, broker.Addr, crashGroup)[0]; committed < commits.acknowledged || committed > commits.sent {
			t.Errorf("the committed offset is %d; %d was acknowledged and %d sent", committed, commits.acknowledged, commits.sent)
		}
		if t.Failed() {
			t.Fatalf("after kill %d", round+1)
		}
	}

	writer.check(t, franz{}.read(t, broker.Addr, crashTopic))
	segments := len(files(t, broker, crashTopic+"-*/*.log"))
	if segments < *crashes {
		t.Errorf("the load filled only %d segments", segments)
	}
	t.Logf("%d records in %d segments and %d commits came through %d kills", writer.sent, segments, commits.sent, *crashes)
}

// ledgerWriter is an idempotent producer that retries through every crash.
// Record n goes to partition n % crashPartitions, and belongs at offset
// n / crashPartitions.
type ledgerWriter struct {
	t            *testing.T
	producer     *kgo.Client
	sent         int64
	acknowledged atomic.Int64
	progress     chan struct{} // signalled when acknowledged or lost grows
	deaf         atomic.Bool   // while set, the broker's answers are dropped
	lost         atomic.Int64
	failOnce     sync.Once
}

func newLedgerWriter(t *testing.T, broker *harness.Broker) *ledgerWriter {
	// After a crash Kafka knows only a producer's last batch, and refuses the retry of
	// the four before it. Klamm must know all five, so only Kafka is spared the pipeline.
	unacknowledged := 500
	if broker.Kind == harness.Kafka {
		unacknowledged = 1
	}
	w := &ledgerWriter{t: t, progress: make(chan struct{}, 1)}
	w.producer = newFranz(t, broker.Addr,
		kgo.DefaultProduceTopic(crashTopic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(8<<10),
		kgo.ProducerLinger(0),
		kgo.MaxBufferedRecords(unacknowledged),
		kgo.StopProducerOnDataLossDetected(), // by default it would start over under a new epoch
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.MetadataMinAge(20*time.Millisecond),
		kgo.Dialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return &lossyConn{Conn: conn, writer: w}, nil
		}),
	)
	return w
}

func ledgerValue(n int64) string { return strings.Repeat(fmt.Sprintf("%15d,", n), 64) }

// write hands records to the producer until ctx ends.
func (w *ledgerWriter) write(ctx context.Context) {
	for end := w.sent + recordsPerRound; w.sent < end && ctx.Err() == nil; w.sent++ {
		n := w.sent
		r := &kgo.Record{Partition: int32(n % crashPartitions), Value: []byte(ledgerValue(n))}
		w.producer.Produce(w.t.Context(), r, func(r *kgo.Record, err error) {
			if w.t.Context().Err() == nil && (err != nil || r.Offset != n/crashPartitions) {
				w.failOnce.Do(func() {
					w.t.Errorf("record %d was answered with offset %d and error %v, want offset %d", n, r.Offset, err, n/crashPartitions)
				})
			}
			w.advance(&w.acknowledged)
		})
	}
}

func (w *ledgerWriter) advance(counter *atomic.Int64) {
	counter.Add(1)
	select {
	case w.progress <- struct{}{}:
	default:
	}
}

func (w *ledgerWriter) await(t *testing.T, what string, reached func() bool) {
	t.Helper()
	for ctx := harness.Context(t); !reached(); {
		select {
		case <-w.progress:
		case <-ctx.Done():
			t.Fatalf("the producer is still waiting for %s", what)
		}
	}
}

// loseAnswers returns once the broker has sent an answer that the producer will never see.
func (w *ledgerWriter) loseAnswers(t *testing.T) {
	t.Helper()
	before := w.lost.Load()
	w.deaf.Store(true)
	w.await(t, "an answer to lose", func() bool { return w.lost.Load() > before })
}

// check compares the topic with what was sent, all of which was acknowledged in the end.
func (w *ledgerWriter) check(t *testing.T, records []record) {
	t.Helper()
	var next [crashPartitions]int64
	for _, r := range records {
		want := next[r.Partition]*crashPartitions + int64(r.Partition)
		if r.Offset != next[r.Partition] || *r.Value != ledgerValue(want) {
			t.Fatalf("want record %d at offset %d, got %v", want, next[r.Partition], r)
		}
		next[r.Partition]++
	}
	if int64(len(records)) != w.sent {
		t.Fatalf("read %d records, and %d were acknowledged", len(records), w.sent)
	}
}

type lossyConn struct {
	net.Conn
	writer *ledgerWriter
}

func (c *lossyConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if n == 0 || !c.writer.deaf.Load() {
		return n, err
	}
	c.writer.advance(&c.writer.lost)
	_, _ = io.Copy(io.Discard, c.Conn) // until the broker dies
	return 0, io.EOF
}

// committer commits ever higher offsets for partition 0. Its counters may be
// read once its goroutine is done.
type committer struct {
	addr               string
	sent, acknowledged int64
}

// start makes one commit, then goes on in the background until ctx ends or one
// fails. It never retries there, since a retry would cover up a lost commit.
func (c *committer) start(ctx context.Context, t *testing.T, load *sync.WaitGroup) {
	t.Helper()
	admin := kadm.NewClient(newFranz(t, c.addr, kgo.RequestRetries(0)))
	padding := strings.Repeat("m", 4000) // so that the offsets topic rolls too
	commit := func() error {
		c.sent++
		var offsets kadm.Offsets
		offsets.Add(kadm.Offset{Topic: crashTopic, At: c.sent, LeaderEpoch: -1, Metadata: padding})
		err := admin.CommitAllOffsets(ctx, crashGroup, offsets)
		if err == nil {
			c.acknowledged = c.sent
		}
		return err
	}
	harness.Eventually(t, commit) // the coordinator may be loading
	load.Go(func() {
		defer admin.Close()
		for err := error(nil); err == nil; {
			err = commit()
		}
	})
}
