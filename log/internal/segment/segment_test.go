package segment

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/internal/disk/disktest"
)

func TestGapsInOffsetsAreNoDamage(t *testing.T) {
	offsets := []int64{103, 104, 110, 111, 150, 190}
	for _, interval := range []int64{0, 100, 4096} {
		home := &Home{Folder: disk.NewCache(disktest.New(), 1).Folder(""), Logger: slog.New(slog.DiscardHandler)}
		home.IndexInterval.Store(interval)
		written, err := Create(home, 100, 100)
		if err != nil {
			t.Fatal(err)
		}
		var size int64
		for _, offset := range offsets {
			var builder batch.Builder
			builder.Add(1, nil, nil)
			b := builder.Build()
			b.SetBaseOffset(offset)
			if err := written.Append(b, 0); err != nil {
				t.Fatal(err)
			}
			size = int64(len(b))
		}
		summary := written.Summary()
		summary.End = 200 // as if its last batches had been compacted away

		for _, s := range []*Segment{written, Open(home, summary)} {
			for offset := int64(100); offset < 200; offset++ {
				n, _ := slices.BinarySearch(offsets, offset)
				want := Span{int64(n) * size, int64(min(n+1, len(offsets))) * size}
				if got, err := s.Find(offset); got != want || err != nil {
					t.Fatalf("interval %d, offset %d: got %v and %v, want %v", interval, offset, got, err, want)
				}
			}
		}
	}
}

func TestNamesHaveTwentyDigits(t *testing.T) {
	if offset, ok := ParseName(FileName(42, LogSuffix), LogSuffix); offset != 42 || !ok || FileName(42, "") != "00000000000000000042" {
		t.Errorf("%s was read as %d", FileName(42, LogSuffix), offset)
	}
	for _, name := range []string{"42.log", "00000000000000000042", "-0000000000000000042.log", "99999999999999999999.log"} {
		if _, ok := ParseName(name, LogSuffix); ok {
			t.Errorf("%s was taken for a segment", name)
		}
	}
}
