package checkpoint

import (
	"maps"
	"testing"

	"github.com/klamm/klamm/internal/uuid"
)

// FuzzCheckpoints holds that what is read from a file has no negative offset, and is written so as to read the same.
func FuzzCheckpoints(f *testing.F) {
	f.Add(EncodeOffsets(map[Partition]int64{{"a-b", 3}: 1 << 40, {"c", 0}: 0}))
	f.Add(EncodeTopicID(uuid.UUID{1, 2}))
	f.Add(EncodeStart(17))
	f.Add([]byte("orders-12"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if offsets, err := DecodeOffsets(data); err == nil {
			if again, err := DecodeOffsets(EncodeOffsets(offsets)); err != nil || !maps.Equal(again, offsets) {
				t.Errorf("%v became %v, %v", offsets, again, err)
			}
		}
		if id, err := DecodeTopicID(data); err == nil {
			if again, err := DecodeTopicID(EncodeTopicID(id)); err != nil || again != id {
				t.Errorf("%v became %v, %v", id, again, err)
			}
		}
		if start, err := DecodeStart(data); err == nil {
			if again, err := DecodeStart(EncodeStart(start)); err != nil || again != start || start < 0 {
				t.Errorf("the start %d became %d, %v", start, again, err)
			}
		}
		if p, ok := ParsePartition(string(data)); ok && (p.Topic == "" || p.Index < 0 || p.String() != string(data)) {
			t.Errorf("the folder is taken for %#v", p)
		}
	})
}
