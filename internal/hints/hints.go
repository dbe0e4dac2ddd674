// Package hints notices the mistakes about which Kafka is silent, and says how to mend them.
//
// It watches requests pass. One that may be a sign of trouble is checked after a delay, and the hint is given if the
// trouble is still there. So an idle broker does nothing here.
package hints

import (
	"container/list"
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/messages"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

const (
	// maxHints are kept, and logged within a quietTime.
	maxHints = 100
	// quietTime passes before the same hint is logged again.
	quietTime = 10 * time.Minute
	// maxWatched bounds the checks that wait, and each kind of memory about clients.
	maxWatched = 10_000
)

// Hint is a problem and its fix. Its JSON is part of the HTTP API.
type Hint struct {
	Kind    string    `json:"kind"`
	Problem string    `json:"problem"`
	Fix     string    `json:"fix"`
	Time    time.Time `json:"time"`

	about  subject
	logged time.Time
}

// subject is what a hint or a check is about: a client, a group, a topic or a partition.
type subject struct {
	kind, name string
	partition  int32
}

// Hints serves the brokers of one process.
type Hints struct {
	brokers *local.Registry
	delay   time.Duration
	logger  *slog.Logger

	arrivals arrivals
	starts   starts
	checks   checks

	mu     sync.Mutex
	given  []Hint // the oldest first
	closed bool
}

// New gives a hint for what has been amiss for that long, and none if the delay is 0.
func New(brokers *local.Registry, delay time.Duration, logger *slog.Logger) *Hints {
	return &Hints{brokers: brokers, delay: delay, logger: logger, checks: checks{bySubject: map[subject]*list.Element{}}}
}

// Watch has a broker's requests pass by.
func (h *Hints) Watch(apis []wire.API, image func() *metadata.Image) {
	if h.delay == 0 {
		return
	}
	messages.Around(apis, func(key kmsg.Key, next messages.Serve) messages.Serve {
		return func(ctx context.Context, call *wire.Call, req kmsg.Request) wire.Reply {
			if !call.Noted && isWork(key) {
				call.Noted = true
				h.arrivals.came(clientOf(call))
			}
			reply := next(ctx, call, req)
			switch req := req.(type) {
			case *kmsg.ProduceRequest:
				return h.watchSizes(call, req, reply, image)
			case *kmsg.FetchRequest:
				h.watchFirstFetch(call, req, image)
				return h.watchStableOffsets(req, reply, image)
			case *kmsg.MetadataRequest:
				h.watchAddresses(call, req, reply)
			case *kmsg.OffsetFetchRequest:
				h.noteUncommitted(clientOf(call), req, reply, image())
			case *kmsg.ListOffsetsRequest:
				h.starts.noteEnds(clientOf(call), req, reply)
			case *kmsg.JoinGroupRequest:
				h.watchGroup(req.Group)
			case *kmsg.ConsumerGroupHeartbeatRequest:
				if req.MemberEpoch <= 0 { // it joins or leaves
					h.watchGroup(req.Group)
				}
			}
			return reply
		}
	})
}

// client is as near as a broker gets to telling one program from another.
type client struct{ id, host string }

func clientOf(call *wire.Call) client {
	host, _, _ := net.SplitHostPort(call.RemoteAddr.String())
	return client{fmt.Sprintf("%.200s", call.ClientID), host}
}

func (c client) String() string { return fmt.Sprintf("%q at %s", c.id, c.host) }

func (h *Hints) give(about subject, problem, fix string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	hint := Hint{Kind: about.kind, Problem: problem, Fix: fix, Time: time.Now(), about: about}
	if i := slices.IndexFunc(h.given, func(g Hint) bool { return g.about == about }); i >= 0 {
		hint.logged = h.given[i].logged
		h.given = slices.Delete(h.given, i, i+1)
	} else if len(h.given) == maxHints && time.Since(h.given[0].logged) < quietTime {
		return
	} else if len(h.given) == maxHints {
		h.given = slices.Delete(h.given, 0, 1)
	}
	if time.Since(hint.logged) > quietTime && !h.closed {
		hint.logged = hint.Time
		h.logger.Warn("hint: "+about.kind, "problem", problem, "fix", fix)
	}
	h.given = append(h.given, hint)
}

// All returns the hints that were given, the newest first.
func (h *Hints) All() []Hint {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := append([]Hint{}, h.given...)
	slices.Reverse(all)
	return all
}

// Clear forgets them.
func (h *Hints) Clear() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.given = nil
}

// Close stops the checks. Nothing is logged afterwards.
func (h *Hints) Close() {
	h.checks.stop()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
}
