package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets garbage grow as large as what is alive, which would double every limit on memory. A broker makes little
// garbage, so above roomyBytes it gets only a sixteenth more than it needs.
const roomyBytes = 320 << 20

func memoryLimit(needed int64) int64 { return max(needed+needed/16, roomyBytes) }

// neededMemory is what the runtime holds, without garbage and free pages.
func neededMemory() int64 {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	bytes := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return bytes(0) + bytes(1) - bytes(2) - bytes(3) - bytes(4)
}

// paceCollector moves the runtime's soft limit after each collection, unless the environment has set GOMEMLIMIT or
// GOGC. It is the command's to do: a program that embeds a broker owns its heap.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	for limit := int64(0); ; {
		if next := memoryLimit(neededMemory()); next != limit {
			limit = next
			debug.SetMemoryLimit(limit)
		}
		collected := make(chan struct{})
		runtime.AddCleanup(new(*byte), func(c chan struct{}) { close(c) }, collected)
		select {
		case <-collected:
		case <-ctx.Done():
			return
		}
	}
}
