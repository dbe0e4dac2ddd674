package replica

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is the replicas of one partition on brokers 1, 2 and 3. The test writes their metadata and carries their
// fetches; their own fetchers wait at a port that never answers.
type rig struct {
	t       *testing.T
	image   *metadata.Image
	brokers []*testBroker
	clock   int64
}

type testBroker struct {
	*rig
	id      int32
	disk    *disktest.FS
	dir     *log.Dir
	manager *Manager // nil while it is stopped
	seen    *metadata.Image
	session *Follower // as its leader knows it
	deaf    bool      // it sees no new image
	expired atomic.Bool

	mu      sync.Mutex
	reports []metadata.Report
}

// newRig has broker 1 lead, with all in sync and a minimum of 2. The topic's settings are name, value pairs.
func newRig(t *testing.T, settings ...string) (r *rig, b1, b2, b3 *testBroker) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { silent.Close() })
	r = &rig{t: t, image: metadata.Empty()}
	r.edit(func(d *metadata.Draft) {
		for id := int32(1); id <= 3; id++ {
			r.brokers = append(r.brokers, &testBroker{rig: r, id: id, disk: disktest.New()})
			d.PutBroker(metadata.Broker{
				Incarnation: metadata.Incarnation{ID: id, Epoch: 1},
				Endpoints:   []metadata.Endpoint{{Host: "127.0.0.1", Port: int32(silent.Addr().(*net.TCPAddr).Port)}},
			})
		}
		configs := map[string]string{}
		for pair := range slices.Chunk(settings, 2) {
			configs[pair[0]] = pair[1]
		}
		d.PutTopic(metadata.Topic{Name: "t", ID: uuid.New(), Configs: configs})
		d.PutPartition("t", 0, metadata.Partition{Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2, 3}, Leader: 1, MinISR: 2})
	})
	for _, b := range r.brokers {
		b.start()
		t.Cleanup(b.stop)
	}
	return r, r.brokers[0], r.brokers[1], r.brokers[2]
}

func (r *rig) must(err error) {
	r.t.Helper()
	r.expect(err, nil)
}

func (r *rig) expect(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got %v, want %v", err, want)
	}
}

func (r *rig) edit(change func(*metadata.Draft)) {
	d := r.image.Edit()
	change(d)
	r.image = &d.Image
	for _, b := range r.brokers {
		if b.manager != nil && !b.deaf {
			b.catchUp()
		}
	}
}

// change makes the next partition epoch.
func (r *rig) change(change func(*metadata.Partition)) {
	p := *r.image.Topic("t").Partition(0)
	p.Epoch++
	change(&p)
	r.edit(func(d *metadata.Draft) { d.PutPartition("t", 0, p) })
}

func (r *rig) elect(leader int32, isr ...int32) {
	r.change(func(p *metadata.Partition) { p.Leader, p.LeaderEpoch, p.ISR = leader, p.LeaderEpoch+1, isr })
}

func (r *rig) setISR(isr ...int32) { r.change(func(p *metadata.Partition) { p.ISR = isr }) }

func (b *testBroker) start() {
	b.t.Helper()
	var err error
	b.dir, err = log.OpenDir(log.DirOptions{Path: "data", FS: b.disk})
	b.must(err)
	b.must(b.dir.Claim(log.Owner{ClusterID: "test", StoreID: uuid.UUID{1}, BrokerID: b.id, Revision: b.image.Revision}))
	self := b.image.Broker(b.id).Incarnation
	b.seen, b.session = metadata.Empty(), NewFollower(self)
	settings := config.Values{Startup: map[string]string{config.RecoveryWait.Name: "1"}}
	b.manager = NewManager(Options{
		Self: self, Dir: b.dir, Settings: settings, Logger: slog.New(slog.DiscardHandler), Report: b.hear,
		Leased: func(time.Time) bool { return !b.expired.Load() }, LeaseTime: time.Hour,
	})
	b.catchUp()
	b.must(b.manager.Start(b.t.Context()))
}

func (b *testBroker) stop() {
	b.t.Helper()
	if b.manager != nil {
		b.manager.Close()
		b.manager = nil
		b.must(b.dir.Close())
	}
}

func (b *testBroker) catchUp() {
	b.manager.Apply(b.image.Since(b.seen))
	b.seen, b.deaf = b.image, false
}

func (b *testBroker) hear(_ context.Context, reports []metadata.Report) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reports = append(b.reports, reports...)
	return nil
}

func (b *testBroker) hasReported(kind metadata.ReportKind) bool {
	return b.hasReport(func(r metadata.Report) bool { return r.Kind == kind })
}

func (b *testBroker) hasReport(like func(metadata.Report) bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.reports, like)
}

func (r *rig) await(what string, met func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !met(); <-time.After(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (b *testBroker) replica() *Partition {
	b.t.Helper()
	p, err := b.manager.Replica("t", 0)
	b.must(err)
	return p
}

func (b *testBroker) send(builder batch.Builder, value string, acksAll bool) (Receipt, error) {
	b.clock += 10 // so that a low segment.ms rolls at each batch
	builder.Add(time.Now().UnixMilli()+b.clock, []byte("key"), []byte(value))
	return b.replica().Produce(builder.Build(), AppendOptions{AcksAll: acksAll, LeaderEpoch: AnyEpoch})
}

// produce appends a batch for each letter, and returns the last one's receipt. It asks for acks=all.
func (b *testBroker) produce(letters string) (receipt Receipt) {
	b.t.Helper()
	for _, letter := range letters {
		var err error
		receipt, err = b.send(batch.Builder{}, string(letter), true)
		b.must(err)
	}
	return receipt
}

// ended is a context for finding out whether a wait would be over at once.
func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func (r *rig) contents(fetched Fetched) []byte {
	r.t.Helper()
	defer fetched.Records.Release()
	records := make([]byte, fetched.Records.Len())
	if len(records) > 0 {
		fetched.CountAsSent()
		r.must(fetched.Records.ReadInto(records))
	}
	return records
}

func (b *testBroker) ask(leader *testBroker) peer.Wanted {
	b.t.Helper()
	asked, _, follows := b.replica().wanted(leader.id, time.Now())
	if !follows {
		b.t.Fatalf("broker %d does not follow broker %d", b.id, leader.id)
	}
	return asked
}

func (b *testBroker) answer(follower *testBroker, asked peer.Wanted) peer.Answer {
	b.t.Helper()
	follower.session.Heard()
	defer follower.session.Answered()
	fetched, err := b.replica().Read(ReadOptions{
		Offset: asked.Offset, LeaderEpoch: asked.LeaderEpoch, LastFetchedEpoch: asked.LastEpoch, LogStart: asked.LogStart,
		MaxBytes: math.MaxInt32, Reader: Reader{Follower: follower.session},
	})
	return peer.Answer{Err: err, Records: b.contents(fetched), LogStart: fetched.LogStart, HighWatermark: fetched.HighWatermark, Diverging: fetched.Diverging}
}

// fetchFrom makes one round trip.
func (b *testBroker) fetchFrom(leader *testBroker) {
	b.t.Helper()
	asked := b.ask(leader)
	b.must(b.replica().take(asked, leader.answer(b, asked), time.Now()))
}

// replicateTo fetches until the followers have nothing new to ask, and know the high watermark.
func (b *testBroker) replicateTo(followers ...*testBroker) {
	b.t.Helper()
	for _, f := range slices.Concat(followers, followers) {
		for asked := (peer.Wanted{}); asked != f.ask(b); {
			asked = f.ask(b)
			f.fetchFrom(b)
		}
	}
}

func lettersIn(records []byte) string {
	var letters strings.Builder
	for b := range batch.All(records) {
		_ = b.Walk(func(r batch.Record) bool {
			letters.Write(r.Value)
			return true
		})
	}
	return letters.String()
}

func (b *testBroker) expectLog(want string) {
	b.t.Helper()
	var got string
	for batch, err := range b.replica().Replay() {
		b.must(err)
		got += lettersIn(batch)
	}
	if got != want {
		b.t.Fatalf("broker %d holds %q, want %q", b.id, got, want)
	}
}

// consume reads from the log's start, as a consumer that may use any replica.
func (b *testBroker) consume() (letters string, err error) {
	b.t.Helper()
	o := ReadOptions{Offset: b.replica().LogStart(), LeaderEpoch: AnyEpoch, LastFetchedEpoch: AnyEpoch, MaxBytes: math.MaxInt32, Reader: Reader{AnyReplica: true}}
	for {
		fetched, err := b.replica().Read(o)
		more := lettersIn(b.contents(fetched))
		if more == "" {
			return letters, err
		}
		letters, o.Offset = letters+more, o.Offset+int64(len(more))
	}
}

func (b *testBroker) expectVisible(want string) {
	b.t.Helper()
	if got, err := b.consume(); got != want || err != nil {
		b.t.Fatalf("a consumer of broker %d reads %q (%v), want %q", b.id, got, err, want)
	}
}
