// Package network is a set of loopback proxies that a test can cut, link by link and in one direction or both.
//
// A cut holds bytes back and drops none, as TCP does: after it is healed, old requests arrive late.
package network

import (
	"io"
	"net"
	"sync"
)

// Node is one end of a link. A broker is known by its id.
type Node int32

// The nodes that are not brokers.
const (
	Clients   Node = 0
	ZooKeeper Node = -1
)

// Link carries bytes from one node to another, whichever of them made the connection.
type Link struct{ From, To Node }

// Network is safe for concurrent use.
type Network struct {
	running sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	cuts    map[Link]int // they may overlap
	addrs   map[Node]string
	open    map[io.Closer]struct{} // nil once closed
}

// New returns a network without cuts. The caller must call Close.
func New() *Network {
	n := &Network{cuts: map[Link]int{}, addrs: map[Node]string{}, open: map[io.Closer]struct{}{}}
	n.changed.L = &n.mu
	return n
}

// Caller tells which node has made a connection, and returns the bytes that it read to find out.
type Caller func(io.Reader) (from Node, read []byte, err error)

// Only is the Caller of an entrance that one node uses.
func Only(from Node) Caller {
	return func(io.Reader) (Node, []byte, error) { return from, nil, nil }
}

// Entrance returns a new address that leads to a node.
func (n *Network) Entrance(to Node, caller Caller) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	release := n.track(listener)
	n.running.Go(func() {
		defer release()
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			n.running.Go(func() { n.relay(conn, to, caller) })
		}
	})
	return listener.Addr().String(), nil
}

// Route says where a node listens. Without an address, connections to it are closed.
func (n *Network) Route(node Node, addr string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.addrs[node] = addr
}

// Cut stops the links until heal is called.
func (n *Network) Cut(links ...Link) (heal func()) {
	add := func(cuts int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, link := range links {
			n.cuts[link] += cuts
		}
		n.changed.Broadcast()
	}
	add(1)
	return sync.OnceFunc(func() { add(-1) })
}

// Close ends every entrance and connection.
func (n *Network) Close() {
	n.mu.Lock()
	for socket := range n.open {
		_ = socket.Close()
	}
	n.open = nil
	n.changed.Broadcast()
	n.mu.Unlock()
	n.running.Wait()
}

func (n *Network) track(socket io.Closer) (release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.open == nil {
		_ = socket.Close()
	} else {
		n.open[socket] = struct{}{}
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		_ = socket.Close()
		delete(n.open, socket)
	}
}

// await returns once the link is whole, with the address of its far end.
func (n *Network) await(link Link) (addr string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.cuts[link] > 0 && n.open != nil {
		n.changed.Wait()
	}
	return n.addrs[link.To]
}

func (n *Network) relay(near net.Conn, to Node, caller Caller) {
	defer n.track(near)()
	from, read, err := caller(near)
	if err != nil {
		return
	}
	there, back := Link{from, to}, Link{to, from}
	far, err := net.Dial("tcp", n.await(there))
	if err != nil {
		n.await(back) // a refusal is news too
		return
	}
	defer n.track(far)()
	_, _ = far.Write(read) // the next read fails as well
	var both sync.WaitGroup
	both.Go(func() { n.carry(back, far, near) })
	n.carry(there, near, far)
	both.Wait()
}

// carry copies bytes, and then the end of the stream.
func (n *Network) carry(link Link, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		size, readErr := from.Read(buffer)
		n.await(link)
		if _, err := to.Write(buffer[:size]); err != nil || readErr != nil {
			_ = to.Close()
			return
		}
	}
}
