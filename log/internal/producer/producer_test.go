package producer

import (
	"encoding/hex"
	"math"
	"slices"
	"testing"

	"github.com/klamm/klamm/internal/batch"
)

func at(offset int64, p batch.Producer) batch.Batch {
	builder := batch.Builder{Producer: &p}
	builder.Add(1000, nil, nil)
	b := builder.Build()
	b.SetBaseOffset(offset)
	return b
}

func TestTableForgetsTheIdlestProducersAtItsLimit(t *testing.T) {
	var table Table
	for id := range int64(Max) {
		table.Record(at(id, batch.Producer{ID: id}), 0, 0)
	}
	table.Record(at(Max, batch.Producer{ID: 0, Sequence: 1}), 0, 0)
	if forgotten := table.Record(at(Max+1, batch.Producer{ID: Max}), 0, 0).Forgotten; forgotten != Max/10 {
		t.Errorf("forgot %d producers", forgotten)
	}
	for id, want := range map[int64]bool{0: true, 1: false, Max / 10: false, Max/10 + 1: true, Max: true} {
		if _, known, _ := table.Check(at(0, batch.Producer{ID: id}), Terms{}); known != want {
			t.Errorf("producer %d: known is %t", id, known)
		}
	}
}

func TestOvertakenBatchIsNotTakenForOneWhoseSequenceHasComeRound(t *testing.T) {
	var table Table
	for i := range int32(6) {
		table.Record(at(int64(i), batch.Producer{ID: 1, Sequence: i}), 1, 0)
	}
	if _, known, _ := table.Check(at(0, batch.Producer{ID: 1}), Terms{}); !known {
		t.Error("the old leader's batch is forgotten")
	}
	table.Record(at(math.MaxInt32, batch.Producer{ID: 1, Sequence: math.MaxInt32}), 1, 0)
	if _, known, err := table.Check(at(0, batch.Producer{ID: 1}), Terms{}); known || err != nil {
		t.Errorf("the next batch: known is %t, %v", known, err)
	}
}

func TestProducerWithoutAnEpochHasNoSequenceCheck(t *testing.T) {
	var table Table
	table.Record(at(0, batch.Producer{ID: 1, Epoch: -1}), 0, 0)
	for _, epoch := range []int16{-1, 0} {
		if _, _, err := table.Check(at(1, batch.Producer{ID: 1, Epoch: epoch, Sequence: 9}), Terms{}); err != nil {
			t.Error(err)
		}
	}
}

func TestSnapshotHasKafkasLayoutAndEveryBatch(t *testing.T) {
	var table Table
	table.Record(at(8, batch.Producer{ID: 7, Epoch: 2, Sequence: 3}), 0, 0)
	const want = "00000001" + "0000000000000007" + "0002" + "00000003" + "0000000000000008" + "00000000" +
		"00000000000003e8" + "ffffffff" + "ffffffffffffffff"
	if got := hex.EncodeToString(EncodeSnapshot(table.States())[crcEnd:]); got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	for i := range int32(12) {
		table.Record(at(9+int64(i), batch.Producer{ID: int64(i % 2), Sequence: i / 2}), 0, 0)
	}
	states := table.States()
	for i := range states {
		states[i].Since = 0 // the manifest has that
	}
	data := EncodeSnapshot(states)
	if got, err := DecodeSnapshot(data); err != nil || !slices.Equal(got, states) {
		t.Errorf("got %v and %v, want %v", got, err, states)
	}
	for i := range data {
		changed := slices.Clone(data)
		changed[i] ^= 1
		for _, bad := range [][]byte{changed, data[:i]} {
			if _, err := DecodeSnapshot(bad); err == nil {
				t.Fatalf("a snapshot that is changed or cut at byte %d was believed", i)
			}
		}
	}
}

func TestProducerWithAnOpenTransactionIsNeverForgotten(t *testing.T) {
	var table Table
	var builder batch.Builder
	builder.Add(0, nil, nil)
	table.Record(builder.BuildTransactional(0, 0), 0, 0)
	for id := range int64(Max) {
		table.Record(at(1+id, batch.Producer{ID: 1 + id}), 0, 0)
	}
	if n := len(table.States()); n >= Max || !table.Open(0, 0) {
		t.Errorf("it has %d producers, and open is %t", n, table.Open(0, 0))
	}
}

func TestSnapshotHasTransactionsWhereKafkaHasThem(t *testing.T) {
	var table Table
	table.Record(batch.Marker{ProducerID: 7, ProducerEpoch: 2, CoordinatorEpoch: 5}.Build(1000), 0, 0)
	const front = "00000001" + "0000000000000007" + "0002"
	check := func(want string) {
		t.Helper()
		if got := hex.EncodeToString(EncodeSnapshot(table.States())[crcEnd:]); got != front+want {
			t.Errorf("got %s, want %s", got, front+want)
		}
	}
	check("ffffffff" + "ffffffffffffffff" + "00000000" + "00000000000003e8" + "00000005" + "ffffffffffffffff")
	var builder batch.Builder
	builder.Add(1000, nil, nil)
	b := builder.BuildTransactional(7, 2)
	b.SetBaseOffset(8)
	table.Record(b, 0, 0)
	check("00000000" + "0000000000000008" + "00000000" + "00000000000003e8" + "00000005" + "0000000000000008")
}
