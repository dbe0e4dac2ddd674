package metadata

import (
	"fmt"
	"testing"

	"github.com/klamm/klamm/internal/auth/acl"
	"github.com/klamm/klamm/internal/uuid"
)

// furnished has a document of every kind, and a topic of two pages.
func furnished() (Commit, error) {
	d := Empty().Edit()
	d.PutCluster(Cluster{Format: Format, ID: "c"})
	d.PutBroker(Broker{Incarnation: Incarnation{ID: 1, Epoch: 1}})
	d.PutNextProducerID(1000)
	d.PutCredential("u", "SCRAM-SHA-256", &Credential{Salt: []byte("s"), Iterations: 4096})
	d.ACLs.Put(d, "hash", &acl.ACL{})
	d.Quotas.Put(d, "user=u", &Quota{"producer_byte_rate": 1})
	for name, partitions := range map[string]int32{"a.b": 2, "long": pageSize + 1} {
		d.PutTopic(Topic{Name: name, ID: uuid.UUID{name[0]}, Configs: map[string]string{"k": "v"}})
		for index := range partitions {
			d.PutPartition(name, index, Partition{Replicas: []int32{1}, ISR: []int32{1}, Leader: 1})
		}
	}
	return d.Commit()
}

// FuzzDocuments holds that a document is either refused or leaves an image whose parts agree, and that the image
// before stays as it was.
func FuzzDocuments(f *testing.F) {
	commit, err := furnished()
	if err != nil {
		f.Fatal(err)
	}
	first, err := Empty().Apply(commit)
	if err != nil {
		f.Fatal(err)
	}
	for _, d := range commit.Documents {
		if len(d.Value) < 1000 {
			f.Add(d.Path, d.Value)
			f.Add(d.Path, []byte{})
		}
	}
	f.Add(controllerPath, []byte(`{"id":1}`))
	f.Add(configsPath+"1", []byte(`{"broker":1,"configs":{"k":"v"}}`))
	image, before := first.After, dump(first.After)
	f.Fuzz(func(t *testing.T, path string, value []byte) {
		if len(value) == 0 {
			value = nil
		}
		delta, err := image.Apply(Commit{Revision: 2, Documents: []Document{{Path: path, Value: value}}})
		if dump(image) != before {
			t.Error("the document changed the image before it")
		}
		if err == nil && disagreement(delta.After) != nil {
			t.Errorf("the document leaves %v", disagreement(delta.After))
		}
	})
}

func disagreement(im *Image) error {
	partitions := 0
	for t := range im.TopicsAndHidden() {
		if im.TopicOrHidden(t.Name) != t || !t.Hidden() && im.TopicByID(t.ID) != t {
			return fmt.Errorf("topic %q, which is not found by its name or its id", t.Name)
		}
		for index, p := range t.Partitions() {
			if partitions++; p == nil || len(p.Replicas) == 0 {
				return fmt.Errorf("partition %d of %q without replicas", index, t.Name)
			}
		}
	}
	if partitions != im.PartitionCount() {
		return fmt.Errorf("%d partitions, counted as %d", partitions, im.PartitionCount())
	}
	return nil
}
