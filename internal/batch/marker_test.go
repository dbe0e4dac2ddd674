package batch

import (
	"encoding/hex"
	"testing"
)

func TestMarkerHasKafkasLayout(t *testing.T) {
	for commit, kind := range map[bool]string{false: "0000", true: "0001"} {
		want := Marker{ProducerID: 7, ProducerEpoch: 2, Commit: commit, CoordinatorEpoch: 5}
		b := want.Build(1000)
		if got, record := hex.EncodeToString(b[HeaderSize:]), "20000000"+"080000"+kind+"0c000000000005"+"00"; got != record {
			t.Errorf("the record is %s, want %s", got, record)
		}
		if !b.ValidCRC() || !b.Control() || !b.Transactional() || b.BaseSequence() != -1 || b.MaxTimestamp() != 1000 {
			t.Errorf("the header is %x", b[:HeaderSize])
		}
		if got, ok := b.Marker(); !ok || got != want {
			t.Errorf("got %+v and %t, want %+v", got, ok, want)
		}
	}
}

func TestOnlyAControlBatchWithAMarkersRecordIsAMarker(t *testing.T) {
	record := func(flags byte, key, value string) Batch {
		var b Builder
		b.Add(0, []byte(key), []byte(value))
		return b.build(Producer{}, flags)
	}
	const commit, value = "\x00\x00\x00\x01", "\x00\x00\x00\x00\x00\x00"
	for name, b := range map[string]Batch{
		"a user's record": record(flagTransactional, commit, value),
		"another type":    record(flagControl, "\x00\x00\x00\x02", value),
		"a short key":     record(flagControl, commit[:3], value),
		"a short value":   record(flagControl, commit, value[:5]),
		"no record":       Marker{}.Build(0).emptied(),
		"only its header": Marker{}.Build(0)[:HeaderSize],
	} {
		if m, ok := b.Marker(); ok {
			t.Errorf("%s gives %+v", name, m)
		}
	}
}

func TestCoordinatorsBatchIsTransactional(t *testing.T) {
	var builder Builder
	builder.Add(0, nil, nil)
	if b := builder.BuildTransactional(7, 2); !b.ValidCRC() || !b.Transactional() || b.Control() || b.ProducerID() != 7 || b.ProducerEpoch() != 2 {
		t.Errorf("the header is %x", b[:HeaderSize])
	}
}
