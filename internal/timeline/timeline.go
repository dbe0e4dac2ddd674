// Package timeline keeps the latest requests of each client, decoded, in bounded memory.
package timeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/messages"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/wire"
)

const (
	maxClients = 64
	// A client's routine requests are kept apart, or they would soon push out the others.
	maxRequests, maxRoutine = 200, 20
	// maxPerSecond bounds the time spent on decoding for one client.
	maxPerSecond = 200
	// attention is how long requests are recorded after somebody has looked.
	attention = time.Minute
)

// Request is one request and its answer. Its JSON is part of the HTTP API.
type Request struct {
	Sequence int64     `json:"sequence"`
	Time     time.Time `json:"time"`
	Broker   int32     `json:"broker"`
	Client   string    `json:"client"`
	Address  string    `json:"address"`
	API      string    `json:"api"`
	Version  int16     `json:"version"`
	Request  string    `json:"request"`

	Waiting  bool     `json:"waiting"`
	Millis   float64  `json:"ms"`
	Response string   `json:"response"`
	Errors   []string `json:"errors,omitempty"`
	// Routine is a heartbeat, or a fetch that found nothing, without an error.
	Routine bool `json:"routine"`
}

// Client is those with one client id.
type Client struct {
	ID       string    `json:"id"`
	Last     time.Time `json:"last"`
	Requests int64     `json:"requests"`
	Skipped  int64     `json:"skipped"`

	kept         []*Request
	second       int64
	inThatSecond int
}

// Timeline serves the brokers of one process.
type Timeline struct {
	always  bool
	watched atomic.Bool

	mu       sync.Mutex
	looked   time.Time
	sequence int64
	clients  map[string]*Client
}

// New returns one that records always, or only for a while after each Look.
func New(always bool) *Timeline {
	t := &Timeline{always: always, clients: map[string]*Client{}}
	t.watched.Store(always)
	return t
}

// Watch has a broker's requests pass by. Those of other brokers are left out.
func (t *Timeline) Watch(apis []wire.API, broker int32) {
	messages.Around(apis, func(key kmsg.Key, next messages.Serve) messages.Serve {
		return func(ctx context.Context, call *wire.Call, req kmsg.Request) wire.Reply {
			if !t.watched.Load() || call.ClientID == peer.ClientID {
				return next(ctx, call, req)
			}
			c := t.admit(call.ClientID)
			if c == nil {
				return next(ctx, call, req)
			}
			r := &Request{
				Time: time.Now(), Broker: broker, Client: c.ID, Address: call.RemoteAddr.String(),
				API: key.Name(), Version: req.GetVersion(), Request: messages.Outline(req), Waiting: true,
			}
			t.add(c, r)
			return messages.OnceReady(next(ctx, call, req), func(reply wire.Reply) wire.Reply {
				t.finish(c, r, reply)
				return reply
			})
		}
	})
}

// admit counts a request, and returns its client unless it is to be skipped.
func (t *Timeline) admit(id string) *Client {
	const maxIDBytes = 200
	id, now := id[:min(len(id), maxIDBytes)], time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.always && now.Sub(t.looked) > attention {
		t.watched.Store(false)
		return nil
	}
	c := t.clients[id]
	if c == nil {
		if len(t.clients) == maxClients {
			delete(t.clients, slices.MinFunc(slices.Collect(maps.Values(t.clients)), func(a, b *Client) int { return a.Last.Compare(b.Last) }).ID)
		}
		c = &Client{ID: id}
		t.clients[id] = c
	}
	if c.Last, c.Requests = now, c.Requests+1; c.second != now.Unix() {
		c.second, c.inThatSecond = now.Unix(), 0
	}
	if c.inThatSecond++; c.inThatSecond > maxPerSecond {
		c.Skipped++
		return nil
	}
	return c
}

func (t *Timeline) add(c *Client, r *Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sequence++
	r.Sequence = t.sequence
	c.kept = append(slices.Delete(c.kept, 0, max(len(c.kept)+1-maxRequests, 0)), r)
}

func (t *Timeline) finish(c *Client, r *Request, reply wire.Reply) {
	took, errors := time.Since(r.Time), messages.ErrorNames(reply.Response)
	text, routine := describe(reply)
	if reply.Hangup != nil {
		errors = append(errors, "disconnected")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r.Waiting, r.Millis, r.Response, r.Errors, r.Routine = false, took.Seconds()*1000, text, errors, routine && errors == nil
	for i, newer := len(c.kept)-1, 0; i >= 0 && r.Routine; i-- {
		if c.kept[i].Routine {
			if newer++; newer > maxRoutine {
				c.kept = slices.Delete(c.kept, i, i+1)
			}
		}
	}
}

func describe(reply wire.Reply) (text string, routine bool) {
	if text = "(none)"; reply.Response != nil {
		text = messages.Outline(reply.Response)
	}
	switch resp := reply.Response.(type) {
	case *kmsg.HeartbeatResponse:
		routine = true
	case *kmsg.ConsumerGroupHeartbeatResponse:
		routine = resp.Assignment == nil
	case *kmsg.FetchResponse:
		bytes := 0
		for _, records := range reply.Records {
			bytes += records.From.Len()
		}
		if routine = bytes == 0 && resp.Version >= 4; bytes > 0 {
			text = fmt.Sprintf("%d B of records, %s", bytes, text)
		}
	}
	if reply.Hangup != nil {
		text += fmt.Sprintf(", and the connection was closed: %.200s", reply.Hangup)
	}
	return text, routine
}

// Look returns the clients by id, and the newest of the requests that are wanted, the newest first.
func (t *Timeline) Look(wanted func(Request) bool, limit int) (clients []Client, requests []Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.looked, clients, requests = time.Now(), []Client{}, []Request{}
	t.watched.Store(true)
	for _, id := range slices.Sorted(maps.Keys(t.clients)) {
		clients = append(clients, *t.clients[id])
		for _, r := range t.clients[id].kept {
			if wanted(*r) {
				requests = append(requests, *r)
			}
		}
	}
	slices.SortFunc(requests, func(a, b Request) int { return cmp.Compare(b.Sequence, a.Sequence) })
	return clients, requests[:min(limit, len(requests))]
}

// Clear forgets every client.
func (t *Timeline) Clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.clients)
}
