// Package buffer lends byte slices: from pools whose sizes are powers of two, and above those from the heap or the
// system. A Buffer has one borrower, who releases it once and keeps no part of it.
package buffer

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	minShift = 12 // 4 KiB
	maxShift = 22 // 4 MiB

	// MaxPooled is the largest buffer that is used again. Larger ones are too rare to keep.
	MaxPooled = 1 << maxShift
)

var pools [maxShift + 1]sync.Pool

// spare is the one mapping that is kept, since a producer that fills batches for several partitions sends frames of a
// few MiB one after another, and fresh pages cost more than checking them. Only the pages that were used take memory.
var spare atomic.Pointer[[spareBytes]byte]

const spareBytes = 16 << 20

// Buffer is borrowed memory. Bytes holds whatever its last borrower left there.
type Buffer struct {
	Bytes  []byte
	mapped []byte // what was taken from the system
}

// Capacity returns how much memory Get(size) takes.
func Capacity(size int) int {
	if size > MaxPooled {
		return size
	}
	return 1 << shift(size)
}

func shift(size int) int { return bits.Len(uint(max(size, 1<<minShift) - 1)) }

// Get borrows a buffer whose Bytes has the given length.
func Get(size int) *Buffer {
	if size <= MaxPooled {
		if b, ok := pools[shift(size)].Get().(*Buffer); ok {
			b.Bytes = b.Bytes[:size]
			return b
		}
	}
	return &Buffer{Bytes: make([]byte, size, Capacity(size))}
}

// Map is Get for a size that a client chooses. Above MaxPooled the memory lies outside Go's heap, where the system
// allows: on the heap it would outlast Release until a collection, and let as much garbage again pile up beside it.
// Such a buffer leaks unless it is released, and touching its bytes afterwards may end the process.
func Map(size int) *Buffer {
	if size > MaxPooled {
		if b := mapped(size); b != nil {
			return b
		}
	}
	return Get(size)
}

// Draft borrows an empty buffer to which megabytes can be appended without leaving garbage, where the system allows.
// A pool would not do: when memory is short, collections empty it. What Map says of releasing holds here too.
func Draft() *Buffer {
	b := mapped(spareBytes)
	if b == nil {
		return Get(0)
	}
	b.Bytes = b.Bytes[:0]
	return b
}

// mapped returns nil if the system refuses.
func mapped(size int) *Buffer {
	if size <= spareBytes {
		if kept := spare.Swap(nil); kept != nil {
			return &Buffer{Bytes: kept[:size:size], mapped: kept[:]}
		}
	}
	if memory := mapMemory(max(size, spareBytes)); memory != nil {
		return &Buffer{Bytes: memory[:size:size], mapped: memory}
	}
	return nil
}

// LeavesGarbage reports whether only a collection frees the buffer's memory after Release.
func (b *Buffer) LeavesGarbage() bool { return b.mapped == nil && cap(b.Bytes) > MaxPooled }

// Release gives the buffer back. Bytes may have been grown by append; it must not be used afterwards.
func (b *Buffer) Release() {
	if b.mapped != nil {
		if len(b.mapped) > spareBytes || !spare.CompareAndSwap(nil, (*[spareBytes]byte)(b.mapped)) {
			unmapMemory(b.mapped)
		}
		*b = Buffer{}
	} else if size := cap(b.Bytes); size >= 1<<minShift && size <= MaxPooled {
		pools[bits.Len(uint(size))-1].Put(b)
	}
}
