package remote

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Group is a group in a list. Its type is classic or consumer.
type Group struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	State       string `json:"state"`
	Coordinator int32  `json:"coordinator"`
}

// GroupDetail is a group with its members and how far they have come.
type GroupDetail struct {
	Group
	Assignor   string     `json:"assignor"`
	Members    []Member   `json:"members"`
	Partitions []Progress `json:"partitions"`
	Lag        int64      `json:"lag"`
}

// Member is a consumer.
type Member struct {
	ID       string `json:"id"`
	ClientID string `json:"client_id"`
	Host     string `json:"host"`
	// Assigned has the partitions of each topic.
	Assigned map[string][]int32 `json:"assigned"`
}

// Progress is a partition that a group has or had. What is not known is -1. With no commit, the lag is the whole log.
type Progress struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed int64  `json:"committed_offset"`
	End       int64  `json:"end_offset"`
	Lag       int64  `json:"lag"`
	Member    string `json:"member"`
}

// Groups lists them all, by name.
func (c *Client) Groups(ctx context.Context) ([]Group, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	listed, err := c.admin.ListGroups(ctx)
	groups := []Group{}
	for _, g := range listed.Sorted() {
		groups = append(groups, Group{g.Group, cmp.Or(g.GroupType, "classic"), g.State, g.Coordinator})
	}
	return groups, err
}

// members leaves the state of a group that does not exist Dead.
func (c *Client) members(ctx context.Context, name string) (GroupDetail, error) {
	detail := GroupDetail{Members: []Member{}, Partitions: []Progress{}}
	// Each call knows only the groups of its own protocol, and older brokers lack the first.
	if described, err := c.admin.DescribeConsumerGroups(ctx, name); err == nil && described[name].Err == nil && described[name].State != "" {
		g := described[name]
		detail.Group, detail.Assignor = Group{name, "consumer", g.State, g.Coordinator.NodeID}, g.AssignorName
		for _, m := range g.Members {
			member := Member{m.MemberID, m.ClientID, m.ClientHost, map[string][]int32{}}
			for _, t := range m.Assignment.Sorted() {
				member.Assigned[t.Topic] = t.Partitions
			}
			detail.Members = append(detail.Members, member)
		}
		return detail, nil
	}
	described, err := c.admin.DescribeGroups(ctx, name)
	g := described[name]
	if g.Err == kerr.GroupIDNotFound { //nolint:errorlint // the library's own value
		g.State, g.Err = "Dead", nil
	}
	detail.Group, detail.Assignor = Group{name, "classic", g.State, g.Coordinator.NodeID}, g.Protocol
	for _, m := range g.Members {
		member := Member{m.MemberID, m.ClientID, m.ClientHost, map[string][]int32{}}
		if assigned, ok := m.Assigned.AsConsumer(); ok {
			for _, t := range assigned.Topics {
				member.Assigned[t.Topic] = slices.Sorted(slices.Values(t.Partitions))
			}
		}
		detail.Members = append(detail.Members, member)
	}
	return detail, explain("group", name, cmp.Or(err, g.Err), g.ErrMessage)
}

// DescribeGroup describes one, with its lag.
func (c *Client) DescribeGroup(ctx context.Context, name string) (GroupDetail, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	detail, err := c.members(ctx, name)
	if err != nil {
		return detail, err
	} else if detail.State == "Dead" {
		return detail, explain("group", name, kerr.GroupIDNotFound)
	}
	committed, err := c.admin.FetchOffsets(ctx, name)
	if err = cmp.Or(err, committed.Error()); err != nil {
		return detail, explain("group", name, err)
	}

	all, owners := committed.Partitions(), map[string]map[int32]string{}
	if all == nil {
		all = kadm.TopicsSet{}
	}
	for _, m := range detail.Members {
		for topic, partitions := range m.Assigned {
			if all.Add(topic, partitions...); owners[topic] == nil {
				owners[topic] = map[int32]string{}
			}
			for _, p := range partitions {
				owners[topic][p] = m.ID
			}
		}
	}
	if len(all) == 0 {
		return detail, nil
	}
	// A partition that is offline or deleted has no known lag, and the others still do.
	starts, _ := c.admin.ListStartOffsets(ctx, all.Topics()...)
	ends, _ := c.admin.ListEndOffsets(ctx, all.Topics()...)
	for _, t := range all.Sorted() {
		for _, partition := range t.Partitions {
			p := Progress{t.Topic, partition, -1, offsetOf(ends, t.Topic, partition), -1, owners[t.Topic][partition]}
			if o, found := committed.Lookup(t.Topic, partition); found {
				p.Committed = o.At
			}
			if p.End >= 0 {
				p.Lag = max(p.End-max(p.Committed, offsetOf(starts, t.Topic, partition)), 0)
				detail.Lag += p.Lag
			}
			detail.Partitions = append(detail.Partitions, p)
		}
	}
	return detail, nil
}

// Reset is a committed offset that moves.
type Reset struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// ResetGroup moves a group that has no member. With no topics, it takes those in which the group has committed.
func (c *Client) ResetGroup(ctx context.Context, name string, topics []string, to Position, dryRun bool) ([]Reset, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	detail, err := c.members(ctx, name)
	if err != nil {
		return nil, err
	} else if len(detail.Members) > 0 {
		return nil, explain("group", name, kerr.NonEmptyGroup, fmt.Sprintf("it has %d member(s)", len(detail.Members)))
	}
	committed, err := c.admin.FetchOffsets(ctx, name)
	if err != nil && detail.State != "Dead" {
		return nil, explain("group", name, err)
	}
	if len(topics) == 0 {
		if topics = slices.Sorted(maps.Keys(committed)); len(topics) == 0 {
			return nil, fmt.Errorf("group %q has committed nothing, so name a topic with --topic", name)
		}
	}

	var resets []Reset
	var offsets kadm.Offsets
	for _, topic := range topics {
		resolved, err := c.resolve(ctx, to, topic, nil)
		if err != nil {
			return nil, err
		}
		for _, partition := range slices.Sorted(maps.Keys(resolved)) {
			r := Reset{topic, partition, -1, resolved[partition]}
			if o, found := committed.Lookup(topic, partition); found {
				r.From = o.At
			}
			resets = append(resets, r)
			offsets.AddOffset(topic, partition, r.To, -1)
		}
	}
	if dryRun {
		return resets, nil
	}
	results, err := c.admin.CommitOffsets(ctx, name, offsets)
	return resets, explain("group", name, cmp.Or(err, results.Error()))
}

// DeleteGroup deletes one, with its offsets.
func (c *Client) DeleteGroup(ctx context.Context, name string) error {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	result, err := c.admin.DeleteGroup(ctx, name)
	return explain("group", name, cmp.Or(err, result.Err))
}
