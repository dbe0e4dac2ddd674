// Package proxy stands between one client and a cluster, to see what the client really sends.
//
// Each broker gets a port on loopback when an answer first names it, and the client is told that port instead.
package proxy

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxFrameBytes  = 128 << 20
	maxBrokers     = 1000
	maxConnections = 1000
	maxPending     = 10_000 // requests on one connection that await an answer
	maxAPIs        = 1000   // distinct pairs of key and version
)

// API is one version of one kind of request.
type API struct{ Key, Version int16 }

// Seen is what has passed.
type Seen struct {
	Requests map[API]int
	Acks     map[int16]int // Produce requests by their acks
	Lost     int           // answers that were dropped
}

// Count returns how many requests of a kind have passed, in any version.
func (s Seen) Count(key kmsg.Key) (n int) {
	for api, count := range s.Requests {
		if api.Key == key.Int16() {
			n += count
		}
	}
	return n
}

// Proxy serves until Close.
type Proxy struct {
	// Bootstrap is the client's bootstrap.servers.
	Bootstrap string

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	slots   chan struct{}

	mu     sync.Mutex
	ports  map[string]net.Listener // by the broker's address
	seen   Seen
	toLose int
}

// Start opens a port for each of the brokers.
func Start(brokers []string) (*Proxy, error) {
	p := &Proxy{
		slots: make(chan struct{}, maxConnections),
		ports: map[string]net.Listener{},
		seen:  Seen{Requests: map[API]int{}, Acks: map[int16]int{}},
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	var addrs []string
	for _, broker := range brokers {
		addr, err := p.portFor(broker)
		if err != nil {
			p.Close()
			return nil, err
		}
		addrs = append(addrs, addr.String())
	}
	p.Bootstrap = strings.Join(addrs, ",")
	return p, nil
}

// Close ends every connection, and waits.
func (p *Proxy) Close() {
	p.cancel()
	p.running.Wait()
}

// Seen returns what has passed so far.
func (p *Proxy) Seen() Seen {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Seen{Requests: maps.Clone(p.seen.Requests), Acks: maps.Clone(p.seen.Acks), Lost: p.seen.Lost}
}

// LoseProduceAnswer closes the connection in place of the next answer to a Produce.
func (p *Proxy) LoseProduceAnswer() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.toLose++
}

func (p *Proxy) portFor(broker string) (*net.TCPAddr, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ports[broker] == nil {
		if len(p.ports) == maxBrokers {
			return nil, fmt.Errorf("the cluster has more than %d brokers", maxBrokers)
		}
		if err := p.listen("127.0.0.1:0", broker); err != nil {
			return nil, err
		}
	}
	return p.ports[broker].Addr().(*net.TCPAddr), nil
}

// Refuse closes the port of a broker that was given to Start, until Resume. To some clients, a connection that is
// accepted and then closed means something worse than a broker that is down.
func (p *Proxy) Refuse(broker string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ports[broker].Close()
}

// Resume opens the same port again.
func (p *Proxy) Resume(broker string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.listen(p.ports[broker].Addr().String(), broker)
}

// listen needs mu.
func (p *Proxy) listen(addr, broker string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	context.AfterFunc(p.ctx, func() { listener.Close() })
	p.ports[broker] = listener
	p.running.Go(func() { p.accept(listener, broker) })
	return nil
}

func (p *Proxy) accept(listener net.Listener, broker string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		select {
		case p.slots <- struct{}{}:
			p.running.Go(func() {
				p.relay(client, broker)
				<-p.slots
			})
		default:
			client.Close()
		}
	}
}

// pending is the requests of one connection whose answers have not passed, by correlation id.
type pending struct {
	mu   sync.Mutex
	apis map[uint32]API
}

func (p *Proxy) relay(client net.Conn, addr string) {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { client.Close() })
	broker, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { broker.Close() })
	waiting := &pending{apis: map[uint32]API{}}
	p.running.Go(func() {
		p.relayRequests(client, broker, waiting)
		// The broker must still get to read what a client with acks 0 sent last.
		_ = broker.(*net.TCPConn).CloseWrite()
	})
	p.relayAnswers(broker, client, waiting)
}

func (p *Proxy) relayRequests(client, broker net.Conn, waiting *pending) {
	for {
		frame, err := readFrame(client)
		if err != nil || len(frame) < requestHeaderBytes {
			return
		}
		api := API{int16(binary.BigEndian.Uint16(frame)), int16(binary.BigEndian.Uint16(frame[2:]))}
		acks, isProduce := acksOf(api, frame)
		p.record(api, acks, isProduce)
		if !isProduce || acks != 0 {
			waiting.mu.Lock()
			waiting.apis[binary.BigEndian.Uint32(frame[4:])] = api
			full := len(waiting.apis) > maxPending
			waiting.mu.Unlock()
			if full {
				return
			}
		}
		if writeFrame(broker, frame) != nil {
			return
		}
	}
}

func (p *Proxy) record(api API, acks int16, isProduce bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.seen.Requests) < maxAPIs {
		p.seen.Requests[api]++
	}
	if isProduce {
		p.seen.Acks[acks]++
	}
}

func (p *Proxy) relayAnswers(broker, client net.Conn, waiting *pending) {
	for {
		frame, err := readFrame(broker)
		if err != nil || len(frame) < answerHeaderBytes {
			return
		}
		id := binary.BigEndian.Uint32(frame)
		waiting.mu.Lock()
		api, asked := waiting.apis[id]
		delete(waiting.apis, id)
		waiting.mu.Unlock()
		if asked {
			if p.lose(api) {
				return
			}
			if frame, err = p.readdress(api, frame); err != nil {
				return
			}
		}
		if writeFrame(client, frame) != nil {
			return
		}
	}
}

func (p *Proxy) lose(api API) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if api.Key != kmsg.Produce.Int16() || p.seen.Lost == p.toLose {
		return false
	}
	p.seen.Lost++
	return true
}

func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxFrameBytes {
		return nil, fmt.Errorf("a frame of %d bytes", size)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

func writeFrame(w io.Writer, frame []byte) error {
	_, err := (&net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame}).WriteTo(w)
	return err
}
