package batch

// Compression is a codec, and a level as compression.gzip.level, compression.lz4.level or compression.zstd.level gives it.
type Compression struct {
	Codec Codec
	Level int
}
