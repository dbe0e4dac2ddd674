// Package peer connects to other brokers. They speak Kafka's protocol to each other, on the inter-broker listener.
package peer

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm/klamm/internal/buffer"
	"github.com/klamm/klamm/internal/metadata"
)

// smallResponse bounds an answer that holds no records.
const smallResponse = 1 << 20

// ClientID is that of every broker's requests.
const ClientID = "klamm-broker"

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID(ClientID))

// Conn is a connection to one broker. It takes one call at a time, and is of no use after an error.
type Conn struct {
	socket    net.Conn
	tcp       net.Conn // below TLS, whose own Close may wait
	clusterID string
	id, self  int32
	timeout   time.Duration
	detach    func() bool

	login    sasl.Mechanism
	loggedIn bool
	renewAt  time.Time // zero for never

	correlation int32
	request     []byte
	response    *buffer.Buffer
}

// Dialer is how this broker gets into the inter-broker listener of others. The zero value is for PLAINTEXT.
type Dialer struct {
	Self  int32 // this broker's id
	TLS   func(host string) *tls.Config
	Login sasl.Mechanism
}

// Dial connects to a broker of the image, and checks that the one who answers is that broker. Each call must be
// answered within the timeout. The connection ends with ctx.
func (d Dialer) Dial(ctx context.Context, image *metadata.Image, id int32, timeout time.Duration) (*Conn, error) {
	return d.dial(ctx, ctx, image, id, timeout)
}

func (d Dialer) dial(ctx, lifetime context.Context, image *metadata.Image, id int32, timeout time.Duration) (*Conn, error) {
	b := image.Broker(id)
	if b == nil {
		return nil, fmt.Errorf("broker %d is not registered", id)
	}
	e, _ := b.Endpoint(b.PeerListener)
	dialer, host := net.Dialer{Timeout: timeout}, cmp.Or(e.Host, "localhost")
	socket, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(int(e.Port))))
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket, tcp: socket, clusterID: image.Cluster.ID, id: id, self: d.Self, timeout: timeout, login: d.Login}
	if d.TLS != nil {
		c.socket = tls.Client(socket, d.TLS(host))
	}
	c.detach = context.AfterFunc(lifetime, c.abort)
	defer context.AfterFunc(ctx, c.abort)()
	if _, err := c.Revision(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the connection. Records that came through it are no longer valid.
func (c *Conn) Close() {
	c.detach()
	c.abort()
	c.releaseResponse()
}

// abort may be called during a call.
func (c *Conn) abort() { _ = c.tcp.Close() }

func (c *Conn) releaseResponse() {
	if c.response != nil {
		c.response.Release()
		c.response = nil
	}
}

// Revision asks which revision of the metadata the broker serves. It is every connection's first request, and names
// the caller for whoever watches the network.
func (c *Conn) Revision() (int64, error) {
	req := kmsg.NewPtrApiVersionsRequest()
	req.Version, req.ClientSoftwareName, req.ClientSoftwareVersion = 5, fmt.Sprint(ClientID, "-", c.self), "1"
	req.ClusterID, req.NodeID = &c.clusterID, c.id
	resp := req.ResponseKind().(*kmsg.ApiVersionsResponse)
	if err := c.call(req, resp, 0, smallResponse); err != nil {
		return 0, err
	}
	if resp.ErrorCode != 0 {
		return 0, fmt.Errorf("%s is not broker %d of cluster %s: check advertised.listeners", c.socket.RemoteAddr(), c.id, c.clusterID)
	}
	return resp.FinalizedFeaturesEpoch, nil
}

// Idle waits for that long, and fails as soon as the connection does.
func (c *Conn) Idle(wait time.Duration) error {
	_ = c.socket.SetReadDeadline(time.Now().Add(wait)) // a closed socket fails the read too
	_, err := c.socket.Read(make([]byte, 1))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil
	}
	return cmp.Or(err, errors.New("the broker sent bytes that nobody asked for"))
}

// call sends a request that the broker may hold for a wait. The response's byte fields are valid until the
// next call.
func (c *Conn) call(req kmsg.Request, resp kmsg.Response, wait time.Duration, maxBytes int) error {
	if err := c.logIn(); err != nil {
		return err
	}
	return c.exchange(req, resp, wait, maxBytes)
}

func (c *Conn) exchange(req kmsg.Request, resp kmsg.Response, wait time.Duration, maxBytes int) error {
	c.releaseResponse()
	c.correlation++
	c.request = formatter.AppendRequest(c.request[:0], req, c.correlation)
	_ = c.socket.SetDeadline(time.Now().Add(wait + c.timeout)) // a closed socket fails the write too
	if _, err := c.socket.Write(c.request); err != nil {
		return err
	}
	var head [8]byte
	if _, err := io.ReadFull(c.socket, head[:]); err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(head[:])) - 4
	if size < 0 || size > int64(maxBytes) || int32(binary.BigEndian.Uint32(head[4:])) != c.correlation {
		return fmt.Errorf("%s does not answer as a Kafka broker", c.socket.RemoteAddr())
	}
	c.response = buffer.Get(int(size))
	if _, err := io.ReadFull(c.socket, c.response.Bytes); err != nil {
		return err
	}
	body := kbin.Reader{Src: c.response.Bytes}
	if req.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() { // its header never has tags
		kmsg.SkipTags(&body)
	}
	return resp.ReadFrom(body.Src)
}
