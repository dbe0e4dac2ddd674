package controller

import (
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/metadata"
)

// worldInRacks has a broker for each letter, which names its rack.
func worldInRacks(t *testing.T, racks string) *world {
	w := newWorld(t)
	for i, rack := range racks {
		w.join(metadata.Broker{Incarnation: metadata.Incarnation{ID: int32(i + 1)}, Rack: string(rack)})
	}
	return w
}

func TestReplicasOfAPartitionAreInAsManyRacksAsPossible(t *testing.T) {
	for _, layout := range []string{"abc", "aabbcc", "aaaabc", "aaabbb", "aabbccdd", "aaaa"} {
		w := worldInRacks(t, layout)
		w.must(w.creating("t", 24, 3))
		want := min(3, len(slices.Compact([]byte(layout))))
		for _, p := range w.Topic("t").Partitions() {
			racks, brokers := map[string]bool{}, map[int32]bool{}
			for _, id := range p.Replicas {
				racks[w.Broker(id).Rack], brokers[id] = true, true
			}
			if len(racks) != want || len(brokers) != 3 {
				t.Fatalf("in racks %s, a partition is on %v", layout, p.Replicas)
			}
		}
	}
}

func TestBrokersInRacksOfOneSizeGetTheSameShare(t *testing.T) {
	for _, layout := range []string{"aaaaa", "aabbcc", "aaabbb", "aaabbbccc", "aabbccdd"} {
		image := worldInRacks(t, layout).Image
		for _, factor := range []int16{1, 2, 3} {
			for seed := range 30 {
				rounds := 1 + seed%4
				assignment, err := place(image, int32(rounds*len(layout)), factor, seed)
				if err != nil {
					t.Fatal(err)
				}
				leads, holds := map[int32]int{}, map[int32]int{}
				for _, replicas := range assignment {
					leads[replicas[0]]++
					for _, id := range replicas {
						holds[id]++
					}
				}
				for id := range int32(len(layout)) {
					if leads[id+1] != rounds || holds[id+1] != rounds*int(factor) {
						t.Fatalf("racks %s, factor %d, seed %d: they lead %v and hold %v", layout, factor, seed, leads, holds)
					}
				}
			}
		}
	}
}

func TestPartitionsOfAFailedBrokerGoToAllTheOthers(t *testing.T) {
	w := newWorld(t, 1, 2, 3, 4)
	w.must(w.creating("t", 24, 2))
	w.fence(2)
	leads := map[int32]int{}
	for _, p := range w.Topic("t").Partitions() {
		leads[p.Leader]++
	}
	if !maps.Equal(leads, map[int32]int{1: 8, 3: 8, 4: 8}) {
		t.Errorf("they lead %v", leads)
	}
}

func TestFencedBrokerGetsNoNewReplicasUnlessItIsNamed(t *testing.T) {
	w := newWorld(t, 1, 2, 3)
	w.fence(2)
	w.expectRefusal(w.creating("wide", 1, 3), kerr.InvalidReplicationFactor)
	w.must(w.creating("narrow", 6, 2))
	for _, p := range w.Topic("narrow").Partitions() {
		if slices.Contains(p.Replicas, 2) {
			t.Fatalf("got %+v", *p)
		}
	}
	w.create(nil, 2, 3)
	w.expect("leader=3 isr=[3]")
}
