//go:build compat

package zookeeper

import (
	"context"
	"errors"
	"net"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/metadata/storetest"
	"github.com/klamm/klamm/internal/proctest"
	"github.com/klamm/klamm/internal/zktest"
)

// shortSession is soon over, yet survives a busy machine.
const shortSession = 2 * time.Second

func TestTimeoutIsWhatTheServerGranted(t *testing.T) {
	t.Parallel()
	for asked, want := range map[time.Duration]time.Duration{0: 6 * time.Second, time.Hour: zktest.MaxSessionTimeout} {
		if got := openWith(t, Options{Connect: shared + newChroot(), SessionTimeout: asked}).Timeout(); got != want {
			t.Errorf("asked for %v: got %v, want %v", asked, got, want)
		}
	}
}

func TestUnreachableAtStartIsRetriedAndThenAnError(t *testing.T) {
	t.Parallel()
	nobody, err := proctest.FreeAddrs(1)
	must(t, err)
	var log logbook
	_, err = Open(t.Context(), Options{Connect: nobody[0], ConnectTimeout: 400 * time.Millisecond, Logger: log.logger()})
	for _, want := range []string{"cannot reach ZooKeeper at " + nobody[0], "connection refused"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if strings.Count(log.String(), "\n") > 1 {
		t.Errorf("logged a flood:\n%s", &log)
	}
}

// Not parallel: it swaps the resolver for one that asks nobody.
func TestNameThatDoesNotResolveIsLookedUpAgain(t *testing.T) {
	var lookups atomic.Int32
	defer func(usual *net.Resolver) { net.DefaultResolver = usual }(net.DefaultResolver)
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		lookups.Add(1)
		return nil, errors.New("no name server yet")
	}}
	_, _ = net.DefaultResolver.LookupHost(t.Context(), "zk.invalid")
	once := lookups.Swap(0)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opened := make(chan error, 1)
	go func() { _, err := Open(ctx, Options{Connect: "zk.invalid"}); opened <- err }()
	eventually(t, "the name was looked up three times", func() bool { return lookups.Load() > 2*once })
	cancel()
	if err := <-opened; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it to try until cancelled", err)
	}
}

func TestOpenWaitsForAServerThatComesLate(t *testing.T) {
	t.Parallel()
	proxy := zktest.NewProxy(t, shared)
	proxy.Block()
	var log logbook
	opened := make(chan error, 1)
	go func() {
		s, err := Open(t.Context(), Options{Connect: proxy.Addr + newChroot(), Logger: log.logger()})
		if err == nil {
			err = s.Close()
		}
		opened <- err
	}()
	eventually(t, "Open says that it waits", func() bool { return strings.Contains(log.String(), "cannot reach ZooKeeper yet") })
	proxy.Heal()
	must(t, <-opened)
}

func TestLostAnswersAreSettled(t *testing.T) {
	t.Parallel()
	ours := metadata.Commit{Revision: 1, Documents: []metadata.Document{put("cluster", "ours")}}
	theirs := metadata.Commit{Revision: 1, Documents: []metadata.Document{put("cluster", "theirs")}}
	later := metadata.Commit{Revision: 2, Documents: []metadata.Document{put("cluster", "later")}}
	for name, test := range map[string]struct {
		fault     zktest.Fault
		meanwhile []metadata.Commit
		want      error
		history   []metadata.Commit
	}{
		"applied":                   {zktest.LoseReply, nil, nil, []metadata.Commit{ours}},
		"applied and built upon":    {zktest.LoseReply, []metadata.Commit{later}, nil, []metadata.Commit{ours, later}},
		"applied and pruned":        {zktest.LoseReply, []metadata.Commit{later}, errPruned, []metadata.Commit{{Revision: 2, Documents: later.Documents, Whole: true}}},
		"not applied":               {zktest.LoseRequest, nil, nil, []metadata.Commit{ours}},
		"not applied and overtaken": {zktest.LoseRequest, []metadata.Commit{theirs}, metadata.ErrConflict, []metadata.Commit{theirs}},
	} {
		t.Run(name, func(t *testing.T) {
			chroot, proxy := newChroot(), zktest.NewProxy(t, shared)
			s, other := open(t, proxy.Addr+chroot), open(t, shared+chroot)
			struck, result := proxy.FailNextMulti(test.fault), make(chan error, 1)
			go func() { result <- s.Commit(t.Context(), ours) }()
			storetest.Await(t, struck, "the fault")
			for _, c := range test.meanwhile {
				must(t, other.Commit(t.Context(), c))
			}
			if errors.Is(test.want, errPruned) {
				pruneAll(t, other)
			}
			proxy.Heal()
			if err := <-result; !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
			if history, err := s.Since(t.Context(), 0); !reflect.DeepEqual(history, test.history) {
				t.Errorf("the store holds %v (%v), want %v", history, err, test.history)
			}
		})
	}
}

func TestCutConnectionKeepsTheSessionAndItsWatches(t *testing.T) {
	t.Parallel()
	chroot, proxy := newChroot(), zktest.NewProxy(t, shared)
	s, other := open(t, proxy.Addr+chroot), open(t, shared+chroot)
	storetest.Renew(t, s, theRun)
	id, changed, others := plain(t, s).SessionID(), s.Changed(0), storetest.ExpectPresent(t, s, theRun)
	proxy.Cut()
	storetest.Await(t, changed, "news of the cut")
	storetest.Await(t, others, "news that other runs may be present")
	storetest.ExpectPresent(t, s, theRun)
	if plain(t, s).SessionID() != id {
		t.Error("the session is a new one")
	}
	commit(t, other, 1)
	awaitRevision(t, s, 1)
}

// awaitRevision waits until a session's watch alone has told it of a revision.
func awaitRevision(t *testing.T, s *Session, revision int64) {
	t.Helper()
	for changed := s.Changed(revision - 1); changed != fired; changed = s.Changed(revision - 1) {
		storetest.Await(t, changed, "news of a commit")
	}
}

func TestExpiredRunIsPresentAgainOnceRenewed(t *testing.T) {
	t.Parallel()
	chroot, proxy := newChroot(), zktest.NewProxy(t, shared)
	var log logbook
	s := openWith(t, Options{Connect: proxy.Addr + chroot, SessionTimeout: shortSession, Logger: log.logger()})
	other := open(t, shared+chroot)
	renewed := time.Now()
	storetest.Renew(t, s, theRun)
	changed := storetest.ExpectPresent(t, s, theRun)

	proxy.Block()
	storetest.Await(t, changed, "news of the loss")
	storetest.AwaitPresent(t, other)
	if lasted := time.Since(renewed); lasted < s.Timeout() {
		t.Errorf("the run lasted %v, and was promised %v", lasted, s.Timeout())
	}
	commit(t, other, 1)
	proxy.Heal()

	awaitRevision(t, s, 1)
	storetest.ExpectPresent(t, s)
	storetest.Renew(t, s, theRun)
	storetest.ExpectPresent(t, other, theRun)
	commit(t, other, 2)
	awaitRevision(t, s, 2)
	if lines := strings.Split(log.String(), "\n"); len(lines) != 3 || !strings.Contains(lines[0], "lost ZooKeeper") || !strings.Contains(lines[1], "is back") {
		t.Errorf("want one line for the loss and one for the return, got:\n%s", &log)
	}
}

func TestServerThatSaysTheSessionExpiredGetsANewOne(t *testing.T) {
	t.Parallel()
	chroot, proxy := newChroot(), zktest.NewProxy(t, shared)
	s := openWith(t, Options{Connect: proxy.Addr + chroot, SessionTimeout: shortSession})
	other := open(t, shared+chroot)
	storetest.Renew(t, s, theRun)
	s.link.granted.Store(int64(time.Hour)) // like a broker that was frozen, it does not see the time pass
	proxy.Block()
	storetest.AwaitPresent(t, other)
	proxy.Heal()
	storetest.Renew(t, s, theRun)
	storetest.ExpectPresent(t, other, theRun)
}

func TestCommitWithNoAnswerEndsWithItsContext(t *testing.T) {
	t.Parallel()
	proxy := zktest.NewProxy(t, shared)
	s := open(t, proxy.Addr+newChroot())
	proxy.DropReplies()
	defer proxy.Heal()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := s.Commit(ctx, metadata.Commit{Revision: 1}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
}

// One server goes through every outage in turn, because starting it is what takes time.
func TestServerOutages(t *testing.T) {
	t.Parallel()
	server := zktest.Serve(t, 1).Servers[0]
	options := Options{Connect: server.Addr, SessionTimeout: shortSession}
	s, closing := openWith(t, options), openWith(t, options)
	commit(t, s, 1, put("cluster", "c"))
	reachable := func() bool {
		_, _, err := s.Present(t.Context())
		return err == nil || errors.Is(err, metadata.ErrReplaced)
	}

	t.Run("calls on a frozen server time out", func(t *testing.T) {
		must(t, server.Freeze())
		eventually(t, "it is frozen", func() bool { return server.Mode() == "" })
		errs := make(chan error, 4)
		go func() { errs <- s.Commit(t.Context(), metadata.Commit{Revision: 2}) }()
		go func() { _, err := s.Since(t.Context(), 1); errs <- err }()
		go func() { _, err := s.Renew(t.Context(), theRun); errs <- err }()
		go func() { _, _, err := s.Present(t.Context()); errs <- err }()
		must(t, closing.Close())
		for range cap(errs) {
			if err := <-errs; err == nil || !strings.Contains(err.Error(), "no answer within 2s") {
				t.Errorf("got %v, want a timeout", err)
			}
		}
		must(t, server.Thaw())
		eventually(t, "it answers", reachable)
	})
	t.Run("a restarted server has kept the commits", func(t *testing.T) {
		must(t, server.Stop())
		must(t, server.Start())
		eventually(t, "it answers", reachable)
		if commits, err := s.Since(t.Context(), 0); len(commits) == 0 || commits[0].Size() == 0 {
			t.Errorf("got %v and %v", commits, err)
		}
	})
	t.Run("a wiped server is found out", func(t *testing.T) {
		must(t, server.Wipe())
		must(t, server.Start())
		eventually(t, "it answers", reachable)
		expectReplaced(t, s, 1)
	})
}
