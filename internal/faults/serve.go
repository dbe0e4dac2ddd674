package faults

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/handlers"
	"github.com/klamm/klamm/internal/messages"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/wire"
)

// longestHold is less than a follower waits for an answer.
const longestHold = 20 * time.Second

// injector stands before the handlers of one broker.
type injector struct {
	*Set
	broker int32
	image  func() *metadata.Image
}

// Watch has a broker's requests pass by. Those of other brokers can only be stalled.
func (s *Set) Watch(apis []wire.API, broker int32, image func() *metadata.Image) {
	in := injector{s, broker, image}
	messages.Around(apis, func(_ kmsg.Key, next messages.Serve) messages.Serve {
		faulty := func(ctx context.Context, call *wire.Call, req kmsg.Request) wire.Reply {
			if !s.any.Load() {
				return next(ctx, call, req)
			}
			return in.serve(ctx, call, req, next)
		}
		return func(ctx context.Context, call *wire.Call, req kmsg.Request) wire.Reply {
			if call.ClientID == peer.ClientID {
				return in.servePeer(ctx, call, req, next)
			} else if p := s.pose.Load(); p != nil {
				return p.serve(ctx, call, req, faulty)
			}
			return faulty(ctx, call, req)
		}
	})
}

func (in injector) serve(ctx context.Context, call *wire.Call, req kmsg.Request, next messages.Serve) wire.Reply {
	if fetch, ok := req.(*kmsg.FetchRequest); ok && in.needsPartitions(call, fetch) {
		// A fetch in a session need not name its partitions. This has the client start over, and keeps it from another.
		if fetch.SessionEpoch > 0 {
			resp := fetch.ResponseKind().(*kmsg.FetchResponse)
			resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
			return wire.Reply{Response: resp}
		}
		fetch.SessionEpoch = -1
	}
	r := in.pick(call, req)
	if r == nil {
		return next(ctx, call, req)
	}
	hangup := fmt.Errorf("fault %d: %s", r.ID, r.Action)
	switch r.Action {
	case Error:
		return refuse(ctx, call, req, r.code, next)
	case Delay:
		if r.hold(ctx, time.Duration(r.DelayMillis)*time.Millisecond); ctx.Err() == nil { // or the broker has stopped
			return next(ctx, call, req)
		}
	case LoseReply:
		return messages.OnceReady(next(ctx, call, req), func(reply wire.Reply) wire.Reply {
			reply.Response, reply.Hangup = nil, hangup
			return reply
		})
	}
	return wire.Reply{Hangup: hangup}
}

// concerns checks all but the topic.
func (in injector) concerns(r *rule, call *wire.Call, req kmsg.Request) bool {
	return r.Action != Stall && !r.spent() && (r.API == "" || r.key.Int16() == req.Key()) &&
		(r.Client == "" || r.Client == call.ClientID) && (r.Broker == 0 || r.Broker == in.broker)
}

func (in injector) needsPartitions(call *wire.Call, req *kmsg.FetchRequest) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.ContainsFunc(in.rules, func(r *rule) bool { return in.concerns(r, call, req) && (r.Topic != "" || r.Action == Error) })
}

func (in injector) pick(call *wire.Call, req kmsg.Request) *rule {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, r := range in.rules {
		if in.concerns(r, call, req) && (r.Topic == "" || slices.Contains(messages.Topics(req, in.image()), r.Topic)) && r.hit() {
			return r
		}
	}
	return nil
}

// hold reports whether the rule is still in force afterwards.
func (r *rule) hold(ctx context.Context, d time.Duration) bool {
	select {
	case <-r.removed:
		return false
	case <-ctx.Done():
	case <-time.After(d):
	}
	return true
}

// refuse puts the error where a broker would.
func refuse(ctx context.Context, call *wire.Call, req kmsg.Request, code int16, next messages.Serve) wire.Reply {
	resp := messages.Refusal(req, code)
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		if handlers.NoteRefused(call, req); req.Acks == 0 {
			return wire.Reply{Hangup: fmt.Errorf("a fault refused a Produce with acks=0: %w", kerr.ErrorForCode(code))}
		}
	case *kmsg.FetchRequest:
		resp.(*kmsg.FetchResponse).ErrorCode = 0
	case *kmsg.MetadataRequest: // the client still needs the brokers
		req.AllowAutoTopicCreation = false
		version := req.Version
		if req.Version < 4 { // these always allow it
			if req.Version = 4; version == 0 && len(req.Topics) == 0 {
				req.Topics = nil
			}
		}
		reply := next(ctx, call, req)
		resp := reply.Response.(*kmsg.MetadataResponse)
		resp.Version = version
		for i := range resp.Topics {
			resp.Topics[i].ErrorCode, resp.Topics[i].Partitions = code, nil
		}
		return reply
	}
	return wire.Reply{Response: resp}
}

// servePeer holds a stalled follower's fetch, and also the answer to one that was waiting when the stall began.
func (in injector) servePeer(ctx context.Context, call *wire.Call, req kmsg.Request, next messages.Serve) wire.Reply {
	fetch, ok := req.(*kmsg.FetchRequest)
	if !ok {
		return next(ctx, call, req)
	}
	stall := func(reply wire.Reply) wire.Reply {
		if r := in.stallOf(fetch.ReplicaState.ID); r != nil && r.hold(ctx, longestHold) {
			reply.Response, reply.Hangup = nil, fmt.Errorf("fault %d: broker %d is stalled", r.ID, r.Broker)
		}
		return reply
	}
	if reply := stall(wire.Reply{}); reply.Hangup != nil {
		return reply
	}
	return messages.OnceReady(next(ctx, call, req), stall)
}

func (s *Set) stallOf(follower int32) *rule {
	if !s.any.Load() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.rules {
		if r.Action == Stall && r.Broker == follower && r.hit() {
			return r
		}
	}
	return nil
}
