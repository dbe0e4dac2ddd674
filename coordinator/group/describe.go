package group

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/internal/errcode"
)

// Description is a group's state and members.
type Description = classic.Description

// Listing is a group in brief. Type names the protocol between its members and the coordinator.
type Listing struct {
	ID, Type, State, ProtocolType string
}

// Describe returns a group's state and members, or GROUP_ID_NOT_FOUND.
func (c *Coordinator) Describe(ctx context.Context, groupID string) (Description, error) {
	var description Description
	err := c.withShard(ctx, groupID, func(s *shard) error {
		g := s.groups[groupID]
		if g == nil {
			return errcode.New(kerr.GroupIDNotFound, "there is no group named %q", groupID)
		}
		description = g.members.Describe()
		return nil
	})
	return description, err
}

// List returns the groups of this broker, sorted by id. It fails while some of them are not loaded.
func (c *Coordinator) List(ctx context.Context) ([]Listing, error) {
	var listings []Listing
	for s := range c.shards.All() {
		err := s.serve(ctx, func(s *shard) error {
			for id, g := range s.groups {
				listings = append(listings, Listing{ID: id, Type: "classic", State: string(g.members.State()), ProtocolType: g.members.ProtocolType()})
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
