// Package extras carries what only Klamm's own programs may ask of klamm.Start. It travels in the context, so that
// package klamm exports none of it.
package extras

import (
	"context"

	"github.com/klamm/klamm/internal/faults"
	"github.com/klamm/klamm/internal/telemetry"
)

// Extras are all off in the zero value.
type Extras struct {
	// Faults makes it a cluster for development: it can be broken on request, and its timeline always records.
	Faults *faults.Set
	Export telemetry.Export
}

type key struct{}

// With returns a context for klamm.Start.
func With(ctx context.Context, e Extras) context.Context { return context.WithValue(ctx, key{}, e) }

// Of returns what With was given.
func Of(ctx context.Context) Extras {
	e, _ := ctx.Value(key{}).(Extras)
	return e
}
