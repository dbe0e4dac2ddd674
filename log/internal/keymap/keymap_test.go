package keymap

import (
	"math"
	"strconv"
	"testing"
)

func TestMapGrowsAsNeededAndStaysWithinItsBytes(t *testing.T) {
	const maxBytes = 2 << 20
	key := func(i int64) []byte { return strconv.AppendInt(nil, i, 10) }
	m := New(maxBytes)
	var n int64
	for ; m.Put(key(n), n); n++ {
		if n == 100 && m.Bytes() > 16<<10 {
			t.Fatalf("100 keys take %d bytes", m.Bytes())
		}
	}
	if m.Bytes() > maxBytes || n < maxBytes/30 {
		t.Fatalf("%d keys in %d bytes", n, m.Bytes())
	}
	for i := range n {
		if got := m.Latest(key(i)); got != i || !m.Put(key(i), n+i) || m.Latest(key(i)) != n+i {
			t.Fatalf("key %d has offset %d, or cannot be overwritten", i, got)
		}
	}
	if got := m.Latest(key(n)); got != -1 {
		t.Errorf("the refused key has offset %d", got)
	}
}

func TestMapMayHaveNoLimit(t *testing.T) {
	m := New(math.MaxInt64)
	if key := []byte("key"); !m.Put(key, 7) || m.Latest(key) != 7 {
		t.Error("it does not hold a key")
	}
}
