package batch

import "math"

// maxStretchRecordBytes is the largest record whose length fits a tiny varint.
const maxStretchRecordBytes = 2 + 1<<13

// stretch sums up small, well-formed records that follow each other, numbered in order. Judging them together takes
// less than half the time of judging each.
type stretch struct {
	records            int32
	bytes              int
	minDelta, maxDelta int // of their timestamps
	nullKey            bool
}

// stretchAt reads from the front of chunk the records with offset deltas from first up to end. It stops before one
// that is not of its kind, which the cursor then reads or refuses.
//
// Varints stay in zigzag form here: twice the value, or odd if it is negative.
func stretchAt(chunk []byte, first, end int32) stretch {
	minDelta, maxDelta, keySizes, done, index := math.MaxInt, math.MinInt, 0, 0, int(first)
	for ; index < int(end); index++ {
		length, start := tinyVarint(chunk, done)
		timestampDelta, at := tinyVarint(chunk, start+1) // after the attributes
		offsetDelta, at := tinyVarint(chunk, at)
		keySize, at := tinyVarint(chunk, at)
		valueSize, at := tinyVarint(chunk, after(at, keySize))
		headers, at := tinyVarint(chunk, after(at, valueSize))
		if headers != 0 {
			at = afterHeaders(chunk, at, headers)
		}
		if offsetDelta != 2*index || length != 2*(at-start) || at > len(chunk) {
			break
		}
		timestampDelta = timestampDelta>>1 ^ -(timestampDelta & 1)
		minDelta, maxDelta = min(minDelta, timestampDelta), max(maxDelta, timestampDelta)
		keySizes |= keySize
		done = start + length>>1 // known sooner than at, so the processor starts on the next record meanwhile
	}
	return stretch{int32(index) - first, done, minDelta, maxDelta, keySizes&1 != 0}
}

// nowhere lies beyond every chunk, so that each read after a failed one fails too.
const nowhere = math.MaxInt32

// tinyVarint reads a varint of one or two bytes, and returns the position after it.
func tinyVarint(b []byte, at int) (zigzag, next int) {
	if uint(at) < uint(len(b)) {
		if zigzag = int(b[at]); zigzag < 0x80 {
			return zigzag, at + 1
		}
		if at++; at < len(b) && b[at] < 0x80 {
			return zigzag - 0x80 + int(b[at])<<7, at + 1
		}
	}
	return 0, nowhere
}

// after passes over a byte string, which takes no room if it is null.
func after(at, size int) int {
	if size&1 != 0 {
		return at
	}
	return at + size>>1
}

func afterHeaders(chunk []byte, at, count int) int {
	for ; count > 0 && at < len(chunk); count -= 2 {
		keySize, keyAt := tinyVarint(chunk, at)
		if keySize&1 != 0 {
			return nowhere
		}
		valueSize, valueAt := tinyVarint(chunk, after(keyAt, keySize))
		at = after(valueAt, valueSize)
	}
	if count != 0 {
		return nowhere
	}
	return at
}
