package wire

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A request frame is:
//
//	size int32 | key int16 | version int16 | correlation id int32 | client id | tags, if flexible | body
//
// The prefix, up to the version, is enough to refuse it.
const (
	sizeBytes       = 4
	prefixBytes     = 8
	minRequestBytes = 10
)

type prefix struct {
	api     *API
	version int16
	size    int // of the frame, its size field included
}

func (p prefix) served() bool { return p.api.MinVersion <= p.version && p.version <= p.api.MaxVersion }

// readPrefix checks what the next frame claims, before any memory is spent on it.
func (c *conn) readPrefix() (prefix, error) {
	raw, err := c.in.peek(sizeBytes)
	if err != nil {
		return prefix{}, truncated(len(c.in.ahead), sizeBytes, err)
	}
	size := int(int32(binary.BigEndian.Uint32(raw)))
	if protocol := foreignProtocol(raw); protocol != "" && size > c.server.limit {
		return prefix{}, faultf("the client speaks %s, but this port expects plaintext Kafka", protocol)
	}
	if size < minRequestBytes || size > c.server.limit {
		return prefix{}, faultf("invalid frame size %d: a request has from %d to %d bytes (socket.request.max.bytes)",
			size, minRequestBytes, c.server.limit)
	}

	if raw, err = c.in.peek(prefixBytes); err != nil {
		return prefix{}, truncated(len(c.in.ahead), sizeBytes+size, err)
	}
	key := kmsg.Key(binary.BigEndian.Uint16(raw[4:]))
	p := prefix{api: c.server.apis[key], version: int16(binary.BigEndian.Uint16(raw[6:])), size: sizeBytes + size}
	switch {
	case p.api == nil:
		return p, faultf("unsupported API key %d (%s)", key, key.Name())
	case !p.served() && p.api.OtherVersions == nil:
		return p, faultf("unsupported version %d of %s: versions %d to %d are served", p.version, key.Name(), p.api.MinVersion, p.api.MaxVersion)
	case size > p.api.MaxBytes:
		return p, faultf("oversized frame: a %s request of %d bytes is above its limit of %d", key.Name(), size, p.api.MaxBytes)
	}
	return p, nil
}

// foreignProtocol names the protocol that opens with these four bytes, if it is a usual mistake.
func foreignProtocol(first []byte) string {
	const tlsHandshake, tlsMajorVersion = 0x16, 3
	switch {
	case first[0] == tlsHandshake && first[1] == tlsMajorVersion:
		return "TLS"
	case slices.Contains([]string{"GET ", "POST", "PUT ", "HEAD", "DELE", "OPTI", "PATC", "CONN", "PRI "}, string(first)):
		return "HTTP"
	}
	return ""
}

// decode reads the rest of the header, and the body. The request is nil if its version is not served.
func (c *conn) decode(t *ticket, p prefix, frame []byte) (req kmsg.Request, err error) {
	header := kbin.Reader{Src: frame[prefixBytes:]}
	t.correlationID = header.Int32()
	if clientID := header.Span(max(int(header.Int16()), 0)); string(clientID) != c.call.ClientID {
		c.call.ClientID = string(clientID)
		c.requests.giveBack(c.clientIDBytes)
		c.clientIDBytes = c.requests.take(len(clientID))
	}
	if !p.served() {
		return nil, nil
	}
	req = p.api.Key.Request()
	req.SetVersion(p.version)
	if req.IsFlexible() {
		for tags := header.Uvarint(); tags > 0 && header.Ok(); tags-- {
			header.Uvarint()
			header.Span(int(header.Uvarint()))
		}
	}
	if err = header.Complete(); err == nil {
		t.held, err = c.decodeBody(p, req, header.Src)
	}
	if err != nil {
		return nil, faultf("malformed %s v%d request: %v", p.api.Key.Name(), p.version, err)
	}
	return req, nil
}

// decodeBody returns what it has counted as held.
func (c *conn) decodeBody(p prefix, req kmsg.Request, body []byte) (held int64, err error) {
	var taken share
	if p.api.Inspect != nil {
		err = p.api.Inspect(req, body)
	} else if worst := len(body) * decodeFactor; worst > freeDecodeBytes {
		taken, err = c.server.budgets.forDecode(worst, c.in.share).take(c.ctx, worst)
	}
	if err != nil {
		return 0, err
	}
	if !p.api.Pipelined {
		body = bytes.Clone(body) // byte fields point into it
	}
	// Spare bytes are no error: librdkafka leaves some after a Metadata request.
	if err = req.ReadFrom(body); err != nil {
		reflect.ValueOf(req).Elem().SetZero() // lets go of what the inflated counts allocated
		taken.discard()
		return 0, err
	}
	if !p.api.Pipelined && p.size >= weighFromBytes {
		held = c.requests.take(p.size + weigh(req)) // within the budget, or decoding could outrun the closing of others
	}
	taken.giveBack()
	return held, nil
}
