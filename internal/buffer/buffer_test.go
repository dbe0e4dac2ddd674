package buffer

import (
	"bytes"
	"runtime"
	"testing"
)

func TestBorrowersThatOverlapShareNoMemory(t *testing.T) {
	for _, size := range []int{1, 1 << minShift, 1<<minShift + 1, MaxPooled, MaxPooled + 1, spareBytes, spareBytes + 1} {
		Map(size).Release() // so that the first is one that comes back
		first, second := Map(size), Map(size)
		copy(first.Bytes, bytes.Repeat([]byte{1}, size))
		clear(second.Bytes)
		if len(first.Bytes) != size || len(second.Bytes) != size || bytes.Contains(first.Bytes, []byte{0}) {
			t.Errorf("two buffers of %d bytes have %d and %d, or overlap", size, len(first.Bytes), len(second.Bytes))
		}
		first.Release()
		second.Release()
	}
}

func TestDraftThatOutgrowsItsMemoryKeepsItsBytesAndTheNextIsEmpty(t *testing.T) {
	long := bytes.Repeat([]byte("draft"), spareBytes/4)
	for range 2 {
		draft := Draft()
		draft.Bytes = append(append(draft.Bytes, long[:100]...), long[100:]...)
		if !bytes.Equal(draft.Bytes, long) {
			t.Errorf("it has %d bytes of %d, or others", len(draft.Bytes), len(long))
		}
		draft.Release()
	}
}

func TestDraftOfMegabytesLeavesNoGarbageEvenAfterCollections(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("memory is not mapped")
	}
	var before, after runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties every pool
	runtime.ReadMemStats(&before)
	draft := Draft()
	for range 1 << 20 {
		draft.Bytes = append(draft.Bytes, "8 bytes."...)
	}
	draft.Release()
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("it allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}
