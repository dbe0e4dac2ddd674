package record_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/fuzztest"
	"github.com/klamm/klamm/internal/uuid"
)

// FuzzRecords holds that a record is read in bounded memory, and written so as to read the same.
func FuzzRecords(f *testing.F) {
	at, p := record.TopicPartition{Topic: "t", Partition: 3}, record.Partition{Topic: uuid.UUID{1}, Index: 2}
	consumer := func(kind record.Kind, value record.ConsumerValue) record.Record {
		return record.Consumer{ConsumerKey: record.ConsumerKey{Kind: kind, Group: "g", Member: "m"}, Value: value}
	}
	for _, r := range []record.Record{
		record.Offset{Group: "g", TopicPartition: at, Commit: &record.Commit{Offset: 5, Metadata: "m", ExpireMs: record.NoExpiry, TopicID: p.Topic}},
		record.Offset{Group: "g", TopicPartition: at, Commit: &record.Commit{Offset: 5, ExpireMs: 1000}},
		record.Group{Group: "g", Generation: &record.Generation{Protocol: new("range"), Members: []record.Member{{MemberID: "m", Assignment: []byte("a")}}}},
		consumer(record.EpochKind, record.Epoch{Epoch: 1, TopicsHash: 2}),
		consumer(record.TargetEpochKind, record.TargetEpoch{Epoch: 1, TimeMs: 2}),
		consumer(record.TargetKind, record.Target{p}),
		consumer(record.HoldingKind, &record.Holding{Epoch: 2, Progress: record.Revoking, Assigned: record.Grants{p: 1}, Revoking: record.Grants{{}: 2}}),
		consumer(record.ProfileKind, &record.Profile{RackID: new("r"), Topics: []string{"a", "b"}, Regex: "t.*", Classic: &record.ClassicProfile{
			Protocols: []record.Protocol{{Name: "range", Metadata: []byte("m")}},
		}}),
	} {
		key, value := r.Encode()
		f.Add(key, value)
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		if len(value) == 0 {
			value = nil
		}
		var r record.Record
		var err error
		if fuzztest.Within(t, uint64(1<<20+200*len(value)), func() { r, err = record.Decode(key, value) }); err != nil {
			return
		}
		key, written := r.Encode()
		again, err := record.Decode(key, written)
		if err != nil || (written == nil) != (value == nil) {
			t.Fatalf("%+v is written as %x, which gives %v", r, written, err)
		}
		// The others are written in the newest version, which has other defaults.
		if _, exact := r.(record.Consumer); exact && !reflect.DeepEqual(again, r) {
			t.Errorf("%+v became %+v", r, again)
		}
		if keyAgain, twice := again.Encode(); !bytes.Equal(keyAgain, key) || !bytes.Equal(twice, written) {
			t.Errorf("%x: %x became %x: %x", key, written, keyAgain, twice)
		}
	})
}
