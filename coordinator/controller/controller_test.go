package controller

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
)

// world commits changes to an image, the way a broker does.
type world struct {
	t testing.TB
	*metadata.Image
	commits, bytes int
}

func newWorld(t testing.TB, brokers ...int32) *world {
	w := &world{t: t, Image: metadata.Empty()}
	for _, id := range brokers {
		w.restart(id)
	}
	return w
}

// step makes one commit, and returns what the change did.
func (w *world) step(change metadata.Change) error {
	w.t.Helper()
	d := w.Edit()
	outcome := d.Try(change)
	c, err := d.Commit()
	if err != nil {
		w.t.Fatal(err)
	}
	delta, err := w.Apply(c)
	if err != nil {
		w.t.Fatal(err)
	}
	w.Image, w.commits, w.bytes = delta.After, w.commits+1, w.bytes+c.Size()
	return outcome
}

func (w *world) finish(change metadata.Change) error {
	for {
		if err := w.step(change); !errors.Is(err, metadata.ErrUnfinished) {
			return err
		}
	}
}

func (w *world) must(changes ...metadata.Change) {
	w.t.Helper()
	for _, change := range changes {
		if err := w.finish(change); err != nil {
			w.t.Fatal(err)
		}
	}
}

func (w *world) restart(id int32) {
	var run metadata.Incarnation
	w.must(
		func(d *metadata.Draft) error {
			cleanEpoch := int64(-1)
			if last := d.Broker(id); last != nil {
				cleanEpoch = last.Epoch
			}
			run = Register(d, metadata.Broker{Incarnation: metadata.Incarnation{ID: id}}, cleanEpoch)
			return nil
		}, Settle,
		func(d *metadata.Draft) error { return Unfence(d, run) })
}

func (w *world) creating(name string, partitions int32, replicas int16) metadata.Change {
	t := NewTopic{Name: name, ID: uuid.New(), Partitions: partitions, ReplicationFactor: replicas, Creator: w.Brokers()[0].Incarnation}
	return func(d *metadata.Draft) error { return CreateTopic(d, t) }
}

func TestLargeTopicIsHiddenUntilItIsWhole(t *testing.T) {
	w := newWorld(t, 1)
	create, steps := w.creating("big", 10_000, 1), 1
	for ; errors.Is(w.step(create), metadata.ErrUnfinished); steps++ {
		if w.Topic("big") != nil {
			t.Fatalf("the topic shows after step %d", steps)
		}
		if err := w.step(w.creating("big", 1, 1)); !errors.Is(err, kerr.TopicAlreadyExists) {
			t.Fatalf("a rival got %v", err)
		}
	}
	if steps < 2 || w.Topic("big").PartitionCount() != 10_000 {
		t.Errorf("%d steps made %d partitions", steps, w.Topic("big").PartitionCount())
	}
}

func TestHalfMadeTopicGoesWhenItsCreatorRestarts(t *testing.T) {
	w := newWorld(t, 1)
	if err := w.step(w.creating("big", 10_000, 1)); !errors.Is(err, metadata.ErrUnfinished) {
		t.Fatal(err)
	}
	w.must(Settle)
	if w.TopicOrHidden("big") == nil {
		t.Fatal("it went while its creator was at work")
	}
	w.restart(1)
	if w.TopicOrHidden("big") != nil || w.PartitionCount() != 0 {
		t.Error("it is still there")
	}
}

func TestRestartGivesEveryPartitionANewLeaderEpoch(t *testing.T) {
	w := newWorld(t, 1)
	w.must(w.creating("big", 5000, 1))
	w.restart(1)
	for index, p := range w.Topic("big").Partitions() {
		if p.Leader != 1 || p.LeaderEpoch == 0 {
			t.Fatalf("partition %d is %+v", index, *p)
		}
	}
}

func TestNamesThatDifferInDotsAndUnderscoresCollide(t *testing.T) {
	w := newWorld(t, 1)
	w.must(w.creating("a.b", 1, 1))
	if err := w.finish(w.creating("a_b", 1, 1)); !errors.Is(err, kerr.InvalidTopicException) || w.Topic("a_b") != nil {
		t.Errorf("got %v", err)
	}
}

func TestClusterRefusesPartitionsBeyondItsLimit(t *testing.T) {
	w := newWorld(t, 1)
	if err := w.finish(w.creating("huge", maxPartitions+1, 1)); !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("got %v", err)
	}
}

func TestReplicasAndLeadersSpreadEvenly(t *testing.T) {
	w := newWorld(t, 1, 2, 3)
	w.must(w.creating("t", 6, 2))
	leads, holds := map[int32]int{}, map[int32]int{}
	for _, p := range w.Topic("t").Partitions() {
		if p.Replicas[0] == p.Replicas[1] {
			t.Fatalf("got %+v", *p)
		}
		leads[p.Leader]++
		holds[p.Replicas[0]]++
		holds[p.Replicas[1]]++
	}
	for id := int32(1); id <= 3; id++ {
		if leads[id] != 2 || holds[id] != 4 {
			t.Errorf("broker %d leads %d and holds %d", id, leads[id], holds[id])
		}
	}
}
