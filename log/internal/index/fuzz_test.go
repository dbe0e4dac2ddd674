package index

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/internal/fuzztest"
)

// FuzzIndex holds that an index answers as a scan of its entries does. Only if its file was changed, before or after
// the load, may it say ErrWrong instead.
func FuzzIndex(f *testing.F) {
	for seed := range 6 {
		f.Add(uint8(seed), fuzztest.Noise(seed, 150*seed), uint16(700*seed), fuzztest.Noise(seed, seed%2), seed > 2)
	}
	f.Fuzz(func(t *testing.T, number uint8, steps []byte, at uint16, patch []byte, loadFirst bool) {
		fs, kind := disktest.New(), []Kind{Offsets, Times, Aborts}[number%3]
		folder := disk.NewCache(fs, 1).Folder("")
		built := Blank(folder, "index", kind)
		entries, aborts := fill(built, steps[:min(len(steps), 8*pageEntries)])
		if err := built.Flush(true); err != nil {
			t.Fatal(err)
		}
		right := fs.Files()["index"]
		changed := append([]byte{}, right...)
		copy(changed[min(int(at), len(right)):], patch)
		if !loadFirst {
			fs.Tamper("index", changed)
		}
		excused := func(err error) bool { return errors.Is(err, ErrWrong) && !bytes.Equal(changed, right) }
		x, err := Load(folder, "index", kind, built.Check())
		if excused(err) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		fs.Tamper("index", changed)

		for i, step := range steps {
			key := int64(i*5 - 1)
			if kind == Aborts {
				to := key + 1 + int64(step)
				want := slices.DeleteFunc(slices.Clone(aborts), func(a Abort) bool { return a.Marker < key || a.First >= to })
				if got, err := x.Overlapping(nil, key, to); !excused(err) && (err != nil || !slices.Equal(got, want)) {
					t.Fatalf("from %d to %d: got %v and %v, want %v", key, to, got, err, want)
				}
				continue
			}
			if got, err := x.Floor(key); !excused(err) && (err != nil || got != last(entries, func(e Entry) bool { return e.Key <= key })) {
				t.Fatalf("key %d: got %v and %v", key, got, err)
			}
			if got, err := x.FloorOfValue(key); !excused(err) && (err != nil || got != last(entries, func(e Entry) bool { return int64(e.Value) <= key })) {
				t.Fatalf("value %d: got %v and %v", key, got, err)
			}
		}
	})
}

// fill adds an entry for each step, which says how far it is from the one before and how long its transaction was.
func fill(x *Index, steps []byte) (entries []Entry, aborts []Abort) {
	var e Entry
	for _, step := range steps {
		e = Entry{e.Key + 1 + int64(step&7), e.Value + 1 + int32(step>>5)}
		entries = append(entries, e)
		aborts = append(aborts, Abort{ProducerID: int64(len(aborts)), First: max(e.Key-int64(step>>3)*int64(step>>3), 0), Marker: e.Key, Stable: e.Key + 1})
	}
	for i := len(aborts) - 2; i >= 0; i-- {
		aborts[i].Stable = min(aborts[i].Stable, aborts[i+1].First, aborts[i+1].Stable)
	}
	for i := range entries {
		if x.kind == Aborts {
			x.AddAbort(aborts[i])
		} else {
			x.Add(entries[i])
		}
	}
	return entries, aborts
}

func last(entries []Entry, fits func(Entry) bool) Entry {
	for _, e := range slices.Backward(entries) {
		if fits(e) {
			return e
		}
	}
	return None
}
