package telemetry

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/klamm/klamm/internal/messages"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/internal/spans"
	"github.com/klamm/klamm/wire"
)

// Trace gives each request of a client a span, if it is sampled. The layers below add their steps through package spans.
func Trace(apis []wire.API, provider trace.TracerProvider, broker int32, image func() *metadata.Image) {
	tracer, server := provider.Tracer(spans.Scope), trace.WithSpanKind(trace.SpanKindServer)
	messages.Around(apis, func(key kmsg.Key, next messages.Serve) messages.Serve {
		return func(ctx context.Context, call *wire.Call, req kmsg.Request) wire.Reply {
			if call.ClientID == peer.ClientID { // followers fetch without end
				return next(ctx, call, req)
			}
			traced, span := tracer.Start(ctx, key.Name(), server)
			if !span.IsRecording() {
				return next(ctx, call, req)
			}
			describe(span, call, req, broker, image())
			reply := next(traced, call, req)
			if later := reply.Later; later != nil {
				reply.Later = func(ctx context.Context) wire.Reply { return later(trace.ContextWithSpan(ctx, span)) }
			}
			return messages.OnceReady(reply, func(reply wire.Reply) wire.Reply {
				if names := messages.ErrorNames(reply.Response); names != nil {
					span.SetAttributes(attribute.String("error.type", names[0]))
					span.SetStatus(codes.Error, strings.Join(names, ", "))
				}
				span.End()
				return reply
			})
		}
	})
}

func describe(span trace.Span, call *wire.Call, req kmsg.Request, broker int32, image *metadata.Image) {
	span.SetAttributes(
		attribute.String("messaging.system", "kafka"), attribute.String("messaging.client.id", labelValue(call.ClientID)),
		attribute.String("client.address", call.RemoteAddr.String()),
		attribute.Int("klamm.broker", int(broker)), attribute.Int("klamm.api.version", int(req.GetVersion())),
	)
	if topics := messages.Topics(req, image); len(topics) == 1 {
		span.SetAttributes(attribute.String("messaging.destination.name", labelValue(topics[0])))
	}
}
