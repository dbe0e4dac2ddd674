package main

import (
	"runtime"
	"testing"
)

func TestLargeHeapGetsASixteenthMoreThanItNeeds(t *testing.T) {
	for neededMiB, want := range map[int64]int64{0: 320, 200: 320, 400: 425, 8000: 8500} {
		if got := memoryLimit(neededMiB<<20) >> 20; got != want {
			t.Errorf("with %d MiB needed the limit is %d, want %d", neededMiB, got, want)
		}
	}
}

func TestOnlyWhatIsAliveIsNeeded(t *testing.T) {
	const size = 64 << 20
	alive := make([]byte, size)
	runtime.GC()
	with := neededMemory()
	runtime.KeepAlive(alive)
	runtime.GC()
	if freed := with - neededMemory(); freed < size/2 || freed > 2*size {
		t.Errorf("%d bytes fewer are needed, want about %d", freed, size)
	}
}
