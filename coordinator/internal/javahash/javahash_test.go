package javahash_test

import (
	"math"
	"testing"

	"github.com/klamm/klamm/coordinator/internal/javahash"
)

// The partitions are those in which Kafka 4.4 stored these groups.
func TestKeysLandInKafkasPartitions(t *testing.T) {
	for key, want := range map[string]int32{
		"grp":                              29,
		"grp-a-rather-long-consumer-group": 6,
		"grp36002-rec":                     43,
		"grp-ünï":                          13,
		"grp-组":                            16,
		"grp-😀x":                           31,
	} {
		if got := javahash.Partition(key, 50); got != want {
			t.Errorf("%q (hash %d) is in partition %d, want %d", key, javahash.String(key), got, want)
		}
	}
}

func TestHashWithoutAnAbsoluteValueLandsInPartitionZero(t *testing.T) {
	const key = "polygenelubricants"
	if hash, partition := javahash.String(key), javahash.Partition(key, 50); hash != math.MinInt32 || partition != 0 {
		t.Errorf("hash %d and partition %d, want %d and 0", hash, partition, math.MinInt32)
	}
}
