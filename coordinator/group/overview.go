package group

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm/klamm/coordinator/group/internal/consumer"
	"github.com/klamm/klamm/internal/overview"
)

// A group remembers why its last rebalances began, and each takes about this much memory.
const keptRebalances, rebalanceBytes = 20, 256

// Overview describes a group of either protocol.
func (c *Coordinator) Overview(ctx context.Context, groupID string) (o overview.Group, err error) {
	err = c.withGroup(ctx, groupID, func(s *shard, g *group) error {
		l := g.listing()
		o = overview.Group{
			Name: l.ID, Type: l.Type, State: l.State, Consumes: l.ProtocolType == consumer.ProtocolType,
			Members: []overview.Member{}, Rebalances: append([]overview.Rebalance{}, g.rebalances...),
		}
		if g.consumers != nil {
			s.overviewConsumers(g, &o)
			return nil
		}
		d := g.members.Describe()
		o.Assignor = d.Protocol
		for _, m := range d.Members {
			member := overview.Member{ID: m.MemberID, Client: m.ClientID, Host: m.ClientHost, Heard: g.members.Heard(m.MemberID), Assignment: map[string][]int32{}}
			if o.Members = append(o.Members, member); o.Consumes {
				readAssignment(m.Assignment, member.Assignment)
			}
		}
		return nil
	})
	if err != nil {
		return o, err
	}
	offsets, err := c.AllOffsets(ctx, groupID, Fetch{})
	for _, committed := range offsets {
		o.Offsets = append(o.Offsets, overview.Offset{Topic: committed.Topic, Partition: committed.Partition, Offset: committed.Offset})
	}
	return o, err
}

func (s *shard) overviewConsumers(g *group, o *overview.Group) {
	d := g.consumers.Describe()
	o.Assignor, o.Beat = d.Assignor, s.env(g.id).HeartbeatInterval
	for _, m := range d.Members {
		member := overview.Member{ID: m.ID, Client: m.ClientID, Host: m.ClientHost, Heard: g.consumers.Heard(m.ID), Assignment: map[string][]int32{}}
		for id, indexes := range ByTopic(m.Assigned) {
			if t := s.image.TopicByID(id); t != nil {
				member.Assignment[t.Name] = indexes
			}
		}
		o.Members = append(o.Members, member)
	}
}

// readAssignment reads what every version of a consumer's assignment begins with, as far as it makes sense.
func readAssignment(assignment []byte, into map[string][]int32) {
	r := kbin.Reader{Src: assignment}
	r.Int16()
	for topics := r.ArrayLen(); topics > 0 && r.Ok(); topics-- {
		topic := r.String()
		for partitions := r.ArrayLen(); partitions > 0 && r.Ok(); partitions-- {
			into[topic] = append(into[topic], r.Int32())
		}
	}
}

// ForceRebalance starts a rebalance, if the group has members.
func (c *Coordinator) ForceRebalance(ctx context.Context, groupID string) error {
	const reason = "it was forced"
	return c.withGroup(ctx, groupID, func(s *shard, g *group) error {
		if g.consumers == nil {
			s.carryOut(g, g.members.Stir(time.Now(), reason))
			return nil
		}
		_, err := s.advance(g, func(members *consumer.Group, _ consumer.Env) error {
			members.Stir(reason)
			return nil
		})
		return err
	})
}
