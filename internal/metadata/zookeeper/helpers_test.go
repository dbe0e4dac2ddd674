//go:build compat

package zookeeper

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/zktest"
)

// shared is the server of every test that does it no harm. Each has a chroot of its own.
var shared string

func TestMain(m *testing.M) {
	ensemble, err := zktest.Start(1)
	if err == nil {
		shared = ensemble.Connect()
		m.Run()
		err = ensemble.Close()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

var theRun = metadata.Incarnation{ID: 1, Epoch: 5}

func newChroot() string { return "/" + rand.Text() }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, connect string) *Session {
	t.Helper()
	return openWith(t, Options{Connect: connect, SessionTimeout: zktest.MaxSessionTimeout})
}

func openWith(t testing.TB, o Options) *Session {
	t.Helper()
	s, err := Open(t.Context(), o)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func put(path, value string) metadata.Document {
	return metadata.Document{Path: path, Value: encode(value)}
}

func commit(t testing.TB, s *Session, revision int64, documents ...metadata.Document) {
	t.Helper()
	must(t, s.Commit(t.Context(), metadata.Commit{Revision: revision, Documents: documents}))
}

// plain returns a session's connection, with which to do what an operator might.
func plain(t testing.TB, s *Session) call {
	t.Helper()
	conn, _, err := s.link.await(t.Context())
	must(t, err)
	return call{conn, t.Context(), func() {}}
}

// znodes returns the data of a znode and of all below it.
func znodes(t testing.TB, c call, path string) map[string]string {
	t.Helper()
	data, _, err := c.Get(path)
	must(t, err)
	children, _, err := c.Children(path)
	must(t, err)
	all := map[string]string{path: string(data)}
	for _, child := range children {
		for path, data := range znodes(t, c, path+"/"+child) {
			all[path] = data
		}
	}
	return all
}

// pruneAll prunes as it would be done much later, which leaves only the newest notice.
func pruneAll(t testing.TB, s *Session) {
	t.Helper()
	_, err := s.prune(plain(t, s), nil, time.Now().Add(time.Hour))
	must(t, err)
}

func create(path, data string) any {
	return &zk.CreateRequest{Path: path, Data: []byte(data), Acl: openACL}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); pause(t.Context(), 10*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited a minute until %s", what)
		}
	}
}

// logbook collects log lines.
type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logbook) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *logbook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logbook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
