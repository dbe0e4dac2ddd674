package producer

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/klamm/klamm/internal/fuzztest"
)

// FuzzSnapshot holds that a file with a right CRC gives each producer its last entry, as it does in Kafka, and that
// what is read can be written and read again.
func FuzzSnapshot(f *testing.F) {
	busy, idle := newState(7, 0), newState(9, 0)
	for i := range int32(6) {
		busy.apply(event{epoch: 2, Stored: Stored{LastOffset: int64(2*i + 1), Timestamp: 1000, LastSequence: 2*i + 1, OffsetDelta: 1}})
	}
	f.Add(EncodeSnapshot([]State{*busy, *idle}))
	f.Add(EncodeSnapshot(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if data = slices.Clone(data); len(data) >= crcEnd {
			binary.BigEndian.PutUint32(data[crcStart:], crc32.Checksum(data[crcEnd:], castagnoli))
		}
		var states []State
		var err error
		if fuzztest.Within(t, uint64(1<<20+40*len(data)), func() { states, err = DecodeSnapshot(data) }); err != nil {
			return
		}
		written := EncodeSnapshot(states)
		if again, err := DecodeSnapshot(written); err != nil || !bytes.Equal(EncodeSnapshot(again), written) {
			t.Fatalf("%+v became %+v, %v", states, again, err)
		}
		if len(states) > 0 {
			var want snapshotEntry
			_, _ = binary.Decode(data[len(data)-entrySize:], binary.BigEndian, &want)
			got := states[len(states)-1]
			if epoch, last := got.Last(); got.ID != want.ProducerID || epoch != want.Epoch || got.TransactionStart != want.TransactionStart ||
				want.LastOffset != None && (last.LastOffset != want.LastOffset || last.LastSequence != want.LastSequence) {
				t.Errorf("the last entry is %+v, and gives %+v", want, got)
			}
		}
	})
}
