package controller

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
)

const (
	// MaxNewPartitions is the most partitions that one request may create, as in Kafka.
	MaxNewPartitions = 10_000
	// maxPartitions bounds the cluster, and with it the memory of every broker.
	maxPartitions = 200_000
)

// NewTopic is a topic to create.
type NewTopic struct {
	Name string
	// ID is random, and tells this topic from another's of the same name.
	ID      uuid.UUID
	Configs map[string]string
	// Assignments, if given, stand in for Partitions and ReplicationFactor.
	Assignments       []Assignment
	Partitions        int32
	ReplicationFactor int16
	Creator           metadata.Incarnation
}

// CheckTopicName applies Kafka's rules for names.
func CheckTopicName(name string) error {
	illegal := func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '.' && c != '_' && c != '-'
	}
	switch {
	case name == "" || name == "." || name == "..":
		return errcode.New(kerr.InvalidTopicException, "a topic cannot be named %q", name)
	case len(name) > metadata.MaxTopicNameLength:
		return errcode.New(kerr.InvalidTopicException, "a topic's name has at most %d characters", metadata.MaxTopicNameLength)
	case strings.ContainsFunc(name, illegal):
		return errcode.New(kerr.InvalidTopicException, "topic name %q may hold only ASCII letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

// PlanTopic checks that a topic can be created, and returns each partition's replicas.
func PlanTopic(image *metadata.Image, t NewTopic) ([][]int32, error) {
	if err := checkNameIsFree(image, t); err != nil {
		return nil, err
	}
	if err := config.ValidateTopic(t.Configs); err != nil {
		return nil, errcode.New(kerr.InvalidConfig, "%w", err)
	}
	count := t.Partitions
	switch {
	case len(t.Assignments) > 0:
		count = int32(len(t.Assignments))
	case t.ReplicationFactor < 1:
		return nil, errcode.New(kerr.InvalidReplicationFactor, "the replication factor must be at least 1, or -1 for the default")
	case t.Partitions < 1:
		return nil, errcode.New(kerr.InvalidPartitions, "the number of partitions must be at least 1, or -1 for the default")
	}
	if image.TopicOrHidden(t.Name) == nil && !hasRoom(image, count) {
		return nil, errClusterFull
	}
	if len(t.Assignments) > 0 {
		return checkAssignments(image, t.Assignments)
	}
	return place(image, t.Partitions, t.ReplicationFactor, int(t.ID[0]))
}

var errClusterFull = errcode.New(kerr.PolicyViolation, "a cluster holds at most %d partitions", maxPartitions)

func hasRoom(image *metadata.Image, partitions int32) bool {
	return int64(image.PartitionCount())+int64(partitions) <= maxPartitions
}

func checkNameIsFree(image *metadata.Image, t NewTopic) error {
	if err := CheckTopicName(t.Name); err != nil {
		return err
	}
	if t.Name == "__cluster_metadata" { // Kafka's tools take it for its controllers' log
		return errcode.New(kerr.InvalidRequest, "the topic name %q is reserved", t.Name)
	}
	switch other := image.TopicNamedLike(t.Name); {
	case other == nil || other.ID == t.ID:
		return nil
	case other.Name == t.Name:
		return errcode.New(kerr.TopicAlreadyExists, "Topic '%s' already exists.", t.Name) // scripts match Kafka's words
	default:
		return errcode.New(kerr.InvalidTopicException, "topic %q collides with %q: '.' and '_' count as the same", t.Name, other.Name)
	}
}

// CreateTopic creates a topic. One that needs several commits stays hidden until the last.
func CreateTopic(d *metadata.Draft, t NewTopic) error {
	assignment, err := PlanTopic(&d.Image, t)
	if err != nil {
		return err
	}
	if d.TopicOrHidden(t.Name) == nil {
		d.PutTopic(metadata.Topic{Name: t.Name, ID: t.ID, Created: d.Revision, Configs: t.Configs, Creator: &t.Creator})
	}
	if err := addPartitions(d, t.Name, 0, assignment); err != nil {
		return err
	}
	whole := *d.TopicOrHidden(t.Name)
	whole.Creator = nil
	d.PutTopic(whole)
	return nil
}

// AbandonTopic removes what a CreateTopic that failed halfway has left.
func AbandonTopic(d *metadata.Draft, t NewTopic) error {
	if left := d.TopicOrHidden(t.Name); left != nil && left.ID == t.ID && left.Hidden() {
		d.DeleteTopic(left)
	}
	return nil
}

// addPartitions adds those that the topic still lacks. The assignment begins at partition first.
func addPartitions(d *metadata.Draft, topic string, first int32, assignment [][]int32) error {
	t := d.TopicOrHidden(topic)
	r := rulesOf(&d.Image, t, sharedSettings(&d.Image))
	for index := t.PartitionCount(); int(index-first) < len(assignment); index++ {
		if d.Full() {
			return metadata.ErrUnfinished
		}
		d.PutPartition(topic, index, r.newPartition(assignment[index-first]))
	}
	return nil
}

// newPartition starts with its live replicas in sync, since all are empty.
func (r rules) newPartition(replicas []int32) metadata.Partition {
	isr := slices.DeleteFunc(slices.Clone(replicas), func(id int32) bool { return !r.image.Live(id) })
	return r.settled(metadata.Partition{Replicas: replicas, ISR: isr, Leader: isr[0]})
}

// DeleteTopic deletes the topic with that id. Brokers remove its logs when they see it gone.
func DeleteTopic(d *metadata.Draft, id uuid.UUID) error {
	t := d.TopicByID(id)
	if t == nil {
		return kerr.UnknownTopicID
	}
	d.DeleteTopic(t)
	return nil
}
