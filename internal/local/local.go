// Package local is the brokers that run in this process, for what looks at all of them: the console and the hints.
package local

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/internal/cluster"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/overview"
	"github.com/klamm/klamm/replica"
)

// Broker is the parts of one that serves.
type Broker struct {
	ID       int32
	Member   *cluster.Member
	Replicas *replica.Manager
	Groups   *group.Coordinator
}

// Registry knows which brokers serve. The zero value is ready for use.
type Registry struct {
	mu      sync.RWMutex
	brokers Brokers
}

// Add enters a broker. Once remove has returned, nothing of it is in use.
func (r *Registry) Add(b Broker) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.brokers = append(r.brokers, b)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.brokers = slices.DeleteFunc(r.brokers, func(other Broker) bool { return other == b })
	}
}

// With keeps the brokers from stopping while do runs, so do must not wait for long.
func (r *Registry) With(do func(Brokers)) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	do(r.brokers)
}

// Brokers may be none.
type Brokers []Broker

// Has reports whether that broker is among them.
func (bs Brokers) Has(id int32) bool {
	return slices.ContainsFunc(bs, func(b Broker) bool { return b.ID == id })
}

// Image returns the newest metadata that any of them has.
func (bs Brokers) Image() *metadata.Image {
	newest := metadata.Empty()
	for _, b := range bs {
		if image := b.Member.Image(); image.Revision > newest.Revision {
			newest = image
		}
	}
	return newest
}

// Replica returns a partition's leader if that is here, or else the replica here that is furthest, or nil.
func (bs Brokers) Replica(topic string, index int32) (best *replica.Partition, stats replica.Stats) {
	for _, b := range bs {
		if p, err := b.Replicas.Replica(topic, index); err == nil {
			if s := p.Stats(); !s.Offline && (best == nil || s.Leader || !stats.Leader && s.HighWatermark > stats.HighWatermark) {
				best, stats = p, s
			}
		}
	}
	return best, stats
}

// AtCoordinator calls do on each broker until one is the coordinator that it needs.
func (bs Brokers) AtCoordinator(name string, do func(*group.Coordinator) error) error {
	for _, b := range bs {
		if err := do(b.Groups); !errors.Is(err, kerr.NotCoordinator) && !errors.Is(err, kerr.CoordinatorNotAvailable) {
			return err
		}
	}
	return errcode.New(kerr.GroupIDNotFound, "no broker of this process coordinates a group named %q", name)
}

// Group describes a group that one of them coordinates.
func (bs Brokers) Group(ctx context.Context, name string) (g overview.Group, err error) {
	err = bs.AtCoordinator(name, func(c *group.Coordinator) (err error) {
		g, err = c.Overview(ctx, name)
		return err
	})
	return g, err
}

// GroupNames returns those that they coordinate and have loaded, sorted.
func (bs Brokers) GroupNames(ctx context.Context) (names []string) {
	for _, b := range bs {
		listings, _ := b.Groups.List(ctx)
		for _, l := range listings {
			names = append(names, l.ID)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
