//go:build compat

package badinput

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const maxRequestBytes = 100 * mib // socket.request.max.bytes

func int32Bytes(n int32) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

// announce encodes the start of a request, through a null client id, that claims the given size.
func announce(size int32, key kmsg.Key, version int16) []byte {
	return slices.Concat(int32Bytes(size), int32Bytes(int32(key)<<16|int32(uint16(version))), int32Bytes(1), []byte{0xff, 0xff})
}

const headerBytes = 10

// request encodes a whole frame around any body.
func request(key kmsg.Key, version int16, body ...[]byte) []byte {
	joined := slices.Concat(body...)
	return append(announce(int32(headerBytes+len(joined)), key, version), joined...)
}

// closing sends bytes at which the broker must hang up. It may do so before it has read them all.
func closing(name, cause string, crowd int, data []byte) attack {
	return attack{name: name, cause: cause, crowd: crowd, run: func(c conn) error {
		_, _ = c.Write(data)
		return c.awaitClose()
	}}
}

// leaving sends the start of a frame, and then ends its side of the connection.
func leaving(name string, crowd int, data []byte) attack {
	return attack{name: name, cause: "truncated frame", crowd: crowd, run: func(c conn) error {
		_, _ = c.Write(data)
		_ = c.CloseWrite()
		return c.awaitClose()
	}}
}

func frameAttacks() []attack {
	noise := make([]byte, 64<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	beforeTopics := slices.Concat([]byte{0xff, 0xff, 0, 1}, int32Bytes(1000)) // of a Produce: transactional id, acks, timeout
	largest := make([]byte, 4+maxRequestBytes)                                // lists 16 million empty topics
	copy(largest, slices.Concat(announce(maxRequestBytes, kmsg.Produce, 3), beforeTopics, int32Bytes(16_000_000)))
	const filler = mib - 100
	ones := bytes.Repeat([]byte{0x7f}, filler)

	return []attack{
		closing("size above the limit", "frame size 104857601", 100, announce(maxRequestBytes+1, kmsg.Produce, 3)),
		closing("largest size", "frame size 2147483647", 100, announce(math.MaxInt32, kmsg.Produce, 3)),
		closing("negative size", "frame size -1", 100, announce(-1, kmsg.Metadata, 1)),
		closing("empty frame", "frame size 0", 100, int32Bytes(0)),
		closing("oversized for its API", "oversized frame", 100, announce(50*mib, kmsg.Metadata, 1)),

		leaving("half a size", 100, []byte{0, 0}),
		leaving("half a header", 100, announce(100, kmsg.Metadata, 1)[:6]),
		leaving("largest frame only announced", 100, announce(maxRequestBytes, kmsg.Produce, 3)),
		leaving("frame of 3 MiB without its end", 100, slices.Concat(announce(3*mib, kmsg.Produce, 3), make([]byte, 3*mib-100))),
		leaving("largest frame without its end", 6, largest[:len(largest)-1]),

		closing("noise", "frame size", 100, noise),
		closing("noise as a body", "malformed JoinGroup", 100, request(kmsg.JoinGroup, 5, noise)),
		closing("no body", "malformed Fetch", 100, request(kmsg.Fetch, 11)),
		closing("endless header tags", "malformed Metadata", 100, request(kmsg.Metadata, 12, binary.AppendUvarint(nil, math.MaxUint32))),

		closing("unknown key", "API key 9999", 100, request(9999, 0)),
		closing("negative key", "API key -1", 100, request(-1, 0)),
		closing("future version", "version 99 of Metadata", 100, request(kmsg.Metadata, 99)),
		closing("negative version", "version -1 of Fetch", 100, request(kmsg.Fetch, -1)),

		closing("count beyond the frame", "malformed Metadata", 100, request(kmsg.Metadata, 1, int32Bytes(math.MaxInt32))),
		closing("a topic for each byte of a Metadata", "malformed Metadata", 30, request(kmsg.Metadata, 1, int32Bytes(filler), ones)),
		closing("a topic for each byte of a Fetch", "malformed Fetch", 30, request(kmsg.Fetch, 4, make([]byte, 17), int32Bytes(filler), ones)),
		closing("a topic for each byte of a small Fetch", "malformed Fetch", 300,
			request(kmsg.Fetch, 4, make([]byte, 17), int32Bytes(100_000), ones[:100_000])),
		closing("a topic for each byte of a Produce", "malformed Produce", 100, request(kmsg.Produce, 3, beforeTopics, int32Bytes(filler), ones)),
		closing("millions of topics in a Produce", "malformed Produce", 6, largest),

		closing("HTTP", "HTTP", 100, []byte("GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")),
		closing("HTTP 2", "HTTP", 100, []byte("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")),
		{name: "TLS", cause: "TLS", crowd: 100, run: func(c conn) error {
			if tls.Client(c, &tls.Config{ServerName: "localhost"}).Handshake() == nil {
				return errors.New("the handshake succeeded")
			}
			return c.awaitClose()
		}},
	}
}

func TestABadFrameClosesItsConnectionAndIsLoggedOnce(t *testing.T) { withstandEach(t, frameAttacks()) }

func TestAFutureApiVersionsIsToldWhichToUse(t *testing.T) {
	c := dial(t, harness.Serve(t, nil).Addr)
	var refusal, answer kmsg.ApiVersionsResponse
	if err := c.exchange(request(kmsg.ApiVersions, 99, []byte{0}), &refusal); err != nil {
		t.Fatal(err)
	}
	if refusal.ErrorCode != kerr.UnsupportedVersion.Code || len(refusal.ApiKeys) != 1 {
		t.Errorf("got %+v", refusal)
	}
	if err := c.exchange(request(kmsg.ApiVersions, 0), &answer); err != nil || answer.ErrorCode != 0 {
		t.Errorf("the retry on the same connection: code %d, %v", answer.ErrorCode, err)
	}
}

func TestStalledFramesDoNotKeepOthersOut(t *testing.T) {
	for _, c := range []struct{ claimed, sent, crowd int }{
		{claimed: maxRequestBytes, sent: 10, crowd: 500},
		{claimed: maxRequestBytes, sent: 64 << 10, crowd: 100},
		{claimed: 3 * mib, sent: 64 << 10, crowd: 100},
	} {
		t.Run(fmt.Sprintf("%d of %d bytes", c.sent, c.claimed), func(t *testing.T) {
			b := newTarget(t)
			start := slices.Concat(announce(int32(c.claimed), kmsg.Produce, 3), make([]byte, c.sent-headerBytes))
			var stalled []conn
			for range c.crowd {
				conn := dial(t, b.Addr)
				if _, err := conn.Write(start); err != nil {
					t.Fatal(err)
				}
				stalled = append(stalled, conn)
			}
			b.undisturbed(t, func() {}) // served at least once, with all of them still connected
			for _, conn := range stalled {
				conn.Close()
			}
			b.expectLogged(t, "truncated frame", stalled...)
		})
	}
}
