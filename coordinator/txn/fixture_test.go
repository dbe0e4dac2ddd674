package txn

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/internal/journal"
	"github.com/klamm/klamm/coordinator/txn/internal/state"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log"
)

const (
	us, them      = 1, 2
	timeout       = time.Minute
	checkInterval = 10 * time.Second
	expiry        = time.Hour
	maxBytes      = 10_000

	older, newer  = false, true
	abort, commit = false, true
)

var nobody = Producer{ID: state.None, Epoch: state.None}

// world is what a coordinator depends on: its partition, the partitions that take markers, and the source of ids.
type world struct {
	mu sync.Mutex
	faults
	batches    []batch.Batch
	replicated int           // how many of the batches
	healed     chan struct{} // closed at each change of the faults
	markers    []string
	nextID     int64
}

type faults struct {
	refuse     error  // appends
	stall      bool   // replication
	unreadable error  // the second batch
	offline    string // a topic that takes no marker
	noIDs      bool
}

func (w *world) set(f faults) {
	w.mu.Lock()
	if w.faults = f; !f.stall {
		w.replicated = len(w.batches)
	}
	close(w.healed)
	w.healed = make(chan struct{})
	w.mu.Unlock()
	synctest.Wait()
}

type receipt struct {
	*world
	end int
}

func (r receipt) Done() bool {
	done, _ := r.look()
	return done
}

func (r receipt) look() (bool, chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.replicated >= r.end, r.healed
}

func (r receipt) Wait(ctx context.Context) error {
	for done, healed := r.look(); !done; done, healed = r.look() {
		select {
		case <-healed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (w *world) Append(b batch.Batch, _ log.Guard) (journal.Receipt, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refuse != nil {
		return nil, w.refuse
	}
	if w.batches = append(w.batches, b); !w.stall {
		w.replicated = len(w.batches)
	}
	return receipt{w, len(w.batches)}, nil
}

func (w *world) AppendMarker(batch.Marker, bool) (journal.Receipt, error) {
	return nil, kerr.InvalidTopicException
}

func (w *world) Serving() bool { return true }

func (w *world) AwaitCommitted(ctx context.Context) error {
	w.mu.Lock()
	all := receipt{w, len(w.batches)}
	w.mu.Unlock()
	return all.Wait(ctx)
}

func (w *world) Replay() iter.Seq2[batch.Batch, error] {
	w.mu.Lock()
	defer w.mu.Unlock()
	batches, unreadable := w.batches, w.unreadable
	return func(yield func(batch.Batch, error) bool) {
		for i, b := range batches {
			if !yield(b, map[int]error{1: unreadable}[i]) {
				return
			}
		}
	}
}

// loseUnreplicated is what an election does to the log.
func (w *world) loseUnreplicated() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.batches = slices.Clone(w.batches[:w.replicated])
}

func (w *world) writeMarkers(_ context.Context, m peer.Markers) (left metadata.PartitionSet, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, tp := range m.Partitions {
		if tp.Topic == w.offline {
			left = append(left, tp)
			continue
		}
		verdict := map[bool]string{commit: "commit", abort: "abort"}[m.Commit]
		w.markers = append(w.markers, fmt.Sprintf("%s %s %d/%d by %d", tp.Topic, verdict, m.ProducerID, m.ProducerEpoch, m.CoordinatorEpoch))
	}
	return left, kerr.LeaderNotAvailable
}

func (w *world) reserveIDs(ctx context.Context, change metadata.Change) error {
	w.mu.Lock()
	stuck, draft := w.noIDs, metadata.Empty().Edit()
	draft.PutNextProducerID(w.nextID)
	w.nextID += blockSize
	w.mu.Unlock()
	if stuck {
		<-ctx.Done()
		return ctx.Err()
	}
	return change(draft)
}

// fixture is a coordinator that leads a topic of one partition.
type fixture struct {
	*Coordinator
	*world
	t     *testing.T
	image *metadata.Image
}

// run runs a test under fake time, which also fails it if a goroutine outlives Close.
func run(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, world: &world{healed: make(chan struct{})}, image: metadata.Empty()}
		f.Coordinator = New(Options{
			BrokerID: us, ProducerIDs: NewProducerIDs(f.reserveIDs), WriteMarkers: f.writeMarkers, Logger: slog.New(slog.DiscardHandler),
			Config: Config{MaxTimeout: timeout, Expiry: expiry, CheckInterval: checkInterval, MaxBytes: maxBytes},
		})
		f.openLog = func(int32, int32) journal.Log { return f.world }
		f.edit(func(d *metadata.Draft) {
			d.PutCluster(metadata.Cluster{Format: metadata.Format, ID: "c", StoreID: uuid.New()})
			d.PutTopic(metadata.Topic{Name: metadata.TransactionsTopic, ID: uuid.New()})
			d.PutPartition(metadata.TransactionsTopic, 0, metadata.Partition{Replicas: []int32{us, them}, ISR: []int32{us, them}, Leader: us})
		})
		defer func() {
			if f.Close(); f.bytes.Load() != 0 || f.Stats().Open != 0 {
				t.Errorf("after Close, %d bytes and %d open transactions are counted", f.bytes.Load(), f.Stats().Open)
			}
		}()
		test(f)
	})
}

func (f *fixture) edit(change func(*metadata.Draft)) {
	f.t.Helper()
	draft := f.image.Edit()
	change(draft)
	edits, err := draft.Commit()
	f.want(err, nil)
	delta, err := f.image.Apply(edits)
	f.want(err, nil)
	f.image = delta.After
	f.Apply(delta)
	synctest.Wait()
}

// elect begins a new term, which knows only what the log holds.
func (f *fixture) elect(leader int32) {
	f.edit(func(d *metadata.Draft) {
		p := *d.Topic(metadata.TransactionsTopic).Partition(0)
		p.Leader = leader
		p.LeaderEpoch++
		d.PutPartition(metadata.TransactionsTopic, 0, p)
	})
}

func (f *fixture) want(got, want error) {
	f.t.Helper()
	if !errors.Is(got, want) {
		f.t.Fatalf("got error %v, want %v", got, want)
	}
}

// begin has a new instance of the id "x" open a transaction in the topics a and b.
func (f *fixture) begin() Producer {
	f.t.Helper()
	p, err := f.init(nobody)
	f.want(errors.Join(err, f.add(p, "a", "b")), nil)
	return p
}

func (f *fixture) init(had Producer) (Producer, error) {
	return f.Init(f.t.Context(), "x", had, timeout)
}

func (f *fixture) add(p Producer, topics ...string) error {
	a := Addition{TransactionalID: "x", ProducerID: p.ID, ProducerEpoch: p.Epoch}
	for _, topic := range topics {
		a.Partitions = a.Partitions.With(metadata.TopicPartition{Topic: topic})
	}
	_, err := f.Add(f.t.Context(), a, newer)
	return err
}

func (f *fixture) end(p Producer, verdict, protocol bool) error {
	_, err := f.End(f.t.Context(), "x", p, verdict, protocol)
	return err
}

// wantState takes "Status id/epoch".
func (f *fixture) wantState(want string) {
	f.t.Helper()
	d, err := f.Describe(f.t.Context(), "x")
	if got := fmt.Sprintf("%s %d/%d", d.State, d.ID, d.Epoch); got != want || err != nil {
		f.t.Fatalf("the state is %s (error %v), want %s", got, err, want)
	}
}

// wantMarkers takes each as "topic verdict id/epoch by coordinator epoch".
func (f *fixture) wantMarkers(want ...string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.markers, want) {
		f.t.Fatalf("the markers are %q, want %q", f.markers, want)
	}
}

// wantLog takes the statuses that were written.
func (f *fixture) wantLog(want string) {
	f.t.Helper()
	var got []string
	for b, err := range f.Replay() {
		f.want(errors.Join(err, b.Walk(func(stored batch.Record) bool {
			r, err := state.Decode(stored.Key, stored.Value)
			if f.want(err, nil); r.Transaction == nil {
				got = append(got, "deleted")
			} else {
				got = append(got, r.Transaction.Status.String())
			}
			return true
		})), nil)
	}
	if got := strings.Join(got, " "); got != want {
		f.t.Fatalf("the log holds %s, want %s", got, want)
	}
}

// waiting starts a request, and fails the test unless it waits.
func (f *fixture) waiting(request func() error) <-chan error {
	f.t.Helper()
	answer := make(chan error, 1)
	go func() { answer <- request() }()
	if synctest.Wait(); len(answer) > 0 {
		f.t.Fatalf("answered %v without waiting", <-answer)
	}
	return answer
}

// pass moves the fake clock, and lets the timers that are due finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
