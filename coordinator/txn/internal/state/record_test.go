package state

import (
	"reflect"
	"testing"
	"time"

	"github.com/klamm/klamm/internal/fuzztest"
	"github.com/klamm/klamm/internal/metadata"
)

// FuzzRecords holds that a record is read in bounded memory, has a status with a name, and is written so as to read
// the same.
func FuzzRecords(f *testing.F) {
	partitions := metadata.PartitionSet{{Topic: "a"}, {Topic: "a", Partition: 1}, {Topic: "b"}}
	for _, t := range []*Transaction{
		nil,
		{Producer: Producer{7, 1}, LastEpoch: None, PreviousID: None, NextID: None, Status: CompleteAbort, Timeout: time.Minute},
		{Producer: Producer{7, 3}, LastEpoch: 2, PreviousID: 6, NextID: 8, Status: PrepareCommit, EpochPerTransaction: true, Partitions: partitions},
	} {
		key, value := Record{ID: "x", Transaction: t}.Encode()
		f.Add(key, value)
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		if len(value) == 0 {
			value = nil
		}
		var r Record
		var err error
		if fuzztest.Within(t, uint64(1<<20+200*len(value)), func() { r, err = Decode(key, value) }); err != nil {
			return
		}
		if again, err := Decode(r.Encode()); err != nil || !reflect.DeepEqual(again, r) || value != nil && r.Transaction.Status.String() == "" {
			t.Errorf("%+v became %+v, %v", r.Transaction, again.Transaction, err)
		}
	})
}
