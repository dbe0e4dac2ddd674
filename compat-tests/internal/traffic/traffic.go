//go:build compat

// Package traffic keeps real clients busy while a test harms a cluster, and then checks what became of their records.
//
// Each of franz-go, Kafka's Java client and librdkafka writes numbered records to one topic, idempotently and with
// acks=all, and reads the whole topic in a group of its own.
package traffic

import (
	"context"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const (
	// perSecond is how many records each writer sends.
	perSecond = 200
	// keys is enough to reach every partition of a small topic.
	keys = 100
)

// Groups are the readers' groups. Their names have the same hash, so they share a coordinator.
var Groups = [...]string{"AaAa", "AaBB", "BBBB"}

type writer interface {
	// finish flushes and closes the producer, and fails the test if it was told of any error.
	finish(t testing.TB) (acknowledged map[string]*Position)
}

type reader interface {
	// records returns everything so far, and fails the test if the consumer has given up.
	records(t testing.TB) []Record
	// finish closes the consumer, and returns the errors that it showed its application and carried on from.
	finish(t testing.TB) []error
}

// Traffic is running clients. Its methods belong to the test's goroutine.
type Traffic struct {
	t          testing.TB
	cluster    *harness.Cluster
	topic      string
	partitions int
	writers    []writer // each is known by its index
	readers    map[string]reader
	committed  map[int32]int64 // set by AllowRereading
}

// Start starts the clients on an empty topic, and returns once records flow.
func Start(t testing.TB, c *harness.Cluster, topic string) *Traffic {
	t.Helper()
	tr := &Traffic{t: t, cluster: c, topic: topic}
	tr.partitions = len(tr.ends())
	tr.writers = []writer{writeWithFranz(t, c, topic, 0), writeWithJava(t, c, topic, 1), writeWithKcat(t, c, topic, 2)}
	tr.readers = map[string]reader{
		"franz-go": readWithFranz(t, c, topic, Groups[0]),
		"java":     readWithJava(t, c, topic, Groups[1]),
		"kcat":     readWithKcat(t, c, topic, Groups[2]),
	}
	tr.AwaitFlow()
	return tr
}

// AwaitFlow waits until every reader has got, from every writer and in every partition, a record made after the call.
func (tr *Traffic) AwaitFlow() {
	tr.t.Helper()
	since := time.Now().UnixMilli()
	for name, r := range tr.readers {
		flowing, seen := map[stream]bool{}, 0
		harness.Eventually(tr.t, func() error {
			records := r.records(tr.t)
			for ; seen < len(records); seen++ {
				if record := records[seen]; record.Timestamp > since {
					writer, _, _ := record.origin() // Finish reports a foreign value
					flowing[stream{writer, record.Partition}] = true
				}
			}
			if len(flowing) < len(tr.writers)*tr.partitions {
				return fmt.Errorf("%s gets new records only of {writer partition} %v", name, flowing)
			}
			return nil
		})
	}
}

// AwaitCommits waits until every group has committed all that the topic holds at the call.
func (tr *Traffic) AwaitCommits() {
	tr.t.Helper()
	tr.awaitCommitsOf(tr.ends())
}

// AllowRereading waits for commits, and lets readers get later records again. That is what a consumer does when it
// can reach no broker for a while: it gives up its partitions, and starts again from its last commit.
func (tr *Traffic) AllowRereading() {
	tr.t.Helper()
	tr.committed = tr.ends()
	tr.awaitCommitsOf(tr.committed)
}

func (tr *Traffic) awaitCommitsOf(ends map[int32]int64) {
	tr.t.Helper()
	for _, group := range Groups {
		tr.ask(func(admin *kadm.Client) error {
			committed, err := admin.FetchOffsets(harness.Context(tr.t), group)
			for partition, end := range ends {
				if c, _ := committed.Lookup(tr.topic, partition); err == nil && c.At < end {
					err = fmt.Errorf("group %s has committed %d of partition %d, want %d", group, c.At, partition, end)
				}
			}
			return err
		})
	}
}

// Finish stops the clients. It fails the test unless every record was acknowledged, is in the log once and in order,
// was delivered to each reader once and in order, and was committed. It returns the errors that readers carried on from.
func (tr *Traffic) Finish() (passing []error) {
	tr.t.Helper()
	tr.AwaitFlow()
	h := History{Acknowledged: map[string]*Position{}, Read: map[string][]Record{}, Committed: tr.committed}
	for _, w := range tr.writers {
		maps.Copy(h.Acknowledged, w.finish(tr.t))
	}
	h.Log = Read(tr.t, tr.cluster, tr.topic)
	tr.AwaitCommits()
	for name, r := range tr.readers {
		h.Read[name] = r.records(tr.t)
		passing = append(passing, r.finish(tr.t)...)
	}
	if err := h.Check(); err != nil {
		tr.t.Error(err)
	}
	tr.t.Logf("checked %d records; readers carried on from %v", len(h.Log), passing)
	return passing
}

func (tr *Traffic) ends() map[int32]int64 {
	tr.t.Helper()
	ends := map[int32]int64{}
	tr.ask(func(admin *kadm.Client) error {
		listed, err := admin.ListEndOffsets(harness.Context(tr.t), tr.topic)
		if err != nil {
			return err
		}
		listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
		return listed.Error()
	})
	return ends
}

// ask repeats a question until it succeeds, each time with a client that has nothing cached.
func (tr *Traffic) ask(question func(*kadm.Client) error) {
	tr.t.Helper()
	harness.Eventually(tr.t, func() error {
		admin := kadm.NewClient(tr.cluster.Client(tr.t))
		defer admin.Close()
		return question(admin)
	})
}

// Read returns all that a topic holds.
func Read(t testing.TB, c *harness.Cluster, topic string) (records []Record) {
	t.Helper()
	unread := (&Traffic{t: t, cluster: c, topic: topic}).ends()
	maps.DeleteFunc(unread, func(_ int32, end int64) bool { return end == 0 })
	consumer := c.Client(t, kgo.ConsumeTopics(topic))
	defer consumer.Close()
	for ctx := harness.Context(t); len(unread) > 0; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("reading %s up to %v: %v", topic, unread, err)
		}
		for r := range fetches.RecordsAll() {
			records = append(records, fromFranz(r))
			if r.Offset+1 >= unread[r.Partition] {
				delete(unread, r.Partition)
			}
		}
	}
	return records
}

// pace calls send with 0, 1, 2 and so on in the background. Stop returns how many calls there were.
func pace(t testing.TB, send func(sequence int)) (stop func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	sent := make(chan int, 1)
	go func() {
		ticker := time.NewTicker(time.Second / perSecond)
		defer ticker.Stop()
		for sequence := 0; ; sequence++ {
			select {
			case <-ticker.C:
				send(sequence)
			case <-ctx.Done():
				sent <- sequence
				return
			}
		}
	}()
	return func() int {
		cancel()
		return <-sent
	}
}
