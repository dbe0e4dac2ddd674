package group

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/coordinator/internal/journal"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log"
)

const (
	us, them      = 1, 2
	session       = 10 * time.Second
	commitTimeout = 5 * time.Second
	checkInterval = 10 * time.Minute
	retention     = time.Hour
)

// fakeLog is a partition whose receipts and reads a test controls.
type fakeLog struct {
	mu sync.Mutex
	faults
	batches  []batch.Batch
	receipts []heldReceipt
}

type faults struct {
	holdReceipts bool
	refuse       error
	maxBytes     int
	readTime     time.Duration // for each batch after the first
	readError    error         // in place of the second batch
}

type heldReceipt chan error

func (r heldReceipt) Done() bool { return r == nil }

func (r heldReceipt) Wait(ctx context.Context) error {
	if r == nil {
		return nil
	}
	select {
	case err := <-r:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *fakeLog) set(f faults) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = f
}

func (l *fakeLog) AppendMarker(m batch.Marker, _ bool) (journal.Receipt, error) {
	return l.Append(m.Build(time.Now().UnixMilli()), log.Guard{})
}

func (l *fakeLog) Append(b batch.Batch, _ log.Guard) (journal.Receipt, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refuse != nil {
		return nil, l.refuse
	}
	if l.maxBytes > 0 && len(b) > l.maxBytes {
		return nil, kerr.MessageTooLarge
	}
	l.batches = append(l.batches, slices.Clone(b))
	var receipt heldReceipt
	if l.holdReceipts {
		receipt = make(heldReceipt, 1)
		l.receipts = append(l.receipts, receipt)
	}
	return receipt, nil
}

func (l *fakeLog) AwaitCommitted(context.Context) error { return nil }
func (l *fakeLog) Serving() bool                        { return true }

func (l *fakeLog) Replay() iter.Seq2[batch.Batch, error] {
	l.mu.Lock()
	defer l.mu.Unlock()
	batches, f := l.batches, l.faults
	return func(yield func(batch.Batch, error) bool) {
		for i, b := range batches {
			if i > 0 {
				time.Sleep(f.readTime)
			}
			if i == 1 && f.readError != nil {
				yield(nil, f.readError)
				return
			}
			if !yield(b, nil) {
				return
			}
		}
	}
}

// release ends the wait of the oldest held receipt.
func (l *fakeLog) release(err error) {
	l.mu.Lock()
	l.receipts[0] <- err
	l.receipts = l.receipts[1:]
	l.mu.Unlock()
	synctest.Wait()
}

// liveKeys counts the keys that compaction would keep.
func (l *fakeLog) liveKeys() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	keys := map[string]bool{}
	for _, b := range l.batches {
		_ = b.Walk(func(r batch.Record) bool {
			if keys[string(r.Key)] = true; r.Value == nil {
				delete(keys, string(r.Key))
			}
			return true
		})
	}
	return len(keys)
}

func (l *fakeLog) plant(key, value []byte) {
	var builder batch.Builder
	builder.Add(0, key, value)
	_, _ = l.Append(builder.Build(), log.Guard{})
}

type logLines struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logLines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logLines) count(part string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), part)
}

// fixture is a coordinator that leads an offsets topic of one partition, in a cluster with the topics t and u.
type fixture struct {
	*Coordinator
	t     testing.TB
	log   *fakeLog
	lines logLines
	image *metadata.Image
}

func newFixture(t testing.TB, config Config) *fixture {
	config.MinSessionTimeout, config.MaxSessionTimeout = time.Second, 24*time.Hour
	config.OffsetRetention, config.RetentionCheckInterval, config.CommitTimeout = retention, checkInterval, commitTimeout
	config.MaxSize, config.MaxMetadataBytes = math.MaxInt32, 4096
	f := &fixture{t: t, log: &fakeLog{}, image: metadata.Empty()}
	f.Coordinator = New(Options{BrokerID: us, Logger: slog.New(slog.NewTextHandler(&f.lines, nil)), Config: config})
	f.openLog = func(int32, int32) journal.Log { return f.log }
	f.change(func(d *metadata.Draft) {
		d.PutCluster(metadata.Cluster{Format: metadata.Format, ID: "c", StoreID: uuid.New()})
		putTopic(d, metadata.OffsetsTopic, 1)
		putTopic(d, "t", 100)
		putTopic(d, "u", 1)
	})
	t.Cleanup(func() {
		f.Close()
		if groups, held := f.budget.groups.Load(), f.budget.bytes.Load(); groups != 0 || held != 0 {
			t.Errorf("after Close the budget still counts %d groups and %d bytes", groups, held)
		}
	})
	return f
}

// run runs a test under fake time, which also fails it if a goroutine outlives Close.
func run(t *testing.T, config Config, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) { test(newFixture(t, config)) })
}

func putTopic(d *metadata.Draft, name string, partitions int32) {
	d.PutTopic(metadata.Topic{Name: name, ID: uuid.New()})
	for i := range partitions {
		d.PutPartition(name, i, metadata.Partition{Replicas: []int32{us, them}, ISR: []int32{us, them}, Leader: us})
	}
}

// change commits each edit, and shows the coordinator all of them as one delta.
func (f *fixture) change(edits ...func(*metadata.Draft)) {
	f.t.Helper()
	before := f.image
	for _, edit := range edits {
		draft := f.image.Edit()
		edit(draft)
		commit, err := draft.Commit()
		f.want(err, nil)
		delta, err := f.image.Apply(commit)
		f.want(err, nil)
		f.image = delta.After
	}
	f.Apply(f.image.Since(before))
}

func elect(leader int32) func(*metadata.Draft) {
	return func(d *metadata.Draft) {
		p := *d.Topic(metadata.OffsetsTopic).Partition(0)
		p.Leader = leader
		p.LeaderEpoch++
		d.PutPartition(metadata.OffsetsTopic, 0, p)
	}
}

func deleteT(d *metadata.Draft) { d.DeleteTopic(d.Topic("t")) }
func createT(d *metadata.Draft) { putTopic(d, "t", 100) }

// reload begins a new term, which knows only what the log holds.
func (f *fixture) reload() { f.change(elect(us)) }

func (f *fixture) want(got, want error) {
	f.t.Helper()
	if !errors.Is(got, want) {
		f.t.Fatalf("got error %v, want %v", got, want)
	}
}

func (f *fixture) at(topic string, partition int32, offset int64) Offset {
	return Offset{Topic: topic, TopicID: f.image.Topic(topic).ID, Partition: partition, Offset: offset, LeaderEpoch: -1, CommitMs: -1}
}

// commit commits from outside the group.
func (f *fixture) commit(groupID string, offsets ...Offset) error {
	return f.commitAs(groupID, JoinResult{Generation: -1}, offsets...)
}

func (f *fixture) commitAs(groupID string, m JoinResult, offsets ...Offset) error {
	refused, err := f.Commit(f.t.Context(), groupID, CommitRequest{Identity: Identity{MemberID: m.MemberID}, Generation: m.Generation, RetentionMs: -1, Offsets: offsets})
	return errors.Join(append(refused, err)...)
}

func (f *fixture) fetch(groupID, topic string) (int64, error) {
	found, err := f.Offsets(f.t.Context(), groupID, []record.TopicPartition{{Topic: topic}}, Fetch{})
	if err != nil {
		return 0, err
	}
	return found[0].Offset, nil
}

// wantOffset checks partition 0 of a topic.
func (f *fixture) wantOffset(groupID, topic string, want int64) {
	f.t.Helper()
	if got, err := f.fetch(groupID, topic); err != nil || got != want {
		f.t.Fatalf("group %s is at %d in %s (error %v), want %d", groupID, got, topic, err, want)
	}
}

// wantState takes "" for a group that does not exist.
func (f *fixture) wantState(groupID, want string) {
	f.t.Helper()
	got, err := f.Describe(f.t.Context(), groupID)
	if string(got.State) != want || err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		f.t.Fatalf("group %s is %q (error %v), want %q", groupID, got.State, err, want)
	}
}

// subscriber subscribes to t.
func subscriber(memberID string, sessionTimeout time.Duration) JoinRequest {
	subscription := kbin.AppendString(kbin.AppendArrayLen(kbin.AppendInt16(nil, 0), 1), "t")
	return JoinRequest{
		Identity: Identity{MemberID: memberID}, ClientID: "client", SessionTimeout: sessionTimeout, RebalanceTimeout: 24 * time.Hour,
		ProtocolType: "consumer", Protocols: []Protocol{{Name: "range", Metadata: subscription}},
	}
}

func (f *fixture) join(groupID string, req JoinRequest) JoinResult {
	return f.Join(f.t.Context(), groupID, req)
}

// assign has a group's only member assign to itself.
func (f *fixture) assign(groupID string, m JoinResult, assignment string) SyncResult {
	return f.Sync(f.t.Context(), groupID, SyncRequest{
		Identity: Identity{MemberID: m.MemberID}, Generation: m.Generation, Assignments: map[string][]byte{m.MemberID: []byte(assignment)},
	})
}

func (f *fixture) stableMember(groupID string, sessionTimeout time.Duration) JoinResult {
	f.t.Helper()
	m := f.join(groupID, subscriber("", sessionTimeout))
	f.want(m.Err, nil)
	f.want(f.assign(groupID, m, "all").Err, nil)
	return m
}

func (f *fixture) heartbeat(groupID string, m JoinResult) error {
	return f.Heartbeat(f.t.Context(), groupID, Identity{MemberID: m.MemberID}, m.Generation)
}

func (f *fixture) leaveG(m JoinResult) {
	f.t.Helper()
	outcomes, err := f.Leave(f.t.Context(), "g", []Departure{{Identity: Identity{MemberID: m.MemberID}}})
	f.want(errors.Join(append(outcomes, err)...), nil)
}

// waiting starts a request, and fails the test unless it waits.
func waiting[T any](f *fixture, request func() T) <-chan T {
	f.t.Helper()
	answer := make(chan T, 1)
	go func() { answer <- request() }()
	synctest.Wait()
	if len(answer) > 0 {
		f.t.Fatalf("answered %+v without waiting", <-answer)
	}
	return answer
}

// pass moves the fake clock, and lets the timers that are due finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
