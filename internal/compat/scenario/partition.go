package scenario

import (
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/internal/compat/protocol"
)

// hashedPartitions is no power of two, so that every bit of a hash matters.
const hashedPartitions = 7

func partitioning() []Scenario {
	return []Scenario{
		{"partition/explicit", "Records go to the partitions that were asked for", "produce explicit_partition", partitionExplicitly},
		{"partition/keyed", "Two producers put a key in the same partition. The note names the hash", "produce", partitionByKey},
		{"partition/keyless", "Records without a key are all stored, in order within each partition", "produce", partitionWithoutKey},
	}
}

func partitionExplicitly(t *trial) {
	topic := t.topic(4)
	sent := spread(topic, "n", 4)
	t.produce(settings{}, sent)
	stored := plain(t.awaitStored(topic, len(sent)))
	for p := range int32(4) {
		t.sameRecords(fmt.Sprint("in partition ", p), describe(only(sent, in(p)), content), describe(only(stored, in(p)), content))
	}
}

func partitionByKey(t *trial) {
	topic := t.topic(hashedPartitions)
	sent := numbered(topic, "key", 100)
	t.produce(settings{}, sent)
	slices.Reverse(sent)
	t.produce(settings{}, sent)
	stored := plain(t.awaitStored(topic, 2*len(sent)))
	t.sameRecords("in the topic, sorted", sortedContents(slices.Concat(sent, sent)), sortedContents(stored))
	homes := map[string]int32{}
	for _, r := range stored {
		if home, seen := homes[string(r.Key)]; seen && home != r.Partition {
			t.fail(fmt.Sprintf("the key %q in one partition", r.Key), fmt.Sprintf("it is in %d and in %d", home, r.Partition))
		}
		homes[string(r.Key)] = r.Partition
	}
	t.equal("partitions that 100 keys reach", hashedPartitions, len(after(stored)))
	t.note("%s", hashOf(stored))
}

func hashOf(stored []protocol.Record) string {
	fnv1a := func(key []byte) uint32 {
		h := fnv.New32a()
		h.Write(key)
		return h.Sum32()
	}
	murmur2 := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for _, hash := range []struct {
		name string
		of   func(key []byte) int
	}{
		{"murmur2, as in Java", func(key []byte) int { return murmur2.Partition(&kgo.Record{Key: key}, hashedPartitions) }},
		{"CRC-32, as in librdkafka", func(key []byte) int { return int(crc32.ChecksumIEEE(key) % hashedPartitions) }},
		{"FNV-1a, as in sarama", func(key []byte) int { p := int(int32(fnv1a(key)) % hashedPartitions); return max(p, -p) }},
		{"FNV-1a without its top bit", func(key []byte) int { return int(fnv1a(key) & 0x7fffffff % hashedPartitions) }},
	} {
		if !slices.ContainsFunc(stored, func(r protocol.Record) bool { return hash.of(r.Key) != int(r.Partition) }) {
			return hash.name
		}
	}
	return "a hash other than murmur2, CRC-32 and FNV-1a"
}

func partitionWithoutKey(t *trial) {
	topic := t.topic(3)
	sent := numbered(topic, "n", 300)
	order := map[string]int{}
	for i := range sent {
		sent[i].Key, order[string(sent[i].Value)] = nil, i
	}
	c := t.open(protocol.Producer, settings{})
	for part := range slices.Chunk(sent, 100) {
		c.produce(part)
	}
	stored := plain(t.awaitStored(topic, len(sent)))
	t.sameRecords("in the topic, sorted", sortedContents(sent), sortedContents(stored))
	for i, r := range stored[1:] {
		if before := stored[i]; before.Partition == r.Partition && order[string(before.Value)] > order[string(r.Value)] {
			t.fail("each partition in the order of sending", placed(before)+" before "+placed(r))
		}
	}
}

func sortedContents(records []protocol.Record) []string {
	return slices.Sorted(slices.Values(describe(records, content)))
}
