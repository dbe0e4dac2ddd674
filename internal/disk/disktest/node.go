package disktest

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
)

// pageSize is small, so that small files tear too.
const pageSize = 64

// node is a file or, if it has entries, a folder.
type node struct {
	data   []byte
	synced []byte // never changed in place
	dirty  map[int]bool
	locked bool

	lostWrite bool // for the next sync to report

	entries, syncedEntries map[string]*node
	changes                []change // from syncedEntries to entries
}

// change is one atomic change to a folder. A rename has both names.
type change struct {
	remove, add string
	node        *node
}

func (c change) apply(entries map[string]*node) {
	delete(entries, c.remove)
	if c.add != "" {
		entries[c.add] = c.node
	}
}

func newFile(data []byte) *node {
	return &node{data: bytes.Clone(data), synced: bytes.Clone(data), dirty: map[int]bool{}}
}

func newFolder() *node {
	return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}}
}

func (n *node) change(c change) {
	c.apply(n.entries)
	n.changes = append(n.changes, c)
}

func (n *node) syncFile(succeeds bool) {
	if succeeds {
		n.synced = n.onDisk(len(n.data), func() bool { return true })
	}
	clear(n.dirty)
}

func (n *node) syncFolder() { n.syncedEntries, n.changes = maps.Clone(n.entries), nil }

func (n *node) removeAll(name string) {
	if child := n.entries[name]; child != nil {
		for _, inner := range slices.Sorted(maps.Keys(child.entries)) {
			child.removeAll(inner)
		}
		n.change(change{remove: name})
	}
}

func (n *node) write(data []byte, position int) {
	if len(data) == 0 {
		return
	}
	n.resize(max(len(n.data), position+len(data)))
	copy(n.data[position:], data)
	n.markDirty(position, position+len(data))
}

func (n *node) resize(size int) {
	if size <= len(n.data) {
		n.data = n.data[:size]
		return
	}
	n.markDirty(len(n.data), size)
	n.data = append(n.data, make([]byte, size-len(n.data))...)
}

func (n *node) markDirty(from, to int) {
	for page := from / pageSize; page*pageSize < to; page++ {
		n.dirty[page] = true
	}
}

// onDisk returns a file's content if it had the given size and some of its dirty pages had been written.
func (n *node) onDisk(size int, written func() bool) []byte {
	content := make([]byte, size)
	copy(content, n.synced)
	for at := 0; at < min(size, len(n.data)); at += pageSize {
		if n.dirty[at/pageSize] && written() {
			copy(content[at:], n.data[at:min(at+pageSize, len(n.data))])
		}
	}
	return content
}

// fate lets each unsynced thing survive with the same odds. Every path has its own dice, so that a file with a
// random name does not change what a seed does to the others.
type fate struct {
	seed uint64
	odds float64
	dice map[string]*rand.Rand
}

func (f *fate) of(path string) *rand.Rand {
	if f.dice[path] == nil {
		f.dice[path] = rand.New(rand.NewPCG(f.seed, uint64(crc32.ChecksumIEEE([]byte(path)))))
	}
	return f.dice[path]
}

func (f *fate) spares(path string) bool { return f.of(path).Float64() < f.odds }

// survivor returns what a power cut leaves of the node at a path.
func (n *node) survivor(at string, f *fate) *node {
	lucky := func() bool { return f.spares(at) }
	if n.entries == nil {
		size, other := len(n.synced), len(n.data)
		if lucky() {
			size = other
		} else if lucky() {
			size = min(size, other) + f.of(at).IntN(max(size, other)-min(size, other)+1)
		}
		return newFile(n.onDisk(size, lucky))
	}
	folder := newFolder()
	maps.Copy(folder.entries, n.syncedEntries)
	for _, c := range n.changes {
		if f.spares(path.Join(at, cmp.Or(c.remove, c.add))) {
			c.apply(folder.entries)
		}
	}
	for name, child := range folder.entries {
		folder.entries[name] = child.survivor(path.Join(at, name), f)
	}
	folder.syncFolder()
	return folder
}

func (n *node) clone(done map[*node]*node) *node {
	if n == nil || done[n] != nil {
		return done[n]
	}
	c := &node{
		data: bytes.Clone(n.data), synced: n.synced, dirty: maps.Clone(n.dirty), lostWrite: n.lostWrite,
		entries: maps.Clone(n.entries), syncedEntries: maps.Clone(n.syncedEntries), changes: slices.Clone(n.changes),
	}
	done[n] = c
	for _, entries := range []map[string]*node{c.entries, c.syncedEntries} {
		for name, child := range entries {
			entries[name] = child.clone(done)
		}
	}
	for i := range c.changes {
		c.changes[i].node = c.changes[i].node.clone(done)
	}
	return c
}

func (n *node) collect(at string, files map[string][]byte) {
	if n.entries == nil {
		files[at] = append([]byte{}, n.data...)
	}
	for name, child := range n.entries {
		child.collect(path.Join(at, name), files)
	}
}
