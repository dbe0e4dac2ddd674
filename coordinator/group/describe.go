package group

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/coordinator/group/internal/consumer"
	"github.com/klamm/klamm/internal/errcode"
)

// Description is a group's state and members.
type Description = classic.Description

// ConsumerDescription is that of a group that speaks the consumer protocol.
type ConsumerDescription = consumer.Description

// Listing is a group in brief. Type names the protocol between its members and the coordinator.
type Listing struct {
	ID, Type, State, ProtocolType string
}

// Describe returns a classic group's state and members, or GROUP_ID_NOT_FOUND.
func (c *Coordinator) Describe(ctx context.Context, groupID string) (Description, error) {
	var description Description
	err := c.withGroup(ctx, groupID, func(_ *shard, g *group) error {
		if g.consumers != nil {
			return errcode.New(kerr.GroupIDNotFound, "group %q speaks the consumer protocol, which ConsumerGroupDescribe is for", groupID)
		}
		description = g.members.Describe()
		return nil
	})
	return description, err
}

// DescribeConsumers is Describe for a group that speaks the consumer protocol.
func (c *Coordinator) DescribeConsumers(ctx context.Context, groupID string) (ConsumerDescription, error) {
	if groupID == "" {
		return ConsumerDescription{}, kerr.InvalidGroupID
	}
	var description ConsumerDescription
	err := c.withShard(ctx, groupID, func(s *shard) error {
		g := s.groups[groupID]
		if g == nil || g.consumers == nil {
			return noConsumerGroup(groupID, g)
		}
		description = g.consumers.Describe()
		return nil
	})
	return description, err
}

func (g *group) listing() Listing {
	if g.consumers != nil {
		return Listing{ID: g.id, Type: "consumer", State: g.consumers.State(), ProtocolType: consumer.ProtocolType}
	}
	return Listing{ID: g.id, Type: "classic", State: string(g.members.State()), ProtocolType: g.members.ProtocolType()}
}

// List returns the groups of this broker, sorted by id. It fails while some of them are not loaded.
func (c *Coordinator) List(ctx context.Context) ([]Listing, error) {
	listings := make([]Listing, 0, c.budget.groups.Load())
	for s := range c.shards.All() {
		err := s.serve(ctx, func(s *shard) error {
			for _, g := range s.groups {
				listings = append(listings, g.listing())
			}
			return nil
		})
		if err != nil && !errors.Is(err, kerr.NotCoordinator) {
			return nil, err
		}
	}
	slices.SortFunc(listings, func(a, b Listing) int { return cmp.Compare(a.ID, b.ID) })
	return listings, nil
}
