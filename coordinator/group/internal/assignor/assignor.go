// Package assignor decides which member of a group should own which partition. Equal input gives equal output.
package assignor

import (
	"cmp"
	"slices"

	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/uuid"
)

// Topic is a topic that exists.
type Topic struct {
	ID         uuid.UUID
	Partitions int32
}

// Subscription is a set of topics. Members with the same one should share it, which saves time.
type Subscription struct{ Topics []Topic }

// Member is what an assignor knows of a member.
type Member struct {
	ID           string
	InstanceID   *string
	Subscription *Subscription
	Previous     record.Target
}

// Func returns a target for each member. Every partition of a subscribed topic is in exactly one of them.
type Func func(members []Member) []record.Target

// Named returns the assignor that clients and settings know by a name, or nil.
func Named(name string) Func {
	return map[string]Func{"uniform": Uniform, "range": Range}[name]
}

// Range cuts each topic into one run of partitions for each subscriber, always in the same order. So topics with the
// same size and subscribers are co-partitioned: one member gets partition n of them all.
func Range(members []Member) []record.Target {
	order := make([]int, len(members))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return compareForRange(members[a], members[b]) })
	subscribers := map[Topic][]int{}
	for _, i := range order {
		for _, topic := range members[i].Subscription.Topics {
			if len(subscribers[topic]) < int(topic.Partitions) { // the rest would get nothing
				subscribers[topic] = append(subscribers[topic], i)
			}
		}
	}
	targets := make([]record.Target, len(members))
	for topic, takers := range subscribers {
		next := int32(0)
		for rank, i := range takers {
			left := int32(len(takers) - rank)
			for end := next + (topic.Partitions-next+left-1)/left; next < end; next++ {
				targets[i] = append(targets[i], record.Partition{Topic: topic.ID, Index: next})
			}
		}
	}
	for _, target := range targets {
		slices.SortFunc(target, record.Partition.Compare)
	}
	return targets
}

// compareForRange puts static members first, by instance id, so that a restart does not move their runs.
func compareForRange(a, b Member) int {
	switch {
	case a.InstanceID != nil && b.InstanceID != nil:
		return cmp.Compare(*a.InstanceID, *b.InstanceID)
	case a.InstanceID != nil:
		return -1
	case b.InstanceID != nil:
		return 1
	}
	return cmp.Compare(a.ID, b.ID)
}
