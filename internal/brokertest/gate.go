package brokertest

import (
	"net"
	"sync"
	"testing"
)

// Gate stands between broker 1 of a cluster and the other brokers, so that a test can hold its followers back.
// Cluster.Dial goes around it.
type Gate struct {
	front net.Listener
	back  string

	mu   sync.Mutex
	open chan struct{} // nil unless it is shut
}

// NewGate returns an open gate.
func NewGate(t testing.TB) *Gate {
	t.Helper()
	var listeners [2]net.Listener
	for i := range listeners {
		var err error
		if listeners[i], err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			t.Fatal(err)
		}
	}
	g := &Gate{front: listeners[0], back: listeners[1].Addr().String()}
	_ = listeners[1].Close() // the broker takes this port
	var relays sync.WaitGroup
	relays.Go(func() {
		for peer, err := g.front.Accept(); err == nil; peer, err = g.front.Accept() {
			if broker, err := net.Dial("tcp", g.back); err != nil {
				_ = peer.Close()
			} else {
				relays.Go(func() { g.relay(peer, broker) })
				relays.Go(func() { g.relay(broker, peer) })
			}
		}
	})
	t.Cleanup(func() {
		g.Open()
		_ = g.front.Close()
		relays.Wait()
	})
	return g
}

// BrokerSettings put the gate in place.
func (g *Gate) BrokerSettings() map[int]map[string]string {
	return map[int]map[string]string{1: {"listeners": "PLAINTEXT://" + g.back, "advertised.listeners": "PLAINTEXT://" + g.front.Addr().String()}}
}

// Shut holds all bytes back, in both directions, until Open.
func (g *Gate) Shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open == nil {
		g.open = make(chan struct{})
	}
}

// Open lets them pass.
func (g *Gate) Open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open != nil {
		close(g.open)
		g.open = nil
	}
}

func (g *Gate) relay(from, to net.Conn) {
	defer from.Close()
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		g.mu.Lock()
		open := g.open
		g.mu.Unlock()
		if open != nil {
			<-open
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
