// Package spans lets any layer add a step to the trace of a request. For one that is not traced, it costs a look at
// the context.
package spans

import (
	"context"

	"go.opentelemetry.io/otel/trace"
)

// Scope is the name under which Klamm's spans and metrics are reported.
const Scope = "github.com/klamm/klamm"

// Step is a span, or nothing.
type Step struct{ span trace.Span }

// Begin starts a step within the request's span.
func Begin(ctx context.Context, name string) (s Step) {
	if request := trace.SpanFromContext(ctx); request.IsRecording() {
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
