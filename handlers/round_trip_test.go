package handlers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
)

// roundTrip produces a batch of 100-byte records over loopback, and fetches it back.
func roundTrip(t testing.TB, c *brokertest.Conn, records int) (run func(), bytes int) {
	produce, fetch := produceRequest("t", 0, batchOf(slices.Repeat([]string{strings.Repeat("v", 100)}, records)...)), fetchRequest("t", 0)
	size := len(produce.Topics[0].Partitions[0].Records)
	return func() {
		fetch.Topics[0].Partitions[0].FetchOffset = produced(c, produce).BaseOffset
		if got := brokertest.Call[*kmsg.FetchResponse](c, fetch).Topics[0].Partitions[0]; len(got.RecordBatches) != size {
			t.Fatalf("fetched %d bytes of %d, with error %d", len(got.RecordBatches), size, got.ErrorCode)
		}
	}, size
}

func TestAllocationsDoNotGrowWithRecords(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	few, _ := roundTrip(t, c, 200)
	many, _ := roundTrip(t, c, 2000)
	// The slack is for pools, which the race detector and the collector empty at random.
	if few, many := testing.AllocsPerRun(50, few), testing.AllocsPerRun(50, many); many > few+10 {
		t.Errorf("%v allocations for 200 records, and %v for 2000", few, many)
	}
}

func BenchmarkProduceAndFetch(b *testing.B) {
	for _, records := range []int{1, 150, 9000} {
		b.Run(fmt.Sprint(records, " records"), func(b *testing.B) {
			_, c := brokerWithTopic(b, 1)
			run, size := roundTrip(b, c, records)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
