package offsets_test

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/klamm/klamm/coordinator/group/internal/offsets"
	"github.com/klamm/klamm/coordinator/group/internal/record"
)

func TestTableAndItsSizeDependOnlyOnTheLastRecordOfEachKey(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var table offsets.Table
	model := map[record.TopicPartition]record.Commit{}
	for step := range 2000 {
		r := record.Offset{TopicPartition: record.TopicPartition{Topic: strings.Repeat("t", 1+random.IntN(2)), Partition: random.Int32N(2)}}
		delete(model, r.TopicPartition)
		if random.IntN(2) == 0 {
			r.Commit = &record.Commit{Offset: random.Int64N(100), Metadata: strings.Repeat("m", random.IntN(9))}
			model[r.TopicPartition] = *r.Commit
		}
		table.Apply(r)

		var compacted offsets.Table
		for tp, commit := range model {
			compacted.Apply(record.Offset{TopicPartition: tp, Commit: &commit})
		}
		held := map[record.TopicPartition]record.Commit{}
		for topic := range table.Topics() {
			for partition, commit := range table.Partitions(topic) {
				held[record.TopicPartition{Topic: topic, Partition: partition}] = commit
			}
		}
		if !maps.Equal(held, model) || table.Bytes() != compacted.Bytes() || table.Empty() != (len(model) == 0) {
			t.Fatalf("step %d: holds %v in %d bytes, want %v in %d", step, held, table.Bytes(), model, compacted.Bytes())
		}
	}
}
