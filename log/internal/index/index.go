// Package index holds a segment's indexes, in Kafka's formats. All are big-endian entries in rising order:
//
//	.index      int32 last offset of a batch, int32 position where that batch starts
//	.timeindex  int64 largest timestamp so far, int32 last offset of the first batch that has it
//	.txnindex   int16 0, then the fields of an Abort
//
// In the first two, offsets count from the segment's base. The files have no checksum, so their owner keeps a Check
// elsewhere, and no entry is used unless it matches.
//
// Memory holds the newest entries, and of the older ones only the first entry and the checksum of each page. So a
// look-up reads one page at most, and an index of a million entries takes 130 KB.
package index

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"sort"
	"sync"

	"github.com/klamm/klamm/internal/buffer"
	"github.com/klamm/klamm/internal/disk"
)

// Kind is one of the formats. Its value is the size of an entry.
type Kind int

// The formats.
const (
	Offsets Kind = 8
	Times   Kind = 12
	Aborts  Kind = 34
)

const (
	pageEntries = 128
	loadPages   = 128 // read at a time
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrWrong says that a file is missing, short or changed, and must be rebuilt from its segment.
var ErrWrong = errors.New("missing or wrong index")

// Entry maps an offset to a position, or a timestamp to an offset.
type Entry struct {
	Key   int64
	Value int32
}

// None is the answer of an index that has no fitting entry: start at the front of the segment.
var None = Entry{Key: -1}

// Check identifies the first entries of an index.
type Check struct {
	Entries int32
	CRC     uint32
}

type page struct {
	firstKey   int64
	firstValue int32
	crc        uint32 // of the file up to the page's end
}

// Index is one index file. It is safe for concurrent use.
type Index struct {
	folder *disk.Folder
	name   string
	kind   Kind

	mu      sync.Mutex
	check   Check
	lastKey int64
	pages   []page  // whole pages that the file holds
	reaches []reach // of the same, in an index of Aborts
	tail    []byte  // the entries after them
	written int     // bytes of tail that the file holds
	stale   bool    // the file is missing, or holds more than it should
}

// Empty returns an index without entries whose file exists and is empty.
func Empty(folder *disk.Folder, name string, kind Kind) *Index {
	return &Index{folder: folder, name: name, kind: kind, lastKey: None.Key}
}

// Blank returns an index without entries whose first Flush replaces whatever file is there.
func Blank(folder *disk.Folder, name string, kind Kind) *Index {
	x := Empty(folder, name, kind)
	x.stale = true
	return x
}

// Load reads the entries that check covers, or fails with ErrWrong. The next Flush cuts off any that follow.
func Load(folder *disk.Folder, name string, kind Kind, check Check) (*Index, error) {
	x := Empty(folder, name, kind)
	want := int(check.Entries) * int(kind)
	size, err := folder.Size(name)
	if err == nil && want > 0 {
		err = folder.With(name, os.O_RDONLY, func(file disk.File) error { return x.read(file, want) })
	}
	if err := x.judge(err, x.check == check); err != nil {
		return nil, err
	}
	x.stale = size != int64(want)
	return x, nil
}

func (x *Index) read(file disk.File, size int) error {
	buf := buffer.Get(min(size, loadPages*x.pageSize()))
	defer buf.Release()
	for at := 0; at < size; at += len(buf.Bytes) {
		chunk := buf.Bytes[:min(size-at, len(buf.Bytes))]
		if _, err := file.ReadAt(chunk, int64(at)); err != nil {
			return err
		}
		x.check.CRC = crc32.Update(x.check.CRC, castagnoli, chunk)
		x.lastKey = x.entry(chunk, len(chunk)/int(x.kind)-1).Key
		x.keepTail(chunk)
	}
	x.check.Entries = int32(size / int(x.kind))
	return nil
}

// judge tells a file that cannot be trusted from one that could not be read just now.
func (x *Index) judge(readErr error, matches bool) error {
	switch {
	case errors.Is(readErr, fs.ErrNotExist), errors.Is(readErr, io.EOF), readErr == nil && !matches:
		return fmt.Errorf("%w %s", ErrWrong, x.folder.Path(x.name))
	default:
		return readErr
	}
}

// Check returns the identity of the entries so far, written or not.
func (x *Index) Check() Check {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.check
}

// Add appends an entry in memory, unless its key is not above the last one's.
func (x *Index) Add(e Entry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if e.Key <= x.lastKey {
		return
	}
	if x.kind == Offsets {
		x.tail = binary.BigEndian.AppendUint32(x.tail, uint32(e.Key))
	} else {
		x.tail = binary.BigEndian.AppendUint64(x.tail, uint64(e.Key))
	}
	x.tail = binary.BigEndian.AppendUint32(x.tail, uint32(e.Value))
	x.added(e.Key)
}

// added accounts for the entry at the end of x.tail.
func (x *Index) added(key int64) {
	x.lastKey = key
	x.check = Check{x.check.Entries + 1, crc32.Update(x.check.CRC, castagnoli, x.tail[len(x.tail)-int(x.kind):])}
}

// Flush writes the entries that the file lacks. Unless all is set it lets a page of them gather first.
func (x *Index) Flush(all bool) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if due := x.stale || len(x.tail) >= x.pageSize() || all && x.written < len(x.tail); !due {
		return nil
	}
	err := x.folder.With(x.name, os.O_RDWR|os.O_CREATE, func(file disk.File) error {
		tailAt := int64(len(x.pages) * x.pageSize())
		if _, err := file.WriteAt(x.tail[x.written:], tailAt+int64(x.written)); err != nil || !x.stale {
			return err
		}
		return file.Truncate(tailAt + int64(len(x.tail)))
	})
	if err != nil {
		return err
	}
	x.stale = false
	x.keepTail(x.tail)
	if cap(x.tail) > 2*x.pageSize() {
		x.tail = bytes.Clone(x.tail) // after a rebuild it held the whole index
	}
	return nil
}

// Sync makes the file durable, unless it is so small that a rebuild costs less. That of Aborts may read many
// segments however few they are.
func (x *Index) Sync() error {
	if x.kind != Aborts && x.Check().Entries < pageEntries {
		return nil
	}
	return x.folder.With(x.name, os.O_RDWR|os.O_CREATE, disk.File.Sync)
}

// keepTail takes the entries that follow x.pages in the file, and keeps only those that fill no page.
func (x *Index) keepTail(entries []byte) {
	for size := x.pageSize(); len(entries) >= size; entries = entries[size:] {
		crc := crc32.Update(crcOf(x.pages), castagnoli, entries[:size])
		first := x.entry(entries, 0)
		x.pages = append(x.pages, page{firstKey: first.Key, firstValue: first.Value, crc: crc})
		if x.kind == Aborts {
			x.reaches = append(x.reaches, reachOf(entries[:size]))
		}
	}
	x.tail = append(x.tail[:0], entries...)
	x.written = len(x.tail)
}

// Floor returns the last entry whose key is at most key, or None. It may fail with ErrWrong.
func (x *Index) Floor(key int64) (Entry, error) {
	return x.lastBefore(func(e Entry) bool { return e.Key > key })
}

// FloorOfValue is Floor by the entries' values, which rise too.
func (x *Index) FloorOfValue(value int64) (Entry, error) {
	return x.lastBefore(func(e Entry) bool { return int64(e.Value) > value })
}

func (x *Index) lastBefore(beyond func(Entry) bool) (Entry, error) {
	x.mu.Lock()
	found, pages := x.search(x.tail, beyond), x.pages
	x.mu.Unlock() // a reader of old data must not stall the writer
	if found != None {
		return found, nil
	}
	n := sort.Search(len(pages), func(i int) bool { return beyond(Entry{pages[i].firstKey, pages[i].firstValue}) }) - 1
	if n < 0 {
		return None, nil
	}
	buf := buffer.Get(x.pageSize())
	defer buf.Release()
	if err := x.readPage(buf.Bytes, pages, n); err != nil {
		return None, err
	}
	return x.search(buf.Bytes, beyond), nil
}

func (x *Index) readPage(dst []byte, pages []page, n int) error {
	err := x.folder.With(x.name, os.O_RDONLY, func(file disk.File) error {
		_, err := file.ReadAt(dst, int64(n*x.pageSize()))
		return err
	})
	return x.judge(err, crc32.Update(crcOf(pages[:n]), castagnoli, dst) == pages[n].crc)
}

func (x *Index) search(entries []byte, beyond func(Entry) bool) Entry {
	n := sort.Search(len(entries)/int(x.kind), func(i int) bool { return beyond(x.entry(entries, i)) })
	if n == 0 {
		return None
	}
	return x.entry(entries, n-1)
}

func (x *Index) entry(entries []byte, i int) Entry {
	raw := entries[i*int(x.kind):]
	switch x.kind {
	case Offsets:
		return Entry{int64(binary.BigEndian.Uint32(raw)), int32(binary.BigEndian.Uint32(raw[4:]))}
	case Aborts:
		return Entry{Key: abortAt(raw).Marker}
	default:
		return Entry{int64(binary.BigEndian.Uint64(raw)), int32(binary.BigEndian.Uint32(raw[8:]))}
	}
}

func crcOf(pages []page) uint32 {
	if len(pages) == 0 {
		return 0
	}
	return pages[len(pages)-1].crc
}

func (x *Index) pageSize() int { return pageEntries * int(x.kind) }
