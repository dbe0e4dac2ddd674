package batch

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

const noHorizon = -1

// Filter returns b with only the records that keep accepts, as Kafka's cleaner writes it: with the same offsets,
// sequence numbers, producer, epoch, codec and record timestamps. It returns b itself if nothing changes. keep sees
// each record once, on the terms of Walk.
//
// deleteHorizonMs becomes the batch's DeleteHorizon; -1 leaves that as it is. A batch with no record left is a bare
// header, which keeps its max timestamp, and has neither a codec nor a horizon.
func (b Batch) Filter(keep func(Record) bool, deleteHorizonMs int64) (Batch, error) {
	var kept []bool
	err := b.Walk(func(r Record) bool {
		kept = append(kept, keep(r))
		return true
	})
	if err != nil {
		return nil, err
	}
	horizon, _ := b.DeleteHorizon()
	switch {
	case len(kept) == 0:
		return b, nil
	case !slices.Contains(kept, true):
		return b.emptied(), nil
	case deleteHorizonMs != noHorizon && deleteHorizonMs != horizon:
		horizon = deleteHorizonMs
	case !slices.Contains(kept, false):
		return b, nil
	}
	return b.rewrite(b.Codec().atDefaultLevel(), horizon, math.MaxInt32, func(i int32) bool { return kept[i] })
}

func (b Batch) emptied() Batch {
	empty := slices.Clone(b[:HeaderSize])
	empty[atFlags] &^= codecMask | flagDeleteHorizon
	empty.putInt64(atBaseTimestamp, noTimestamp)
	empty.finish(0)
	return empty
}

func (b Batch) recompress(to Compression, maxBytes int) (Batch, error) {
	rewritten, err := b.rewrite(to, noHorizon, maxBytes, func(int32) bool { return true })
	if errors.Is(err, errFull) {
		return nil, errcode.New(kerr.MessageTooLarge,
			"once compression.type has changed its codec from %v to %v, the batch is above max.message.bytes, %d", b.Codec(), to.Codec, maxBytes)
	}
	return rewritten, err
}

// rewrite streams the wanted records into a new batch, and never holds more of them than that. Their timestamps then
// count from the horizon, or without one from the first record's. All else in them is copied as it is.
func (b Batch) rewrite(to Compression, horizon int64, maxBytes int, wanted func(index int32) bool) (Batch, error) {
	out := boundedBuffer{bytes: append(make([]byte, 0, b.Size()), b[:HeaderSize]...), limit: maxBytes}
	var copied recordCopier
	err := b.scan(math.MaxInt64, func(c cursor) error {
		out.bytes = out.bytes[:HeaderSize]
		return to.compress(&out, func(w io.Writer) error {
			copied = recordCopier{from: b, to: w, baseTimestamp: horizon, hasBase: horizon != noHorizon, maxTimestamp: noTimestamp}
			for i := range b.RecordCount() {
				if err := copied.next(&c, wanted(i)); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}

	rewritten := Batch(out.bytes)
	rewritten[atFlags] = b[atFlags]&^(codecMask|flagDeleteHorizon) | byte(to.Codec)
	if horizon != noHorizon {
		rewritten[atFlags] |= flagDeleteHorizon
	}
	rewritten.putInt64(atBaseTimestamp, copied.baseTimestamp)
	rewritten.putInt64(atMaxTimestamp, copied.maxTimestamp)
	rewritten.finish(copied.count)
	return rewritten, nil
}

// recordCopier moves records that are known to be well-formed onto another base timestamp.
type recordCopier struct {
	from Batch
	to   io.Writer

	count         int32
	hasBase       bool
	baseTimestamp int64
	maxTimestamp  int64
	front         [maxVarintBytes + 1 + maxVarlongBytes]byte
}

func (r *recordCopier) next(c *cursor, wanted bool) error {
	length, err := c.recordLength()
	if err != nil {
		return err
	}
	end := c.position() + int64(length)
	c.skip(1) // attributes
	timestamp := r.from.timestampOf(&outline{timestampDelta: c.varlong()})
	rest := int(end - c.position())
	if !wanted || c.err != nil {
		c.skip(rest)
		return c.err
	}

	if !r.hasBase {
		r.baseTimestamp, r.hasBase = timestamp, true
	}
	r.maxTimestamp = max(r.maxTimestamp, timestamp)
	r.count++
	delta := timestamp - r.baseTimestamp
	front := binary.AppendVarint(r.front[:0], int64(1+varintSize(delta)+rest))
	front = binary.AppendVarint(append(front, 0), delta)
	if _, err := r.to.Write(front); err != nil {
		return err
	}
	return c.copyTo(r.to, rest)
}

var errFull = errors.New("the rewritten batch is too large")

type boundedBuffer struct {
	bytes []byte
	limit int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(p) > b.limit-len(b.bytes) {
		return 0, errFull
	}
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}
