package brokertest

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// patience is how long a test waits for a response before it fails.
const patience = 30 * time.Second

// Conn is a connection that sends requests as they are given. Any trouble fails its test.
type Conn struct {
	t        testing.TB
	socket   net.Conn
	format   *kmsg.RequestFormatter
	sent     int32
	awaiting []awaited
}

type awaited struct {
	correlationID int32
	response      kmsg.Response
}

// Dial connects to the broker, with the client id "test".
func (b *Broker) Dial() *Conn {
	b.t.Helper()
	return dial(b.t, b.Addr)
}

func dial(t testing.TB, addr string) *Conn {
	t.Helper()
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	c := &Conn{t: t, socket: socket, format: kmsg.NewRequestFormatter(kmsg.FormatterClientID("test"))}
	t.Cleanup(c.Close)
	return c
}

// Close closes the connection.
func (c *Conn) Close() { _ = c.socket.Close() }

// Call sends a request at its own version, and returns the response.
func Call[R kmsg.Response](c *Conn, req kmsg.Request) R {
	c.t.Helper()
	c.Send(req)
	return c.Receive().(R)
}

// Send sends a request without waiting.
func (c *Conn) Send(req kmsg.Request) {
	c.t.Helper()
	c.sent++
	if _, err := c.socket.Write(c.format.AppendRequest(nil, req, c.sent)); err != nil {
		c.t.Fatalf("sending %s: %v", kmsg.NameForKey(req.Key()), err)
	}
	if produce, ok := req.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
		c.awaiting = append(c.awaiting, awaited{c.sent, req.ResponseKind()})
	}
}

// Receive returns the response to the oldest request that has none yet.
func (c *Conn) Receive() kmsg.Response {
	c.t.Helper()
	key := c.awaiting[0].response.Key()
	response, err := c.ReceiveWithin(patience)
	if err != nil {
		c.t.Fatalf("receiving %s: %v", kmsg.NameForKey(key), err)
	}
	return response
}

// ReceiveWithin is Receive for a response that may never come. After an error the connection is of no more use.
func (c *Conn) ReceiveWithin(wait time.Duration) (kmsg.Response, error) {
	c.t.Helper()
	next := c.awaiting[0]
	c.awaiting = c.awaiting[1:]
	name := kmsg.NameForKey(next.response.Key())
	frame, err := c.readFrame(wait)
	if err != nil {
		return nil, err
	}
	if got := int32(binary.BigEndian.Uint32(frame)); got != next.correlationID {
		c.t.Fatalf("got the response to request %d, want %d", got, next.correlationID)
	}
	body := frame[4:]
	if next.response.IsFlexible() && next.response.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	if err := next.response.ReadFrom(body); err != nil {
		c.t.Fatalf("decoding %s: %v", name, err)
	}
	if encoded := next.response.AppendTo(nil); len(encoded) != len(body) {
		c.t.Fatalf("a %s response of %d bytes came in %d", name, len(encoded), len(body))
	}
	return next.response, nil
}

// ExpectHangup fails unless the broker closes the connection without a word.
func (c *Conn) ExpectHangup() {
	c.t.Helper()
	if _, err := c.readFrame(patience); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("the connection is still open (%v)", err)
	}
}

func (c *Conn) readFrame(wait time.Duration) ([]byte, error) {
	_ = c.socket.SetReadDeadline(time.Now().Add(wait))
	var size uint32
	if err := binary.Read(c.socket, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c.socket, frame)
	return frame, err
}
