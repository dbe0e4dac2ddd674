package index

import (
	"encoding/binary"
	"math"
	"sort"

	"github.com/klamm/klamm/internal/buffer"
)

// Abort is an entry of a .txnindex: an aborted transaction whose marker is in the segment.
type Abort struct {
	ProducerID    int64
	First, Marker int64
	Stable        int64 // where the oldest transaction starts that was still open, or the offset after the marker
}

const atProducerID, atFirst, atMarker, atStable = 2, 10, 18, 26

func abortAt(raw []byte) Abort {
	field := func(at int) int64 { return int64(binary.BigEndian.Uint64(raw[at:])) }
	return Abort{ProducerID: field(atProducerID), First: field(atFirst), Marker: field(atMarker), Stable: field(atStable)}
}

// AddAbort is Add for an index of Aborts.
func (x *Index) AddAbort(a Abort) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.tail = append(x.tail, 0, 0) // the version
	for _, field := range [...]int64{a.ProducerID, a.First, a.Marker, a.Stable} {
		x.tail = binary.BigEndian.AppendUint64(x.tail, uint64(field))
	}
	x.added(a.Marker)
}

// reach describes a page of Aborts.
type reach struct {
	first  int64 // none of its transactions starts before
	stable int64 // none of a later page does
}

func reachOf(entries []byte) reach {
	r := reach{first: math.MaxInt64}
	for ; len(entries) > 0; entries = entries[Aborts:] {
		a := abortAt(entries)
		r = reach{first: min(r.first, a.First), stable: a.Stable}
	}
	return r
}

// Overlapping appends the aborts that overlap the offsets in [from, to), by marker. It reads only pages that have
// one, and the page that from lies in. It may fail with ErrWrong.
func (x *Index) Overlapping(found []Abort, from, to int64) ([]Abort, error) {
	x.mu.Lock()
	pages, reaches := x.pages, x.reaches // both only grow
	newest := overlapping(nil, x.tail, from, to)
	start := max(sort.Search(len(pages), func(i int) bool { return pages[i].firstKey > from })-1, 0)
	if len(x.tail) > 0 && abortAt(x.tail).Marker <= from {
		start = len(pages)
	}
	x.mu.Unlock()

	for n := start; n < len(pages) && (n == start || reaches[n-1].stable < to); n++ {
		if reaches[n].first >= to {
			continue
		}
		buf := buffer.Get(x.pageSize())
		err := x.readPage(buf.Bytes, pages, n)
		if err == nil {
			found = overlapping(found, buf.Bytes, from, to)
		}
		buf.Release()
		if err != nil {
			return nil, err
		}
	}
	return append(found, newest...), nil
}

func overlapping(found []Abort, entries []byte, from, to int64) []Abort {
	for ; len(entries) > 0; entries = entries[Aborts:] {
		if a := abortAt(entries); a.Marker >= from && a.First < to {
			found = append(found, a)
		}
	}
	return found
}
