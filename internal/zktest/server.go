//go:build compat

// Package zktest runs real Apache ZooKeeper servers for tests, on loopback ports and in a temporary folder.
// None outlives the program that started it, even if that is killed.
package zktest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/klamm/klamm/internal/proctest"
)

// The servers grant sessions within these bounds.
const (
	MinSessionTimeout = time.Second
	MaxSessionTimeout = 30 * time.Second
)

const startTimeout = 2 * time.Minute

// Ensemble is one server or several. It is not safe for concurrent use.
type Ensemble struct {
	Servers []*Server
	dir     string
}

// Serve starts an ensemble for the length of a test.
func Serve(t testing.TB, servers int) *Ensemble {
	t.Helper()
	e, err := Start(servers)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	return e
}

// Start starts an ensemble, and waits until every server serves.
func Start(servers int) (*Ensemble, error) { return StartTLS(servers, nil) }

// TLS is the files of servers that demand a client's certificate. Their names end in .pem, .p12 or .jks.
type TLS struct{ KeyStore, TrustStore, Password string }

// StartTLS is like [Start]. Unless the stores are nil, each server has a second port, with TLS.
func StartTLS(servers int, stores *TLS) (*Ensemble, error) {
	if _, err := os.Stat(proctest.InTools("zookeeper")); err != nil {
		return nil, fmt.Errorf("ZooKeeper is missing (%s): %w", proctest.InstallHint, err)
	}
	dir, err := os.MkdirTemp("", "zookeeper-")
	if err != nil {
		return nil, err
	}
	e := &Ensemble{dir: dir}
	if err = e.configure(servers, stores); err == nil {
		err = e.Start()
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *Ensemble) configure(servers int, stores *TLS) error {
	addrs, err := proctest.FreeAddrs(4 * servers)
	if err != nil {
		return err
	}
	clients, secure, peers := addrs[:servers], addrs[servers:2*servers], addrs[2*servers:]
	common := fmt.Sprintf("tickTime=200\ninitLimit=100\nsyncLimit=10\nminSessionTimeout=%d\nmaxSessionTimeout=%d\n"+
		"maxClientCnxns=0\nadmin.enableServer=false\npreAllocSize=1024\nclientPortAddress=127.0.0.1\n",
		MinSessionTimeout.Milliseconds(), MaxSessionTimeout.Milliseconds())
	for i := 0; i < servers && servers > 1; i++ {
		common += fmt.Sprintf("server.%d=%s:%s\n", i+1, peers[2*i], port(peers[2*i+1]))
	}
	for i, addr := range clients {
		s := &Server{Addr: addr, dir: filepath.Join(e.dir, fmt.Sprint(i+1))}
		e.Servers = append(e.Servers, s)
		config := fmt.Appendf(nil, "%sdataDir=%s\nclientPort=%s\n", common, s.dir, port(addr))
		if stores != nil {
			s.TLSAddr = secure[i]
			config = fmt.Appendf(config, "secureClientPortAddress=127.0.0.1\nsecureClientPort=%s\n"+
				"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory\n"+
				"ssl.keyStore.location=%s\nssl.trustStore.location=%s\nssl.keyStore.password=%s\nssl.trustStore.password=%[4]s\n",
				port(s.TLSAddr), stores.KeyStore, stores.TrustStore, stores.Password)
		}
		if err := errors.Join(
			os.Mkdir(s.dir, 0o755),
			os.WriteFile(filepath.Join(s.dir, "myid"), fmt.Append(nil, i+1), 0o644),
			os.WriteFile(filepath.Join(s.dir, "zoo.cfg"), config, 0o644),
		); err != nil {
			return err
		}
	}
	return nil
}

func port(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }

// Connect returns the servers' addresses, as a broker is given them: those with TLS, if they have it.
func (e *Ensemble) Connect() string {
	var addrs []string
	for _, s := range e.Servers {
		addrs = append(addrs, cmp.Or(s.TLSAddr, s.Addr))
	}
	return strings.Join(addrs, ",")
}

// Start starts the servers that do not run, all at once so that they find a quorum, and waits until all serve.
func (e *Ensemble) Start() error {
	for _, s := range e.Servers {
		if err := s.launch(); err != nil {
			return err
		}
	}
	for _, s := range e.Servers {
		if err := s.awaitServing(); err != nil {
			return err
		}
	}
	return nil
}

// Kill kills every server, and keeps their data.
func (e *Ensemble) Kill() {
	for _, s := range e.Servers {
		s.Kill()
	}
}

// Close kills every server and removes their data.
func (e *Ensemble) Close() error {
	e.Kill()
	return os.RemoveAll(e.dir)
}

// Server is one ZooKeeper process at a time, always on the same ports and data.
type Server struct {
	Addr    string
	TLSAddr string // empty without TLS
	dir     string
	process *proctest.Process // nil before the first start
}

// Start starts the server unless it runs, and waits until it serves, for which it needs a quorum.
func (s *Server) Start() error {
	if err := s.launch(); err != nil {
		return err
	}
	return s.awaitServing()
}

func (s *Server) launch() (err error) {
	if s.process != nil && s.process.Running() {
		return nil
	}
	s.process, err = proctest.Command{Name: "java", Args: slices.Concat(proctest.QuickJVM, []string{
		"-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dzookeeper.jmx.log4j.disable=true",
		"-cp", proctest.InTools("zookeeper/*"),
		"org.apache.zookeeper.server.quorum.QuorumPeerMain", filepath.Join(s.dir, "zoo.cfg"),
	})}.Start()
	return err
}

func (s *Server) awaitServing() error {
	deadline := time.After(startTimeout)
	for s.Mode() == "" {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-s.process.Exited():
			return s.process.Failure(errors.New("ended before it served"))
		case <-deadline:
			return s.process.Failure(fmt.Errorf("does not serve after %v", startTimeout))
		}
	}
	return nil
}

// Mode returns "standalone", "leader" or "follower", or nothing if the server does not serve.
func (s *Server) Mode() string {
	conn, err := net.DialTimeout("tcp", s.Addr, time.Second)
	if err != nil {
		return ""
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = io.WriteString(conn, "srvr") // any failure shows as an answer without a mode
	answer, _ := io.ReadAll(conn)
	_, rest, _ := strings.Cut(string(answer), "Mode: ")
	mode, _, _ := strings.Cut(rest, "\n")
	return mode
}

// Dial returns a client of the server's port without TLS, which is closed with the test.
func (s *Server) Dial(t testing.TB) *zk.Conn {
	t.Helper()
	conn, _, err := zk.Connect([]string{s.Addr}, MaxSessionTimeout, zk.WithLogger(slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// Stop ends the server with SIGTERM, frozen or not.
func (s *Server) Stop() error {
	defer s.Kill()
	if err := errors.Join(s.Thaw(), s.process.Signal(syscall.SIGTERM)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	if err := s.process.Wait(ctx); ctx.Err() != nil { // a JVM's status tells of the signal even after a clean stop
		return err
	}
	return nil
}

// Kill ends the server with SIGKILL.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.Kill()
	}
}

// Usage measures the running server.
func (s *Server) Usage() (proctest.Usage, error) { return s.process.Usage() }

// Freeze suspends the server, whose connections stay open.
func (s *Server) Freeze() error { return s.process.Signal(syscall.SIGSTOP) }

// Thaw resumes a frozen server.
func (s *Server) Thaw() error { return s.process.Signal(syscall.SIGCONT) }

// Wipe kills the server and removes its znodes and sessions.
func (s *Server) Wipe() error {
	s.Kill()
	return os.RemoveAll(filepath.Join(s.dir, "version-2"))
}
