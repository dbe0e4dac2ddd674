package batch

import (
	"fmt"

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
		return errcode.New(kerr.UnknownServerError, "unknown compression codec %d", int8(c))
	}
	return nil
}
