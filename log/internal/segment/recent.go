package segment

import "sort"

const maxRecent = 64

// recent says where a segment's newest batches lie, so that a reader who keeps up needs no disk call to find one.
type recent []recentBatch

type recentBatch struct {
	from     int32 // one past the previous batch's last offset, counted from the segment's base
	position int32
}

func (r *recent) add(from, position int64) {
	if len(*r) == maxRecent {
		*r = append((*r)[:0], (*r)[maxRecent/2:]...)
	}
	*r = append(*r, recentBatch{int32(from), int32(position)})
}

// find returns the batch at or after a relative offset, which is below the end of a segment of the given size.
func (r recent) find(offset, size int64) (Span, bool) {
	n := sort.Search(len(r), func(i int) bool { return int64(r[i].from) > offset })
	if n == 0 {
		return Span{}, false
	}
	if n < len(r) {
		size = int64(r[n].position)
	}
	return Span{Start: int64(r[n-1].position), End: size}, true
}
