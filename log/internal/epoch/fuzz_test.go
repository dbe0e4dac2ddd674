package epoch

import (
	"math"
	"slices"
	"testing"
)

// FuzzHistory holds that a file which is read answers as a scan of its entries does, and survives being written.
func FuzzHistory(f *testing.F) {
	f.Add([]byte("0\n3\n0 0\n2 10\n7 11\n"), int32(3), int64(10))
	f.Add([]byte("0\n1\n4 5\n"), int32(1), int64(2))
	f.Add([]byte("0\n0\n"), int32(0), int64(0))
	f.Fuzz(func(t *testing.T, data []byte, epoch int32, offset int64) {
		h, err := Decode(data)
		if err != nil {
			return
		}
		if again, err := Decode(h.Encode()); err != nil || !slices.Equal(again.entries, h.entries) {
			t.Fatalf("%v became %v, %v", h.entries, again.entries, err)
		}
		at, ending, end := int32(Unknown), epoch, int64(math.MaxInt64)
		for _, e := range h.entries {
			if e.start <= offset {
				at = e.epoch
			}
			if e.epoch <= epoch {
				ending = e.epoch
			} else {
				end = min(end, e.start)
			}
		}
		if epoch == Unknown || epoch > h.Latest() || len(h.entries) == 0 {
			ending, end = Unknown, Unknown
		}
		if gotEpoch, gotEnd := h.EndOf(epoch, math.MaxInt64); h.At(offset) != at || gotEpoch != ending || gotEnd != end {
			t.Errorf("in %v, offset %d has epoch %d, and epoch %d ends as %d at %d", h.entries, offset, h.At(offset), epoch, gotEpoch, gotEnd)
		}
	})
}
