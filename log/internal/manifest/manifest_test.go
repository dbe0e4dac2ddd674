package manifest

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/klamm/klamm/internal/fuzztest"
	"github.com/klamm/klamm/log/internal/producer"
	"github.com/klamm/klamm/log/internal/segment"
)

var sample = Manifest{
	Start: 3, Segments: []segment.Summary{{End: 5, Size: 500}, {Base: 5, End: 6, Size: 100}},
	Producers: []producer.Notes{{ID: 7}}, Past: producer.Past{MarkersEnd: 4, Holds: make([]producer.Hold, 1)},
}

func sealed(data []byte) []byte {
	if data = slices.Clone(data); len(data) >= crcSize {
		binary.BigEndian.PutUint32(data, crc32.Checksum(data[crcSize:], castagnoli))
	}
	return data
}

// FuzzManifest holds that a file with a right CRC takes no more memory than its size, and is written as it was read.
func FuzzManifest(f *testing.F) {
	f.Add(sample.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		data = sealed(data)
		var m Manifest
		var err error
		if fuzztest.Within(t, uint64(1<<20+4*len(data)), func() { m, err = Decode(data) }); err != nil {
			return
		}
		written := m.Encode()
		if again, err := Decode(written); err != nil || len(written) != len(data) || !bytes.Equal(again.Encode(), written) || again.End() != m.End() {
			t.Errorf("%+v became %+v, %v", m, again, err)
		}
	})
}

func TestCountsWhoseSizesOverflowAreRefused(t *testing.T) {
	for _, at := range []int{4, 12, 20} {
		for bit := range 8 {
			data := sample.Encode()
			data[at] ^= 1 << bit
			if m, err := Decode(sealed(data)); err == nil {
				t.Errorf("with bit %d of byte %d flipped it reads as %+v", bit, at, m)
			}
		}
	}
}
