package batch

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

// Codec is the compression of a batch's records.
type Codec int8

// The codecs, by their numbers in a batch's attributes.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// String returns the codec's name as compression.type spells it.
func (c Codec) String() string {
	if c < None || c > Zstd {
		return fmt.Sprintf("codec %d", int8(c))
	}
	return [...]string{"none", "gzip", "snappy", "lz4", "zstd"}[c]
}

// Kafka does not expect an unknown codec, and so has no better code.
func (c Codec) known() error {
	if c > Zstd {
		return errcode.New(kerr.UnknownServerError, "Unknown compression type id: %d", int8(c))
	}
	return nil
}

var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	return must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true)))
})

// compress appends the compressed records to dst.
func (c Codec) compress(dst, records []byte) []byte {
	out := bytes.NewBuffer(dst)
	var w io.WriteCloser
	switch c {
	case None:
		return append(dst, records...)
	case Snappy:
		return append(dst, snappy.Encode(nil, records)...)
	case Zstd:
		return zstdEncoder().EncodeAll(records, dst)
	case Gzip:
		w = gzip.NewWriter(out)
	case LZ4:
		frame := lz4.NewWriter(out)
		check(frame.Apply(lz4.BlockSizeOption(lz4.Block64Kb)))
		w = frame
	default:
		panic("batch: cannot compress with " + c.String())
	}
	must(w.Write(records))
	check(w.Close())
	return out.Bytes()
}

// check and must are for calls that only a bug of ours can fail: fixed options, writes to memory.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
