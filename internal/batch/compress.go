package batch

import (
	"bufio"
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Compression is a codec and its level, as in compression.gzip.level, compression.lz4.level and compression.zstd.level.
type Compression struct {
	Codec Codec
	Level int
}

const (
	defaultLZ4Level  = 9
	defaultZstdLevel = 3
)

func (c Codec) atDefaultLevel() Compression {
	return Compression{c, [...]int{Gzip: gzip.DefaultCompression, LZ4: defaultLZ4Level, Zstd: defaultZstdLevel}[c]}
}

// An encoder takes megabytes, so only so many work at once: one for each inflater, lest a bomb hold up ordinary
// batches. Whoever needs both takes the inflater first.
var (
	compressing = make(chan struct{}, min(runtime.GOMAXPROCS(0), 8)+2)
	compressors = sync.Pool{New: func() any { return &compressor{input: bufio.NewWriterSize(nil, xerialBlockSize)} }}
)

// compressor keeps the encoder that it last used for each codec.
type compressor struct {
	input    *bufio.Writer // records come in small pieces
	output   struct{ io.Writer }
	encoders [Zstd + 1]encoder
	levels   [Zstd + 1]int
}

type encoder interface {
	io.WriteCloser
	Reset(io.Writer)
}

// compress sends what fill writes to out, as one compressed stream.
func (c Compression) compress(out io.Writer, fill func(io.Writer) error) error {
	if c.Codec == None {
		return fill(out)
	}
	compressing <- struct{}{}
	defer func() { <-compressing }()
	z := compressors.Get().(*compressor)
	if z.encoders[c.Codec] == nil || z.levels[c.Codec] != c.Level {
		z.encoders[c.Codec], z.levels[c.Codec] = c.newEncoder(), c.Level
	}
	e := z.encoders[c.Codec]
	z.output.Writer = out
	defer func() {
		z.output.Writer = nil // or the pool would keep the batch alive
		compressors.Put(z)
	}()
	e.Reset(&z.output)
	z.input.Reset(e)

	if err := fill(z.input); err != nil {
		return err
	}
	if err := z.input.Flush(); err != nil {
		return err
	}
	return e.Close()
}

func (c Compression) newEncoder() encoder {
	switch c.Codec {
	case Gzip:
		return must(gzip.NewWriterLevel(nil, c.Level))
	case Snappy:
		return new(snappyEncoder)
	case LZ4:
		frame := lz4.NewWriter(nil)
		check(frame.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false), lz4.CompressionLevelOption(lz4Level(c.Level))))
		return frame
	case Zstd:
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstdLevel(c.Level)), zstd.WithWindowSize(mib),
			zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false)))
	default:
		panic("batch: cannot compress with " + c.Codec.String())
	}
}

// In Kafka the default level stands for the fast compressor, and every other for a level of the thorough one.
func lz4Level(level int) lz4.CompressionLevel {
	if level == defaultLZ4Level {
		return lz4.Fast
	}
	thorough := [...]lz4.CompressionLevel{
		lz4.CCompatLevel2, lz4.CCompatLevel3, lz4.CCompatLevel4, lz4.CCompatLevel5, lz4.CCompatLevel6, lz4.CCompatLevel7,
		lz4.CCompatLevel8, lz4.CCompatLevel9, lz4.CCompatLevel10, lz4.CCompatLevel11, lz4.CCompatLevel12,
	}
	return thorough[min(max(level, 2), 12)-2]
}

// To zstd, 0 means the default. The library has a few levels for zstd's many, and its last costs too much memory.
func zstdLevel(level int) zstd.EncoderLevel {
	if level == 0 {
		level = defaultZstdLevel
	}
	return min(zstd.EncoderLevelFromZstd(level), zstd.SpeedBestCompression)
}

// check and must are for calls that only a bug of ours can fail: validated options, writes to memory.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
