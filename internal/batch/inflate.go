package batch

import (
	"errors"
	"io"
	"math"
	"runtime"
	"weak"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/buffer"
	"github.com/klamm/klamm/internal/errcode"
)

const mib = 1 << 20

// A lane is a queue for a fixed number of inflaters, which bounds their memory however many batches arrive.
//
// What a batch inflates to is known only afterwards. So each starts in the first lane, and one that outgrows a lane
// starts over at the back of the next. Bombs end up waiting for each other in the last, having delayed ordinary
// batches no more than an ordinary batch does.
type lane struct {
	maxBytes  int64 // of inflated records
	windowLog int   // of the history that zstd may refer to
	whole     bool  // there is room for all the records at once
	// The pointers are weak so that a broker at rest gives the memory back.
	idle chan weak.Pointer[inflater]
}

// Clients on their defaults stay within the first lane.
var lanes = []lane{
	newLane(min(runtime.GOMAXPROCS(0), 8), 1*mib, 27),
	newLane(1, 8*mib, 23),
	newLane(1, math.MaxInt64, 24),
}

func newLane(inflaters int, maxBytes int64, windowLog int) lane {
	idle := make(chan weak.Pointer[inflater], inflaters)
	for range inflaters {
		idle <- weak.Pointer[inflater]{}
	}
	return lane{maxBytes, windowLog, maxBytes <= mib, idle}
}

var errOutgrown = errors.New("the batch needs a larger lane")

// scan gives read a cursor at the first record, and may do so again if that cursor fails with errOutgrown.
func (b Batch) scan(maxInflatedBytes int64, read func(cursor) error) error {
	if b.Codec() == None {
		return read(cursor{chunk: b[HeaderSize:b.Size()]})
	}
	if err := b.Codec().known(); err != nil {
		return err
	}
	for _, l := range lanes {
		if err := l.scan(b, maxInflatedBytes, read); !errors.Is(err, errOutgrown) {
			return err
		}
	}
	panic("batch: outgrew the last lane, which has no bound")
}

func (l lane) scan(b Batch, maxInflatedBytes int64, read func(cursor) error) error {
	slot := <-l.idle
	defer func() { l.idle <- slot }()
	in := slot.Value()
	if in == nil {
		in = &inflater{lane: l}
		slot = weak.Make(in)
	}
	in.codec, in.maxBytes, in.inflated = b.Codec(), maxInflatedBytes, 0
	defer in.forgetInput()
	defer in.releaseLarge()
	if err := in.decoder().open(in, b[HeaderSize:b.Size()]); err != nil {
		return in.explain(err)
	}
	return read(cursor{source: in})
}

// A decoder turns one codec's stream into chunks, each valid until the next. After the last it answers io.EOF.
type decoder interface {
	open(in *inflater, compressed []byte) error
	next(in *inflater) ([]byte, error)
}

// inflater holds what is reused from batch to batch. Each part is allocated when first needed.
type inflater struct {
	lane   lane
	buffer []byte
	gzip   gzipDecoder
	snappy snappyDecoder
	lz4    lz4Decoder
	zstd   zstdDecoder

	codec    Codec
	maxBytes int64
	inflated int64
	large    *buffer.Buffer // room for a snappy block above buffer.MaxPooled, until its batch ends
}

func (in *inflater) decoder() decoder {
	return [...]decoder{Gzip: &in.gzip, Snappy: &in.snappy, LZ4: &in.lz4, Zstd: &in.zstd}[in.codec]
}

// forgetInput keeps an inflater that goes on with other codecs from holding a large request in memory.
func (in *inflater) forgetInput() {
	in.gzip.input.Reset(nil)
	in.snappy.rest, in.lz4.rest, in.zstd.input.rest = nil, nil, nil
}

func (in *inflater) next() ([]byte, error) {
	chunk, err := in.decoder().next(in)
	if errors.Is(err, io.EOF) {
		return nil, io.EOF
	}
	if err != nil {
		return nil, in.explain(err)
	}
	in.inflated += int64(len(chunk))
	return chunk, in.expect(in.inflated)
}

// expect fails if the records may not inflate to total bytes here. Asking as soon as a length is declared saves
// doing the work first.
func (in *inflater) expect(total int64) error {
	switch {
	case total > in.maxBytes:
		return errcode.New(kerr.MessageTooLarge,
			"the %v batch inflates to more than klamm.batch.max.inflated.bytes, %d", in.codec, in.maxBytes)
	case total > in.lane.maxBytes:
		return errOutgrown
	}
	return nil
}

// explain gives a decoder's own errors the code that Kafka has for them.
func (in *inflater) explain(err error) error {
	if errors.Is(err, errOutgrown) || errors.Is(err, kerr.MessageTooLarge) {
		return err
	}
	return errcode.New(kerr.UnknownServerError, "cannot inflate the %v records: %s", in.codec, err.Error())
}

// room returns space for a chunk, in place of the one before.
func (in *inflater) room(size int) []byte {
	in.releaseLarge()
	if size > buffer.MaxPooled {
		in.large = buffer.Map(size)
		return in.large.Bytes
	}
	if size > len(in.buffer) {
		in.buffer = make([]byte, buffer.Capacity(size))
	}
	return in.buffer[:size]
}

func (in *inflater) releaseLarge() {
	if in.large != nil {
		in.large.Release()
		in.large = nil
	}
}

// readChunk is next for a codec whose library streams.
func (in *inflater) readChunk(r io.Reader) ([]byte, error) {
	const chunkBytes = 64 << 10 // stays in the processor's cache
	chunk := in.room(chunkBytes)
	n, err := r.Read(chunk)
	if n > 0 && errors.Is(err, io.EOF) {
		err = nil // the next call says it again
	}
	return chunk[:n], err
}
