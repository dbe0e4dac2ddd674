package batch

import "encoding/binary"

// Marker ends a producer's transaction on one partition. It is the only record of a control batch:
//
//	key    int16 version, int16 type (0 abort, 1 commit)
//	value  int16 version, int32 coordinator epoch
type Marker struct {
	ProducerID       int64
	ProducerEpoch    int16
	Commit           bool
	CoordinatorEpoch int32
}

const (
	markerKeySize, markerValueSize = 4, 6
	afterVersion                   = 2
	abortType, commitType          = 0, 1
)

// Build returns the marker as a new batch at offset 0.
func (m Marker) Build(nowMs int64) Batch {
	var key [markerKeySize]byte
	var value [markerValueSize]byte
	if m.Commit {
		binary.BigEndian.PutUint16(key[afterVersion:], commitType)
	}
	binary.BigEndian.PutUint32(value[afterVersion:], uint32(m.CoordinatorEpoch))
	var builder Builder
	builder.Add(nowMs, key[:], value[:])
	return builder.build(Producer{ID: m.ProducerID, Epoch: m.ProducerEpoch, Sequence: -1}, flagTransactional|flagControl)
}

// Marker returns the marker that b holds, if it is a whole control batch with one. Later versions may add fields.
func (b Batch) Marker() (Marker, bool) {
	if !b.Control() {
		return Marker{}, false
	}
	return b.readMarker()
}

func (b Batch) readMarker() (m Marker, ok bool) {
	err := b.Walk(func(r Record) bool {
		if len(r.Key) < markerKeySize || len(r.Value) < markerValueSize {
			return false
		}
		if kind := binary.BigEndian.Uint16(r.Key[afterVersion:]); kind == abortType || kind == commitType {
			m, ok = Marker{b.ProducerID(), b.ProducerEpoch(), kind == commitType, int32(binary.BigEndian.Uint32(r.Value[afterVersion:]))}, true
		}
		return false
	})
	return m, ok && err == nil
}
