package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/metadata/embedded"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/internal/uuid"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// link is a session that a test can take away, while the store still holds it present.
type link struct {
	metadata.Session
	timeout            time.Duration
	cut, behind        atomic.Bool // every call fails, or only reading does
	renewals           atomic.Int64
	loseOneCommitReply atomic.Bool
}

var errCut = errors.New("the store is out of reach")

func (l *link) Timeout() time.Duration { return l.timeout }

func (l *link) Commit(ctx context.Context, c metadata.Commit) error {
	if l.cut.Load() {
		return errCut
	}
	if err := l.Session.Commit(ctx, c); err != nil || !l.loseOneCommitReply.Swap(false) {
		return err
	}
	return errCut
}

func (l *link) Since(ctx context.Context, revision int64) ([]metadata.Commit, error) {
	commits, err := l.Session.Since(ctx, revision)
	if l.cut.Load() || l.behind.Load() {
		return nil, errCut
	}
	return commits, err
}

func (l *link) Renew(ctx context.Context, run metadata.Incarnation) (int64, error) {
	if l.cut.Load() {
		return 0, errCut
	}
	defer l.renewals.Add(1)
	return l.Session.Renew(ctx, run)
}

// testMember has joined, and tells its peers which revision it serves.
type testMember struct {
	*Member
	link        *link
	unreachable atomic.Bool
	asked       atomic.Int64
}

type testCluster struct {
	t        *testing.T
	store    *embedded.Store
	timeout  time.Duration
	settings config.Values
}

func newCluster(t *testing.T, sessionTimeout time.Duration, suspicionMillis string) *testCluster {
	t.Parallel()
	return &testCluster{t, newStore(t), sessionTimeout, config.Values{Startup: map[string]string{config.SuspicionTimeout.Name: suspicionMillis}}}
}

func (c *testCluster) register(id int32, directory uuid.UUID) (*testMember, error) {
	c.t.Helper()
	m := &testMember{link: &link{Session: c.store.Session(), timeout: c.timeout}}
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		m.Member, err = Open(c.t.Context(), m.link, c.settings, peer.Dialer{}, slog.New(slog.DiscardHandler))
	}
	if err != nil {
		c.t.Fatal(err)
	}
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			go m.answer(conn)
		}
	}()
	c.t.Cleanup(func() {
		m.Close()
		socket.Close()
	})
	return m, m.Register(c.t.Context(), metadata.Broker{
		Incarnation: metadata.Incarnation{ID: id}, Directory: directory,
		Endpoints: []metadata.Endpoint{{Host: "127.0.0.1", Port: int32(socket.Addr().(*net.TCPAddr).Port)}},
	}, -1)
}

func (c *testCluster) join(id int32) *testMember {
	c.t.Helper()
	m, err := c.register(id, uuid.UUID{byte(id)})
	if err == nil {
		m.Follow(func(metadata.Delta) {})
		err = m.Join(c.t.Context())
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return m
}

func (m *testMember) answer(conn net.Conn) {
	defer conn.Close()
	for size := uint32(0); binary.Read(conn, binary.BigEndian, &size) == nil && !m.unreachable.Load(); {
		request := make([]byte, size)
		if _, err := io.ReadFull(conn, request); err != nil {
			return
		}
		body := (&kmsg.ApiVersionsResponse{Version: 5, FinalizedFeaturesEpoch: m.Image().Revision}).AppendTo(request[4:8:8])
		m.asked.Add(1)
		_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)) // or the next read fails
	}
}

func (c *testCluster) await(what string, met func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !met(); <-time.After(time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (c *testCluster) commit(m *testMember, change metadata.Change) {
	c.t.Helper()
	if err := m.Commit(c.t.Context(), change); err != nil {
		c.t.Fatal(err)
	}
}

func (m *testMember) leased() bool { return m.Leased(time.Now()) }

func TestLeaseEndsWithoutTheStoreAndReturnsWithIt(t *testing.T) {
	c := newCluster(t, 200*time.Millisecond, "500")
	m := c.join(1)
	c.await("renewals", func() bool { return m.link.renewals.Load() > 3 && m.leased() })
	if m.Leased(time.Now().Add(time.Minute)) {
		t.Fatal("the lease outlasts the session")
	}
	m.link.cut.Store(true)
	c.await("the lease to end", func() bool { return !m.leased() })
	m.link.cut.Store(false)
	c.await("a new lease", m.leased)
}

func TestRenewalCountsOnlyOnceTheImageHasCaughtUp(t *testing.T) {
	c := newCluster(t, 200*time.Millisecond, "600000")
	m, other := c.join(1), c.join(2)
	m.link.behind.Store(true)
	c.commit(other, always(func(d *metadata.Draft) { controller.Fence(d, m.self) }))
	c.await("the lease to end", func() bool { return !m.leased() })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := m.renew(ctx); err == nil || m.leased() {
		t.Fatalf("a broker that has not seen its fence got a lease (%v)", err)
	}
	m.link.behind.Store(false)
	c.await("its return", func() bool { return other.Image().Live(1) && m.leased() })
}

func TestBrokerWhoseSessionEndsIsFenced(t *testing.T) {
	c := newCluster(t, time.Minute, "600000")
	members := []*testMember{c.join(1), c.join(2), c.join(3)}
	for _, id := range []int32{2, 1} { // a plain member, and then the controller
		members[id-1].link.Close()
		c.await("the fence", func() bool { return members[2].Image().Broker(id).Fenced })
	}
	if got := members[2].Image().Controller.ID; got != 3 {
		t.Errorf("the controller is %d", got)
	}
}

func TestSuspectThatAnswersIsAcquittedAndItsAccuserBacksOff(t *testing.T) {
	c := newCluster(t, time.Second, "600000")
	accuser, suspect := c.join(1), c.join(2)
	before := suspect.Image().Revision
	suspect.unreachable.Store(true)
	c.await("a suspicion and its answer", func() bool {
		image := accuser.Image()
		return image.Revision >= before+2 && !image.AnySuspected()
	})
	began, renewals := time.Now(), suspect.link.renewals.Load()
	c.await("some time to pass", func() bool { return suspect.link.renewals.Load() > renewals+1 })
	if image := accuser.Image(); !image.Live(2) || image.Revision-before > 4+2*int64(time.Since(began)/firstPause) {
		t.Errorf("after %d commits, the suspect is %+v", image.Revision-before, *image.Broker(2))
	}
}

func TestSilentSuspectIsFencedWhileItsSessionLastsAndJoinsAgainByItself(t *testing.T) {
	for name, id := range map[string]int32{"the controller": 1, "another broker": 2} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, time.Second, "20")
			members := []*testMember{c.join(1), c.join(2), c.join(3)}
			suspect, witness := members[id-1], members[2]
			suspect.link.cut.Store(true)
			suspect.unreachable.Store(true)
			c.await("the fence", func() bool { return witness.Image().Broker(id).Fenced && witness.Image().Controller.ID != id })
			suspect.unreachable.Store(false)
			suspect.link.cut.Store(false)
			c.await("its return", func() bool { return witness.Image().LiveRun(suspect.self) && suspect.leased() })
		})
	}
}

func TestLeaderThatWakesCannotOverwriteItsSuccessor(t *testing.T) {
	c := newCluster(t, time.Minute, "600000")
	paused, other := c.join(1), c.join(2)
	topic := controller.NewTopic{Name: "t", ID: uuid.New(), Assignments: []controller.Assignment{{Replicas: []int32{1, 2}}}}
	c.commit(paused, func(d *metadata.Draft) error { return controller.CreateTopic(d, topic) })
	paused.link.behind.Store(true)
	if err := other.fence(t.Context(), func(d *metadata.Draft) { controller.Fence(d, paused.self) }); err != nil {
		t.Fatal(err)
	}
	shrink := []metadata.Report{{Topic: topic.ID, From: paused.self, Kind: metadata.ReportISR, ISR: []int32{1}}}
	if err := paused.Report(t.Context(), shrink); err == nil {
		t.Error("a report was confirmed on an image that is out of date")
	}
	paused.link.behind.Store(false)
	if err := paused.Report(t.Context(), shrink); err != nil {
		t.Fatal(err)
	}
	if p := paused.Image().Topic("t").Partition(0); p.Leader != 2 || p.Trusted(1) {
		t.Errorf("got %+v", *p)
	}
}

func TestCommitWhoseReplyIsLostShowsAllTheSame(t *testing.T) {
	c := newCluster(t, time.Minute, "500")
	m := c.join(1)
	m.link.loseOneCommitReply.Store(true)
	if err := m.Commit(t.Context(), increment); err == nil {
		t.Fatal("it was confirmed")
	}
	c.await("the change", func() bool { return m.Image().NextProducerID == 1 })
	if c.commit(m, increment); m.Image().NextProducerID != 2 {
		t.Errorf("two increments gave %d", m.Image().NextProducerID)
	}
}

func TestSpreadWaitsForABrokerThatIsBehind(t *testing.T) {
	c := newCluster(t, time.Hour, "600000")
	m, behind := c.join(1), c.join(2)
	behind.link.behind.Store(true)
	c.commit(m, increment)
	var spreading sync.WaitGroup
	var seen int64
	spreading.Go(func() {
		m.Spread(t.Context())
		seen = behind.Image().NextProducerID
	})
	c.await("some questions", func() bool { return behind.asked.Load() > 4 })
	behind.link.behind.Store(false)
	if spreading.Wait(); seen != 1 {
		t.Error("it returned before the other broker had the change")
	}
}

func TestLeavingDoesNotWaitForABrokerThatIsGone(t *testing.T) {
	c := newCluster(t, time.Hour, "600000")
	m, gone := c.join(1), c.join(2)
	gone.Close()
	gone.unreachable.Store(true)
	var left atomic.Bool
	go func() {
		m.Leave()
		left.Store(true)
	}()
	c.await("the hand-over", left.Load)
	if m.Image().Live(1) {
		t.Error("it is still live")
	}
}

func TestIDOfARunningBrokerIsRefusedToAnotherFolderAndGivenToItsOwn(t *testing.T) {
	c := newCluster(t, 50*time.Millisecond, "600000")
	first := c.join(1)
	if _, err := c.register(1, uuid.New()); err == nil || !strings.Contains(err.Error(), "is running with this id") {
		t.Fatalf("got %v", err)
	}
	c.join(1)
	if <-first.Stopped(); !errors.Is(first.Failure(), errSuperseded) || first.leased() {
		t.Errorf("the first run ends with %v (leased: %t)", first.Failure(), first.leased())
	}
}
