//go:build compat

package zktest

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Fault is what a Proxy does to a Multi before it cuts the connection.
type Fault int

// The faults.
const (
	noFault     Fault = iota
	LoseRequest       // the server never sees it
	LoseReply         // the server answers it, and the client never hears
)

const (
	opMulti       = 14
	maxFrameBytes = 16 << 20
)

// Proxy stands between clients and one server. It is safe for concurrent use.
type Proxy struct {
	Addr   string
	server string

	mu      sync.Mutex
	conns   map[net.Conn]struct{} // the clients' ends
	refuse  bool
	mute    bool
	fault   Fault
	struck  chan struct{}
	largest int
}

// NewProxy starts a proxy for the length of a test.
func NewProxy(t testing.TB, server string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Addr: listener.Addr().String(), server: server, conns: map[net.Conn]struct{}{}}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.relay(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Block()
		running.Wait()
	})
	return p
}

// Cut closes every connection. New ones are served.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

func (p *Proxy) cut() {
	for conn := range p.conns {
		_ = conn.Close()
	}
}

// Block closes every connection, and new ones too until Heal.
func (p *Proxy) Block() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refuse = true
	p.cut()
}

// DropReplies lets requests through and nothing back, until Heal.
func (p *Proxy) DropReplies() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mute = true
}

// Heal undoes Block and DropReplies.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mute {
		p.cut() // their streams have holes
	}
	p.refuse, p.mute = false, false
}

// FailNextMulti makes a fault of the next Multi, then does as Block and closes the channel.
func (p *Proxy) FailNextMulti(fault Fault) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault, p.struck = fault, make(chan struct{})
	return p.struck
}

// LargestRequest returns the bytes of the largest request so far.
func (p *Proxy) LargestRequest() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.largest
}

func (p *Proxy) admit(client net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.refuse {
		p.conns[client] = struct{}{}
	}
	return !p.refuse
}

func (p *Proxy) relay(client net.Conn) {
	defer client.Close()
	if !p.admit(client) {
		return
	}
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, client)
	}()
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return
	}

	// After the handshake, a frame begins with its length and its request's id. A request goes on with its kind.
	type doomed struct {
		id     uint32
		struck chan struct{}
	}
	var awaited atomic.Pointer[doomed]
	var replies sync.WaitGroup
	defer replies.Wait()
	replies.Go(func() {
		pipe(server, client, func(frame []byte) bool {
			if d := awaited.Load(); d != nil && binary.BigEndian.Uint32(frame[4:]) == d.id && awaited.CompareAndSwap(d, nil) {
				p.Block()
				close(d.struck)
				return false
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			return !p.mute
		})
	})
	pipe(client, server, func(frame []byte) bool {
		fault, struck := p.inspect(frame)
		switch fault {
		case LoseRequest:
			p.Block()
			close(struck)
		case LoseReply:
			awaited.Store(&doomed{binary.BigEndian.Uint32(frame[4:]), struck})
		}
		return fault != LoseRequest
	})
}

func (p *Proxy) inspect(request []byte) (Fault, chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.largest = max(p.largest, len(request))
	if binary.BigEndian.Uint32(request[8:]) != opMulti {
		return noFault, nil
	}
	fault := p.fault
	p.fault = noFault
	return fault, p.struck
}

// pipe copies the frames that pass, and closes both ends when either fails.
func pipe(from, to net.Conn, pass func(frame []byte) bool) {
	defer from.Close()
	defer to.Close()
	for {
		var size uint32
		if err := binary.Read(from, binary.BigEndian, &size); err != nil || size < 8 || size > maxFrameBytes {
			return
		}
		frame := make([]byte, 4+size)
		binary.BigEndian.PutUint32(frame, size)
		if _, err := io.ReadFull(from, frame[4:]); err != nil {
			return
		}
		if !pass(frame) {
			continue
		}
		if _, err := to.Write(frame); err != nil {
			return
		}
	}
}
