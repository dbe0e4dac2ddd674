package klamm

import (
	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/telemetry"
	"github.com/klamm/klamm/wire"
)

// observe puts what watches requests around the handlers, the innermost first. So the hints see only what the broker
// really did, and traces and the timeline see what the client saw. What is off adds nothing.
func (b *broker) observe(apis []wire.API, parts local.Broker) {
	c := b.cluster
	b.onClose(c.brokers.Add(parts))
	c.hints.Watch(apis, b.member.Image)
	if faults := c.extras.Faults; faults != nil {
		faults.Watch(apis, parts.ID, b.member.Image)
	}
	if traces := c.extras.Export.Traces; traces != nil {
		telemetry.Trace(apis, traces, parts.ID, b.member.Image)
	}
	if c.http.addr != "" {
		c.timeline.Watch(apis, parts.ID)
	}
}

// measure shows the broker's figures until it stops, and returns the hooks that count for its wire server.
func (b *broker) measure(apis []wire.API, sources telemetry.Broker) wire.Hooks {
	if b.cluster.http.server == nil {
		return wire.Hooks{}
	}
	var names []string
	for _, l := range b.listeners {
		names = append(names, l.Name)
	}
	sources.ID, sources.Wire = int32(b.id), telemetry.NewWireCounters(apis, names)
	b.onClose(b.cluster.http.server.Add(sources))
	return sources.Wire.Hooks()
}
