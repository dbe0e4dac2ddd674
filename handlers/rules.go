package handlers

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/auth/acl"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/messages"
	"github.com/klamm/klamm/wire"
)

// rule authorizes a request before its handler runs, and only on a broker with an authorizer. It refuses the whole
// request, or takes out of it the parts that are denied and answers those itself.
type rule[R kmsg.Request] = func(caller, R) verdict

// verdict is what a rule decides. The zero value leaves everything to the handler.
type verdict struct {
	// refusal, if set, is the whole answer.
	refusal kmsg.Response
	// amend, if set, edits the handler's response.
	amend func(kmsg.Response)
	// hangup, if set, closes the connection afterwards.
	hangup error
}

// guarded puts a rule in front of a handler.
func guarded[R kmsg.Request](g *guard, check rule[R], serve handler[R, wire.Reply]) handler[R, wire.Reply] {
	if g == nil {
		return serve
	}
	return func(ctx context.Context, call *wire.Call, req R) wire.Reply {
		switch v := check(g.caller(call), req); {
		case v.refusal != nil:
			return wire.Reply{Response: v.refusal}
		case v.amend == nil && v.hangup == nil:
			return serve(ctx, call, req)
		default:
			return messages.OnceReady(serve(ctx, call, req), v.apply)
		}
	}
}

func (v verdict) apply(reply wire.Reply) wire.Reply {
	if v.amend != nil && reply.Response != nil {
		v.amend(reply.Response)
	}
	if v.hangup != nil {
		reply.Hangup = v.hangup
	}
	return reply
}

// refusing answers a request, with the response that fill makes of an empty one.
func refusing[A kmsg.Response](req kmsg.Request, fill func(A)) verdict {
	resp := req.ResponseKind()
	fill(resp.(A))
	return verdict{refusal: resp}
}

// refusingIf is refusing for a request that stands or falls with one check.
func refusingIf[A kmsg.Response](err error, req kmsg.Request, fill func(resp A, code int16, message *string)) verdict {
	if err == nil {
		return verdict{}
	}
	return refusing(req, func(resp A) { fill(resp, errcode.Of(err), errcode.Message(err)) })
}

func amending[A kmsg.Response](amend func(A)) verdict {
	return verdict{amend: func(resp kmsg.Response) { amend(resp.(A)) }}
}

// anyone is the rule of the APIs by which a client logs in.
func anyone[R kmsg.Request](caller, R) verdict { return verdict{} }

// inHandler is the rule where the check cannot come before or after the handler, which therefore asks the guard itself.
func inHandler[R kmsg.Request](caller, R) verdict { return verdict{} }

// onCluster is the rule that asks for one operation on the cluster.
func onCluster[R kmsg.Request, A kmsg.Response](op acl.Operation, refuse func(req R, resp A, code int16, message *string)) rule[R] {
	return func(c caller, req R) verdict {
		return refusingIf(c.needCluster(op), req, func(resp A, code int16, message *string) { refuse(req, resp, code, message) })
	}
}

// sift takes the items that fail a check out of a request, and returns their answers. An emptied list is not null.
func sift[T, A any](items *[]T, check func(T) error, refuse func(T, error) A) (refused []A) {
	*items = slices.DeleteFunc(*items, func(item T) bool {
		err := check(item)
		if err != nil {
			refused = append(refused, refuse(item, err))
		}
		return err != nil
	})
	return refused
}

// unlessRepeated has a check fail as Kafka's does, which looks for repeated names first.
func unlessRepeated[T any, K comparable](items []T, key func(T) K, check func(T) error) func(T) error {
	counts := map[K]int{}
	for _, item := range items {
		counts[key(item)]++
	}
	return func(item T) error {
		err := check(item)
		if err != nil && counts[key(item)] > 1 {
			return errcode.New(kerr.InvalidRequest, "the request names this resource more than once")
		}
		return err
	}
}
