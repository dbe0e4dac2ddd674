package metadata

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/klamm/klamm/internal/uuid"
)

func dump(im *Image) string {
	lines := []string{fmt.Sprint(im.Revision, im.NextProducerID, im.PartitionCount())}
	for _, b := range im.Brokers() {
		lines = append(lines, fmt.Sprint(*b))
	}
	for t := range im.Topics() {
		line := fmt.Sprint(t.Name, t.ID, t.Configs, im.TopicByID(t.ID) == t)
		for _, p := range t.Partitions() {
			line += fmt.Sprint(*p)
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func randomEdit(t *rapid.T, d *Draft) {
	name := rapid.SampledFrom([]string{"a", "a-b", "a.b", "a_b"}).Draw(t, "topic")
	topic := d.Topic(name)
	switch kind := rapid.IntRange(0, 5).Draw(t, "edit"); {
	case kind == 0:
		d.PutBroker(Broker{Incarnation: Incarnation{ID: rapid.Int32Range(0, 2).Draw(t, "broker"), Epoch: d.Revision}})
		d.PutNextProducerID(d.NextProducerID + 1000)
	case d.TopicNamedLike(name) == nil:
		d.PutTopic(Topic{Name: name, ID: uuid.New(), Configs: map[string]string{"k": name}})
	case topic == nil:
	case kind == 1:
		d.DeleteTopic(topic)
	case kind == 2 && topic.PartitionCount() > 0:
		index := rapid.Int32Range(0, topic.PartitionCount()-1).Draw(t, "partition")
		d.PutPartition(name, index, Partition{Replicas: []int32{1}, LeaderEpoch: int32(d.Revision)})
	default:
		for i := range rapid.SampledFrom([]int32{1, 255, 300}).Draw(t, "more") {
			d.PutPartition(name, topic.PartitionCount()+i, Partition{Replicas: []int32{i}})
		}
	}
}

func TestCommitsRebuildTheDraftAndLeaveOlderImagesAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		image, stored := Empty(), map[string][]byte{}
		for range rapid.IntRange(1, 5).Draw(t, "commits") {
			before, d := dump(image), image.Edit()
			for range rapid.IntRange(1, 5).Draw(t, "edits") {
				randomEdit(t, d)
			}
			c, err := d.Commit()
			if err != nil {
				t.Fatal(err)
			}
			delta, err := image.Apply(c)
			if err != nil || dump(delta.After) != dump(&d.Image) || dump(image) != before {
				t.Fatalf("applying the commit gave another image than the draft, or changed the old one (%v)", err)
			}
			for topic := range delta.After.Topics() {
				if topic != image.Topic(topic.Name) && !slices.Contains(delta.Topics, topic.Name) {
					t.Fatalf("the delta leaves out %s", topic.Name)
				}
			}
			image = delta.After
			for _, document := range c.Documents {
				stored[document.Path] = document.Value
			}
		}

		whole := Commit{Revision: image.Revision, Whole: true}
		for _, path := range slices.Sorted(maps.Keys(stored)) {
			if stored[path] != nil {
				whole.Documents = append(whole.Documents, Document{path, stored[path]})
			}
		}
		if loaded, err := Empty().Apply(whole); err != nil || dump(loaded.After) != dump(image) {
			t.Fatalf("a full load gave another image (%v)", err)
		}
	})
}

func TestFailedChangeLeavesNoEdits(t *testing.T) {
	d := Empty().Edit()
	refusal := errors.New("no")
	err := d.Try(func(d *Draft) error {
		d.PutTopic(Topic{Name: "a", ID: uuid.New()})
		return refusal
	})
	if c, _ := d.Commit(); !errors.Is(err, refusal) || d.Topic("a") != nil || len(c.Documents) > 0 {
		t.Errorf("got %v and %v", err, c)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	_, err := Empty().Apply(Commit{Revision: 1, Whole: true, Documents: []Document{
		{"acls", []byte(`{}`)}, {"cluster", []byte(`{"format":2}`)},
	}})
	if err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}
