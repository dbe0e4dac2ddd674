package controller

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

// place spreads replicas over the live brokers and their racks. The seed picks where to begin, so that small topics
// do not all start on one broker.
func place(image *metadata.Image, partitions int32, replicas int16, seed int) ([][]int32, error) {
	brokers := spread(image)
	if int(replicas) > len(brokers) {
		return nil, errcode.New(kerr.InvalidReplicationFactor,
			"the replication factor is %d, but only %d broker(s) are available", replicas, len(brokers))
	}
	assignment := make([][]int32, partitions)
	for partition := range assignment {
		assignment[partition] = pick(image, nil, turn(brokers, seed, partition), int(replicas))
	}
	return assignment, nil
}

// spread lists the live brokers, one from each rack in turn.
func spread(image *metadata.Image) []int32 {
	var ids []int32
	rank, inRack := map[int32]int{}, map[string]int{}
	for _, b := range image.LiveBrokers() {
		ids, rank[b.ID] = append(ids, b.ID), inRack[b.Rack]
		inRack[b.Rack]++
	}
	slices.SortStableFunc(ids, func(a, b int32) int {
		return cmp.Or(cmp.Compare(rank[a], rank[b]), cmp.Compare(image.Broker(a).Rack, image.Broker(b).Rack))
	})
	return ids
}

// turn orders the brokers for the nth partition. Each is first in turn, and has another second each time round, so
// that the partitions of a failed broker go to all the others.
func turn(brokers []int32, seed, n int) []int32 {
	if len(brokers) < 2 {
		return brokers
	}
	// The shift changes only between whole rounds, each of which gives every broker the same share.
	first, shift := (seed+n)%len(brokers), (seed/len(brokers)+n/len(brokers))%(len(brokers)-1)
	others := slices.Concat(brokers[first+1:], brokers[:first])
	return slices.Concat(brokers[first:first+1], others[shift:], others[:shift])
}

// pick adds to the chosen replicas until there are count, each time the first candidate from the rack that has fewest.
func pick(image *metadata.Image, chosen, candidates []int32, count int) []int32 {
	inRack := func(id int32) (n int) {
		for _, other := range chosen {
			if b := image.Broker(other); b != nil && b.Rack == image.Broker(id).Rack {
				n++
			}
		}
		return n
	}
	for candidates = without(candidates, chosen...); len(chosen) < count && len(candidates) > 0; {
		best := slices.MinFunc(candidates, func(a, b int32) int { return cmp.Compare(inRack(a), inRack(b)) })
		chosen, candidates = with(chosen, best), without(candidates, best)
	}
	return chosen
}

// Assignment names the brokers of one partition, the preferred leader first.
type Assignment struct {
	Partition int32
	Replicas  []int32
}

// checkAssignments checks replicas that a client chose, and returns them in order of partition.
func checkAssignments(image *metadata.Image, chosen []Assignment) ([][]int32, error) {
	byPartition := make(map[int32][]int32, len(chosen))
	for _, a := range chosen {
		if _, twice := byPartition[a.Partition]; twice {
			return nil, errcode.New(kerr.InvalidReplicaAssignment, "partition %d is assigned twice", a.Partition)
		}
		if err := checkReplicas(image, a.Replicas, len(chosen[0].Replicas)); err != nil {
			return nil, err
		}
		byPartition[a.Partition] = a.Replicas
	}
	var assignment [][]int32
	for position, partition := range slices.Sorted(maps.Keys(byPartition)) {
		if int32(position) != partition {
			return nil, errcode.New(kerr.InvalidReplicaAssignment, "partitions must be numbered from 0 without a gap")
		}
		assignment = append(assignment, byPartition[partition])
	}
	return assignment, nil
}

func checkBrokers(image *metadata.Image, replicas []int32) error {
	if len(replicas) == 0 {
		return errcode.New(kerr.InvalidReplicaAssignment, "a partition has no replicas")
	}
	for i, id := range replicas {
		if image.Broker(id) == nil {
			return errcode.New(kerr.InvalidReplicaAssignment, "broker %d is not registered", id)
		}
		if slices.Index(replicas, id) != i {
			return errcode.New(kerr.InvalidReplicaAssignment, "a partition names broker %d twice", id)
		}
	}
	return nil
}

// checkReplicas checks those of a new partition.
func checkReplicas(image *metadata.Image, replicas []int32, count int) error {
	if err := checkBrokers(image, replicas); err != nil {
		return err
	}
	if len(replicas) != count {
		return errcode.New(kerr.InvalidReplicaAssignment, "a partition has %d replicas, and another has %d", len(replicas), count)
	}
	if !slices.ContainsFunc(replicas, image.Live) {
		return errcode.New(kerr.InvalidReplicaAssignment, "none of the brokers %v is available", replicas)
	}
	return nil
}
