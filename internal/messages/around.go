package messages

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/wire"
)

// Serve answers a request.
type Serve = func(context.Context, *wire.Call, kmsg.Request) wire.Reply

// Around puts something around the handler of each row of a table.
func Around(apis []wire.API, wrap func(key kmsg.Key, next Serve) Serve) {
	for i, api := range apis {
		apis[i].Serve = wrap(api.Key, api.Serve)
	}
}

// OnceReady edits a reply now, or when it has finished waiting.
func OnceReady(reply wire.Reply, edit func(wire.Reply) wire.Reply) wire.Reply {
	if reply.Later == nil {
		return edit(reply)
	}
	later := reply.Later
	reply.Later = func(ctx context.Context) wire.Reply { return edit(later(ctx)) }
	return reply
}
