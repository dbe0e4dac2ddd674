package controller

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

// place spreads replicas over the live brokers. The seed picks where to begin, so that small topics do not all
// start on one broker.
func place(image *metadata.Image, partitions int32, replicas int16, seed int) ([][]int32, error) {
	brokers := image.LiveBrokers()
	if int(replicas) > len(brokers) {
		return nil, errcode.New(kerr.InvalidReplicationFactor,
			"the replication factor is %d, but only %d broker(s) are available", replicas, len(brokers))
	}
	assignment := make([][]int32, partitions)
	for partition := range assignment {
		for replica := range int(replicas) {
			assignment[partition] = append(assignment[partition], brokers[(seed+partition+replica)%len(brokers)].ID)
		}
	}
	return assignment, nil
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

func checkReplicas(image *metadata.Image, replicas []int32, count int) error {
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
	if len(replicas) != count {
		return errcode.New(kerr.InvalidReplicaAssignment, "a partition has %d replicas, and another has %d", len(replicas), count)
	}
	if !slices.ContainsFunc(replicas, image.Live) {
		return errcode.New(kerr.InvalidReplicaAssignment, "none of the brokers %v is available", replicas)
	}
	return nil
}
