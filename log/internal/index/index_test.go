package index

import (
	"testing"
	"unsafe"

	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/internal/disk/disktest"
)

func TestIndexOfAFullSegmentTakesLittleMemory(t *testing.T) {
	const entries = 1<<30/4096 - 1
	folder := disk.NewCache(disktest.New(), 1).Folder("")
	for _, kind := range []Kind{Offsets, Times} {
		built := Blank(folder, "index", kind)
		for i := range int32(entries) {
			built.Add(Entry{Key: 10 + 3*int64(i), Value: i})
		}
		if err := built.Flush(true); err != nil {
			t.Fatal(err)
		}
		loaded, err := Load(folder, "index", kind, built.Check())
		if err != nil {
			t.Fatal(err)
		}
		for _, x := range []*Index{built, loaded} {
			if size := cap(x.tail) + cap(x.pages)*int(unsafe.Sizeof(page{})); size > 48<<10 {
				t.Errorf("the index takes %d bytes", size)
			}
			for key := int64(9); key < 3*entries+1000; key += 127 {
				want := None
				if i := min((key-10)/3, entries-1); key >= 10 {
					want = Entry{Key: 10 + 3*i, Value: int32(i)}
				}
				if got, err := x.Floor(key); got != want || err != nil {
					t.Fatalf("key %d: got %v and %v, want %v", key, got, err, want)
				}
			}
		}
	}
}
