package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

// After each round of the servers in vain, a client pauses a little longer.
const (
	pauseStep = 25 * time.Millisecond
	maxPause  = 250 * time.Millisecond
)

// client is one zk.Conn, used for one ZooKeeper session only, so that nothing queued under one session is sent under
// the next. It takes over the library's dialling, which resolves names once, rests a second between rounds and
// waits minutes for a handshake.
type client struct {
	link   *link
	conn   *zk.Conn
	ctx    context.Context // ends when the client is retired
	retire context.CancelFunc

	// The link's lock guards these.
	loggedIn bool
	losses   int // of connections

	// These belong to the library's connecting goroutine.
	servers   []string
	turn      int
	tries     int // since the last handshake
	handshake *time.Timer
	hangUp    func()
}

func newClient(l *link) (*client, error) {
	c := &client{link: l, hangUp: func() {}}
	c.ctx, c.retire = context.WithCancel(context.Background())
	var err error
	// The channel of events drops some; the callback does not.
	c.conn, _, err = zk.Connect(l.servers, l.requested,
		zk.WithHostProvider(c), zk.WithDialer(c.dial), zk.WithLogger(c), zk.WithEventCallback(c.onEvent))
	return c, err
}

// abandon stops the client and fails its calls, without a word to the server.
func (c *client) abandon() {
	c.retire()
	go c.conn.Close() // waits a second for an answer
}

// Init implements zk.HostProvider. The servers come shuffled.
func (c *client) Init(servers []string) error {
	c.servers = servers
	return nil
}

// Len implements zk.HostProvider.
func (c *client) Len() int { return len(c.servers) }

// Next implements zk.HostProvider. The library looks whether it is closed only when told to rest.
func (c *client) Next() (server string, rest bool) {
	if c.tries > 0 && c.tries%len(c.servers) == 0 {
		pause(c.ctx, min(time.Duration(c.tries/len(c.servers))*pauseStep, maxPause))
	}
	c.tries++
	c.turn = (c.turn + 1) % len(c.servers)
	return c.servers[c.turn], c.ctx.Err() != nil
}

// Connected implements zk.HostProvider.
func (c *client) Connected() {
	c.handshake.Stop()
	c.tries = 0
	c.link.connected(c, c.servers[c.turn])
}

func (c *client) dial(_, server string, _ time.Duration) (net.Conn, error) {
	c.hangUp()
	patience := max(c.link.timeout()/3, time.Second)
	socket, err := dialAny(c.ctx, server, patience)
	if err != nil {
		c.link.failed(c, err)
		return nil, err
	}
	secured, err := c.link.security.handshake(c.ctx, socket, server, patience)
	if err != nil {
		_ = socket.Close()
		c.link.failed(c, err)
		return nil, err
	}
	c.link.failed(c, fmt.Errorf("%s takes connections but grants no session; %s", server, c.link.security.whyNoSession()))
	closeSocket := func() { _ = socket.Close() }
	c.handshake = time.AfterFunc(patience, closeSocket)
	forget := context.AfterFunc(c.ctx, closeSocket)
	c.hangUp = func() {
		forget()
		closeSocket()
	}
	return secured, nil
}

// dialAny tries a name's addresses in random order, since one name may stand for a whole ensemble.
func dialAny(ctx context.Context, server string, patience time.Duration) (net.Conn, error) {
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		return nil, err
	}
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: patience}
	var failures []error
	for _, i := range rand.Perm(len(addresses)) {
		socket, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(addresses[i], port))
		if err == nil {
			return socket, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func (c *client) onEvent(e zk.Event) {
	switch {
	case e.Type != zk.EventSession:
	case e.State == zk.StateDisconnected:
		c.link.disconnected(c, e.Server)
	case e.State == zk.StateExpired:
		c.link.expired(c)
	}
}

// Printf implements zk.Logger. It drops every line, but one of them is the only place where the library tells the
// session timeout that the server granted.
func (c *client) Printf(format string, args ...any) {
	if strings.HasPrefix(format, "authenticated:") && len(args) == 2 {
		if millis, ok := args[1].(int32); ok {
			c.link.granted.Store(int64(time.Duration(millis) * time.Millisecond))
		}
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
