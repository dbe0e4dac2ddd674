// Package spans lets any layer add a step to the trace of a request. For one that is not traced, it costs a look at
// the context.
package spans

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/klamm/klamm/internal/batch"
)

// Scope is the name under which Klamm's spans and metrics are reported.
const Scope = "github.com/klamm/klamm"

// Step is a span, or nothing.
type Step struct{ span, request trace.Span }

// Begin starts a step within the request's span.
func Begin(ctx context.Context, name string) (s Step) {
	if request := trace.SpanFromContext(ctx); request.IsRecording() {
		s.request = request
		_, s.span = request.TracerProvider().Tracer(Scope).Start(ctx, name)
	}
	return s
}

// End ends it.
func (s Step) End() {
	if s.span != nil {
		s.span.End()
	}
}

// Link links the request to the traces that a batch's records name. The batch must have been admitted, which bounds
// what it inflates to.
func (s Step) Link(b batch.Batch) {
	const maxLinks = 128
	if s.request == nil {
		return
	}
	links := 0
	_ = b.Walk(func(r batch.Record) bool {
		for h := range r.Headers {
			if string(h.Key) != "traceparent" {
				continue
			}
			carrier := propagation.MapCarrier{"traceparent": fmt.Sprintf("%.200s", h.Value)}
			if sender := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier)); sender.IsValid() {
				s.request.AddLink(trace.Link{SpanContext: sender})
				links++
			}
			break
		}
		return links < maxLinks
	})
}
