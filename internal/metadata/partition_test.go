package metadata

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func anyPartition(t *rapid.T) *Partition {
	epoch := rapid.SampledFrom([]int32{-1, 0, math.MaxInt32})
	offset := rapid.SampledFrom([]int64{-1, 0, math.MaxInt64})
	highest := rapid.SampledFrom([]int32{9, 10, 1000, math.MaxInt32}).Draw(t, "highest id")
	replicas := rapid.SliceOfNDistinct(rapid.Int32Range(highest-9, highest), 1, 8, rapid.ID).Draw(t, "replicas")
	some := func() []int32 {
		return slices.Clone(replicas[:rapid.SampledFrom([]int{0, 0, 1, len(replicas)}).Draw(t, "members")])
	}
	p := &Partition{
		Replicas: replicas, Leader: rapid.SampledFrom(append(some(), NoBroker)).Draw(t, "leader"),
		LeaderEpoch: math.MaxInt32, Epoch: math.MaxInt32, MinISR: len(replicas),
		ISR: append([]int32(nil), some()...), Eligible: some(), LastKnown: some(), Damaged: some(), Adding: some(), Removing: some(),
		Unclean: rapid.SampledFrom([]Unclean{"", UncleanEnabled, UncleanRequested}).Draw(t, "unclean"),
		Deleted: Position{epoch.Draw(t, "epoch"), offset.Draw(t, "offset")},
		Ends:    map[int32]LogEnd{}, Compacted: map[int32]int64{},
	}
	for _, id := range some() {
		p.Ends[id] = LogEnd{Position{math.MaxInt32, math.MaxInt64}, true}
	}
	for _, id := range some() {
		p.Compacted[id] = math.MaxInt64
	}
	return p
}

func TestPartitionIsNeverLargerThanItsEstimate(t *testing.T) {
	for seed := range 400 {
		p := rapid.Custom(anyPartition).Example(seed)
		encoded, err := json.Marshal(p)
		if err != nil {
			t.Fatal(err)
		}
		if size := len(encoded) + len(","); size > p.maxEncodedSize() {
			t.Fatalf("%s takes %d bytes, above its estimate of %d", encoded, size, p.maxEncodedSize())
		}
	}
}
