// Package fuzztest holds what the fuzz targets share.
package fuzztest

import (
	"math/rand/v2"
	"runtime/metrics"
	"testing"
)

// Tape turns a fuzzer's bytes into choices, for a target whose input is a script. Past its end it gives zeros.
type Tape []byte

// Below returns a number in [0, n), for n up to 65,536.
func (t *Tape) Below(n int) int {
	width, choice := 1, 0
	if n > 256 {
		width = 2
	}
	for _, b := range t.Bytes(width) {
		choice = choice<<8 | int(b)
	}
	return choice % n
}

// OneIn is true once in n times, and never past the end.
func (t *Tape) OneIn(n int) bool { return t.Below(n) == n-1 }

// Bytes returns a copy of the next n bytes, or of as many as are left.
func (t *Tape) Bytes(n int) []byte {
	n = min(n, len(*t))
	taken := append([]byte{}, (*t)[:n]...)
	*t = (*t)[n:]
	return taken
}

// Pick returns one of the choices.
func Pick[T any](t *Tape, choices ...T) T { return choices[t.Below(len(choices))] }

// Noise returns random bytes, the same for the same seed.
func Noise(seed, size int) []byte {
	random, noise := rand.New(rand.NewPCG(uint64(seed), 0)), make([]byte, size)
	for i := range noise {
		noise[i] = byte(random.Uint32())
	}
	return noise
}

// Within fails the test if the whole process allocates more than so many bytes while do runs. Small objects are
// counted late, so the limit needs a mebibyte to spare.
func Within(t testing.TB, bytes uint64, do func()) {
	t.Helper()
	before := allocated()
	do()
	if spent := allocated() - before; spent > bytes {
		t.Fatalf("allocated %d bytes, and may take %d", spent, bytes)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
