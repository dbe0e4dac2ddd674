package peer

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/metadata"
)

const (
	// maxCalls bounds the calls of one kind that are under way to one broker. Each has a connection.
	maxCalls = 64
	// callTimeout is above the time for which any of these requests is held.
	callTimeout = 10 * time.Second
)

// Client makes short calls to any broker, this one too. It is safe for concurrent use.
type Client struct {
	// Local answers the calls to this broker, which may not be able to reach its own advertised address. Set it before
	// the first call.
	Local func(context.Context, kmsg.Request) kmsg.Response

	self   int32
	dialer Dialer
	image  func() *metadata.Image

	ctx  context.Context // ends at Close
	stop context.CancelFunc

	mu sync.Mutex
	// Kinds of call do not share a pool, since the answer to one kind may wait for a call of another.
	pools map[poolKey]*pool
}

type poolKey struct {
	broker int32
	api    int16
}

type pool struct {
	turns chan struct{}
	idle  []*Conn // under Client.mu
}

// NewClient returns the client of a broker.
func NewClient(self int32, dialer Dialer, image func() *metadata.Image) *Client {
	c := &Client{self: self, dialer: dialer, image: image, pools: map[poolKey]*pool{}}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Close ends every connection.
func (c *Client) Close() { c.stop() }

// request may send twice, since a connection that was idle may have been closed.
func (c *Client) request(ctx context.Context, broker int32, req kmsg.Request) (kmsg.Response, error) {
	if broker == c.self {
		return c.Local(ctx, req), nil
	}
	p := c.pool(poolKey{broker, req.Key()})
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if conn := c.takeIdle(p); conn != nil {
		if resp, err := c.callOn(ctx, p, conn, req); err == nil || ctx.Err() != nil {
			return resp, err
		}
	}
	conn, err := c.dialer.dial(ctx, c.ctx, c.image(), broker, callTimeout)
	if err != nil {
		return nil, err
	}
	return c.callOn(ctx, p, conn, req)
}

func (c *Client) callOn(ctx context.Context, p *pool, conn *Conn, req kmsg.Request) (kmsg.Response, error) {
	resp := req.ResponseKind()
	keep := context.AfterFunc(ctx, conn.abort)
	err := conn.call(req, resp, 0, smallResponse)
	if !keep() || err != nil {
		conn.Close()
		return resp, err
	}
	conn.releaseResponse() // these responses have no byte fields
	c.mu.Lock()
	defer c.mu.Unlock()
	p.idle = append(p.idle, conn)
	return resp, nil
}

func (c *Client) pool(key poolKey) *pool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pools[key] == nil {
		c.pools[key] = &pool{turns: make(chan struct{}, maxCalls)}
	}
	return c.pools[key]
}

func (c *Client) takeIdle(p *pool) (conn *Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		conn, p.idle = p.idle[last], p.idle[:last]
	}
	return conn
}
