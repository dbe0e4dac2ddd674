// Package manifest encodes the one file in a partition's folder that Kafka does not have.
//
// It describes the log up to an offset below which everything is synced. With it a start reads no segment, and can
// still tell that one is missing or short, or that an index is wrong. The layout is big-endian:
//
//	uint32 CRC-32C of all that follows, int64 number of segments, int64 number of producers, int64 number of holds,
//	16 bytes topic id, int64 start, uint64 staged, int64 end of the markers, a sieve.Progress,
//	a segment.Summary for each segment, producer.Notes for each producer, each producer.Hold
package manifest

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log/internal/producer"
	"github.com/klamm/klamm/log/internal/segment"
	"github.com/klamm/klamm/log/internal/sieve"
)

// FileName is the manifest's name in the partition's folder.
const FileName = "klamm.manifest"

// Manifest is the content of the file.
type Manifest struct {
	TopicID    uuid.UUID
	Start      int64  // the log's first offset, which may lie within the first segment
	Staged     uint64 // if a segment's files still have this token in their names, those are the ones meant
	Compaction sieve.Progress
	Segments   []segment.Summary // at least one; the last may have grown since
	Producers  []producer.Notes  // one for each in the snapshot at End; without any there is no snapshot
	Past       producer.Past
}

// End returns the first offset that the manifest does not cover.
func (m Manifest) End() int64 { return m.Segments[len(m.Segments)-1].End }

type header struct {
	CRC                        uint32
	Segments, Producers, Holds int64
	TopicID                    uuid.UUID
	Start                      int64
	Staged                     uint64
	MarkersEnd                 int64
	Compaction                 sieve.Progress
}

const crcSize = 4

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	summarySize = int64(binary.Size(segment.Summary{}))
	notesSize   = int64(binary.Size(producer.Notes{}))
	holdSize    = int64(binary.Size(producer.Hold{}))
)

// Encode returns the content of the file.
func (m Manifest) Encode() []byte {
	h := header{
		Segments: int64(len(m.Segments)), Producers: int64(len(m.Producers)), Holds: int64(len(m.Past.Holds)),
		TopicID: m.TopicID, Start: m.Start, Staged: m.Staged, MarkersEnd: m.Past.MarkersEnd, Compaction: m.Compaction,
	}
	var data []byte
	for _, part := range []any{h, m.Segments, m.Producers, m.Past.Holds} {
		data, _ = binary.Append(data, binary.BigEndian, part) // fails only for types without a fixed size
	}
	binary.BigEndian.PutUint32(data, crc32.Checksum(data[crcSize:], castagnoli))
	return data
}

// Decode undoes Encode.
func Decode(data []byte) (Manifest, error) {
	var h header
	at, err := binary.Decode(data, binary.BigEndian, &h)
	if err != nil || h.CRC != crc32.Checksum(data[crcSize:], castagnoli) ||
		h.Segments < 1 || h.Producers < 0 || h.Holds < 0 || max(h.Segments, h.Producers, h.Holds) > int64(len(data)) ||
		h.Segments*summarySize+h.Producers*notesSize+h.Holds*holdSize != int64(len(data)-at) {
		return Manifest{}, errors.New("its size or CRC is wrong")
	}
	m := Manifest{
		TopicID: h.TopicID, Start: h.Start, Staged: h.Staged, Compaction: h.Compaction,
		Segments: make([]segment.Summary, h.Segments), Producers: make([]producer.Notes, h.Producers),
		Past: producer.Past{MarkersEnd: h.MarkersEnd, Holds: make([]producer.Hold, h.Holds)},
	}
	for _, part := range []any{m.Segments, m.Producers, m.Past.Holds} {
		n, err := binary.Decode(data[at:], binary.BigEndian, part)
		if err != nil {
			return Manifest{}, err
		}
		at += n
	}
	return m, nil
}
