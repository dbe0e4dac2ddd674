// Package keymap remembers the latest offset of each key, in bounded memory, for compaction.
//
// A key is known by 128 bits of its SHA-256 under a secret that each map draws for itself. So it costs the same
// whatever its length, and nobody can craft two keys that would be taken for one.
package keymap

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"math/bits"
)

const (
	slotBytes = 24

	// The map is split into tables that double one at a time, so that growing takes next to no extra memory.
	minTableSlots   = 16
	usualTableSlots = 1 << 14
	// The list of tables is made at once, so a limit above 24 GiB gives larger tables and no more of them.
	maxTables = 1 << 16
)

type digest [2]uint64

type slot struct {
	key  digest
	next int64 // the offset plus one; 0 in a free slot
}

// table uses linear probing, and always has a free slot.
type table struct {
	slots []slot
	used  int
}

// Map is for one goroutine.
type Map struct {
	tables     []table
	tableSlots int // the most that one may have

	secret [16]byte
	hash   hash.Hash
	sum    [sha256.Size]byte
}

// New returns a map that grows up to maxBytes. It has room for at least one key.
func New(maxBytes int64) *Map {
	slots := max(maxBytes/slotBytes, 2)
	tables := min((slots+usualTableSlots-1)/usualTableSlots, maxTables)
	m := &Map{tables: make([]table, tables), tableSlots: int(slots / tables), hash: sha256.New()}
	rand.Read(m.secret[:])
	return m
}

// Put notes a key's offset. It reports false, and changes nothing, if the key is new and there is no room.
func (m *Map) Put(key []byte, offset int64) bool {
	t, d := m.locate(key)
	if t.full() && len(t.slots) < m.tableSlots {
		t.resize(min(max(2*len(t.slots), minTableSlots), m.tableSlots))
	}
	s := t.find(d)
	if s.next == 0 {
		if t.full() {
			return false
		}
		t.used++
	}
	*s = slot{key: d, next: offset + 1}
	return true
}

// Latest returns the offset last put for a key, or -1.
func (m *Map) Latest(key []byte) int64 {
	t, d := m.locate(key)
	if t.used == 0 {
		return -1
	}
	return t.find(d).next - 1
}

// Clear forgets every key, and keeps the memory for the next ones.
func (m *Map) Clear() {
	for i := range m.tables {
		clear(m.tables[i].slots)
		m.tables[i].used = 0
	}
}

// Bytes returns the memory that the map has taken.
func (m *Map) Bytes() (n int64) {
	for _, t := range m.tables {
		n += int64(len(t.slots)) * slotBytes
	}
	return n
}

func (m *Map) locate(key []byte) (*table, digest) {
	m.hash.Reset()
	m.hash.Write(m.secret[:])
	m.hash.Write(key)
	sum := m.hash.Sum(m.sum[:0])
	d := digest{binary.LittleEndian.Uint64(sum), binary.LittleEndian.Uint64(sum[8:])}
	return &m.tables[scale(d[0], len(m.tables))], d
}

// scale maps a random number to one in [0, n).
func scale(random uint64, n int) int {
	high, _ := bits.Mul64(random, uint64(n))
	return int(high)
}

func (t *table) full() bool { return t.used >= len(t.slots)*9/10 }

// find returns the slot that has d, or the free one where it belongs.
func (t *table) find(d digest) *slot {
	for i := scale(d[1], len(t.slots)); ; i++ {
		if i == len(t.slots) {
			i = 0
		}
		if s := &t.slots[i]; s.next == 0 || s.key == d {
			return s
		}
	}
}

func (t *table) resize(slots int) {
	old := t.slots
	t.slots = make([]slot, slots)
	for _, s := range old {
		if s.next != 0 {
			*t.find(s.key) = s
		}
	}
}
