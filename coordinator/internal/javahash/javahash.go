// Package javahash hashes text as Java does, because Kafka's choice of a coordinator is defined by that hash.
package javahash

import (
	"math"
	"unicode/utf16"
)

// String is Java's String.hashCode, which runs over UTF-16 units.
func String(text string) int32 {
	var hash int32
	for _, r := range text {
		if utf16.RuneLen(r) == 2 {
			var high rune
			high, r = utf16.EncodeRune(r)
			hash = 31*hash + high
		}
		hash = 31*hash + r
	}
	return hash
}

// Partition returns the partition of an internal topic that holds a key. Changing it would strand stored state.
func Partition(key string, partitions int32) int32 {
	hash := String(key)
	if hash == math.MinInt32 { // has no absolute value
		return 0
	}
	return max(hash, -hash) % partitions
}
