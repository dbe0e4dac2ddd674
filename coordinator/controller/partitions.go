package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

// Growth is partitions to add to a topic.
type Growth struct {
	topic    *metadata.Topic
	replicas [][]int32
}

// PlanGrowth checks that a topic can grow to count partitions. Chosen gives the new ones' replicas, or is nil.
func PlanGrowth(image *metadata.Image, name string, count int32, chosen [][]int32) (Growth, error) {
	t := image.Topic(name)
	if t == nil {
		return Growth{}, errcode.New(kerr.UnknownTopicOrPartition, "there is no topic %q", name)
	}
	more, factor := count-t.PartitionCount(), len(t.Partition(0).Replicas)-len(t.Partition(0).Removing)
	switch {
	case count <= t.PartitionCount():
		return Growth{}, errcode.New(kerr.InvalidPartitions, "the topic already has %d partitions, so %d is no increase", t.PartitionCount(), count)
	case metadata.Internal(name):
		return Growth{}, errcode.New(kerr.InvalidRequest, "%s cannot grow: its keys would move to other coordinators", name)
	case chosen != nil && len(chosen) != int(more):
		return Growth{}, errcode.New(kerr.InvalidReplicaAssignment, "%d partitions are to be added, and %d are assigned", more, len(chosen))
	case more > MaxNewPartitions:
		return Growth{}, errcode.New(kerr.PolicyViolation, "a topic grows by at most %d partitions at once, not %d", MaxNewPartitions, more)
	case chosen == nil:
		placed, err := place(image, more, int16(factor), int(t.ID[0])+int(t.PartitionCount()))
		return Growth{t, placed}, err
	}
	for _, replicas := range chosen {
		if err := checkReplicas(image, replicas, factor); err != nil {
			return Growth{}, err
		}
	}
	return Growth{t, chosen}, nil
}

// Grow adds the planned partitions. Clients see them as they come.
func Grow(d *metadata.Draft, g Growth) error {
	t := d.TopicByID(g.topic.ID)
	if t == nil {
		return errcode.New(kerr.UnknownTopicOrPartition, "topic %q was deleted", g.topic.Name)
	}
	if !hasRoom(&d.Image, g.topic.PartitionCount()+int32(len(g.replicas))-t.PartitionCount()) {
		return errClusterFull
	}
	for _, replicas := range g.replicas {
		if err := checkReplicas(&d.Image, replicas, len(replicas)); err != nil {
			return err // a broker has gone since the plan
		}
	}
	return addPartitions(d, t.Name, g.topic.PartitionCount(), g.replicas)
}
