package log

import (
	"errors"
	"io/fs"

	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log/internal/checkpoint"
)

// watermarksFile is like Kafka's replication-offset-checkpoint, but names topics by id, so that a topic which was made
// again does not inherit a watermark.
const watermarksFile = "klamm.high-watermarks"

// PartitionID names a partition of one particular topic.
type PartitionID struct {
	Topic uuid.UUID
	Index int32
}

// SaveWatermarks durably replaces the high watermarks that the folder remembers.
func (d *Dir) SaveWatermarks(watermarks map[PartitionID]int64) error {
	offsets := make(map[checkpoint.Partition]int64, len(watermarks))
	for id, offset := range watermarks {
		offsets[checkpoint.Partition{Topic: id.Topic.String(), Index: id.Index}] = offset
	}
	return d.root.Replace(watermarksFile, checkpoint.EncodeOffsets(offsets))
}

// Watermarks returns what was saved last. Without them, readers only wait until the followers have fetched.
func (d *Dir) Watermarks() map[PartitionID]int64 {
	var offsets map[checkpoint.Partition]int64
	data, err := d.root.ReadFile(watermarksFile)
	if err == nil {
		offsets, err = checkpoint.DecodeOffsets(data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.logger.Warn("a file cannot be read and is ignored", "file", d.root.Path(watermarksFile), "cause", err)
	}
	watermarks := make(map[PartitionID]int64, len(offsets))
	for name, offset := range offsets {
		if topic, err := uuid.Parse(name.Topic); err == nil {
			watermarks[PartitionID{topic, name.Index}] = offset
		}
	}
	return watermarks
}
