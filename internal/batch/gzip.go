package batch

import (
	"bytes"

	"github.com/klauspost/compress/gzip"
)

type gzipDecoder struct {
	input  bytes.Reader
	reader gzip.Reader
}

func (d *gzipDecoder) open(_ *inflater, compressed []byte) error {
	d.input.Reset(compressed)
	return d.reader.Reset(&d.input)
}

func (d *gzipDecoder) next(in *inflater) ([]byte, error) { return in.readChunk(&d.reader) }
