package proxy

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"testing"
)

// relayed counts the bytes that reach a broker which never answers.
type relayed struct {
	net.Conn
	from  io.Reader
	bytes int
}

func (r *relayed) Read(p []byte) (int, error) { return r.from.Read(p) }

func (r *relayed) Write(p []byte) (int, error) {
	r.bytes += len(p)
	return len(p), nil
}

func TestRelayEndsAtTooLargeAFrameOrTooManyUnansweredRequests(t *testing.T) {
	p, err := Start(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	const requestBytes = 14
	var requests []byte
	for n := range uint32(10_001) {
		requests = binary.BigEndian.AppendUint32(requests, requestBytes-4)
		requests = binary.BigEndian.AppendUint32(requests, 18<<16|n) // each version is another
		requests = append(binary.BigEndian.AppendUint32(requests, n), 0, 0)
	}
	conn := &relayed{from: bytes.NewReader(requests)}
	p.relayRequests(conn, conn, &pending{apis: map[uint32]API{}})
	if conn.bytes != 10_000*requestBytes || len(p.Seen().Requests) != 1000 {
		t.Errorf("%d requests passed, and %d versions are recorded", conn.bytes/requestBytes, len(p.Seen().Requests))
	}

	if _, err := readFrame(bytes.NewReader(binary.BigEndian.AppendUint32(nil, 128<<20+1))); err == nil || err.Error() != "a frame of 134217729 bytes" {
		t.Errorf("too large a frame gives %v", err)
	}
}
