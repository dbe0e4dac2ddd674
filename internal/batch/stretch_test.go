package batch

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"
)

func randomRecords(random *rand.Rand, count int) (chunk []byte) {
	text := func(b []byte, least int) []byte {
		size := least + random.IntN(1<<random.IntN(8))
		return append(binary.AppendVarint(b, int64(size)), make([]byte, max(size, 0))...)
	}
	for i := range count {
		body := binary.AppendVarint([]byte{0}, random.Int64N(400)-200)
		body = text(text(binary.AppendVarint(body, int64(i)), -1), -1)
		headers := random.IntN(3)
		body = binary.AppendVarint(body, int64(headers))
		for range headers {
			body = text(text(body, 0), -1)
		}
		chunk = append(binary.AppendVarint(chunk, int64(len(body))), body...)
	}
	return chunk
}

func TestAStretchHoldsOnlyWhatTheCursorReadsAlike(t *testing.T) {
	const count = 3
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 20_000 {
		chunk := randomRecords(random, count)
		if s := stretchAt(chunk, 0, count); s.records != count || s.bytes != len(chunk) {
			t.Fatalf("round %d: of the sound records %x, the stretch is %+v", round, chunk, s)
		}
		chunk[random.IntN(len(chunk))] = byte(random.IntN(1 << (1 + random.IntN(8))))
		chunk = chunk[:len(chunk)-random.IntN(2)]

		got := stretchAt(chunk, 0, count)
		want := stretch{records: got.records, minDelta: math.MaxInt, maxDelta: math.MinInt}
		c := cursor{chunk: chunk}
		for i := range got.records {
			var o outline
			length, err := c.recordLength()
			if err == nil {
				err = c.recordBody(length, &o)
			}
			if err != nil || o.offsetDelta != i {
				t.Fatalf("round %d: record %d of %x is in the stretch, with the offset delta %d and the fault %v", round, i, chunk, o.offsetDelta, err)
			}
			want.minDelta, want.maxDelta = min(want.minDelta, int(o.timestampDelta)), max(want.maxDelta, int(o.timestampDelta))
			want.bytes, want.nullKey = c.at, want.nullKey || o.key.size < 0
		}
		if got != want {
			t.Fatalf("round %d: of %x the stretch is %+v, and the cursor finds %+v", round, chunk, got, want)
		}
	}
}
