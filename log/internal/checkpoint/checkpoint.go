// Package checkpoint encodes and decodes the text files that Kafka keeps beside its segments. It does no I/O.
package checkpoint

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm/klamm/internal/uuid"
)

// The names of the files.
const (
	RecoveryPointsFile = "recovery-point-offset-checkpoint"
	TopicIDFile        = "partition.metadata"

	// StartFile stands in for a lost manifest. That it exists says that the log's offsets may have gaps, or start above 0.
	// It holds the log's start if that lies within a segment, and otherwise 0.
	StartFile = "klamm.start"
)

// EncodeLines returns a checkpoint: the version 0, the number of entries, and the entries, each on a line.
func EncodeLines(entries []string) []byte {
	data := fmt.Appendf(nil, "0\n%d\n", len(entries))
	for _, entry := range entries {
		data = append(append(data, entry...), '\n')
	}
	return data
}

// DecodeLines gives each entry of a checkpoint to parse.
func DecodeLines(data []byte, parse func(entry string) error) error {
	lines := strings.Split(string(data), "\n")
	count := len(lines) - 3
	if count < 0 || lines[0] != "0" || lines[1] != strconv.Itoa(count) || lines[len(lines)-1] != "" {
		return errors.New("it must have a line 0, a line with the number of entries, and a line for each")
	}
	for i, entry := range lines[2 : 2+count] {
		if err := parse(entry); err != nil {
			return fmt.Errorf("line %d: %w", i+3, err)
		}
	}
	return nil
}

// Partition names a log.
type Partition struct {
	Topic string
	Index int32
}

// String returns the name of the partition's folder.
func (p Partition) String() string { return p.Topic + "-" + strconv.Itoa(int(p.Index)) }

// ParsePartition undoes String.
func ParsePartition(folder string) (Partition, bool) {
	dash := strings.LastIndexByte(folder, '-')
	index, err := strconv.ParseInt(folder[dash+1:], 10, 32)
	p := Partition{Topic: folder[:max(dash, 0)], Index: int32(index)}
	return p, dash > 0 && err == nil && p.String() == folder
}

// EncodeOffsets returns a checkpoint with entries "<topic> <partition> <offset>".
func EncodeOffsets(offsets map[Partition]int64) []byte {
	entries := make([]string, 0, len(offsets))
	for p, offset := range offsets {
		entries = append(entries, fmt.Sprintf("%s %d %d", p.Topic, p.Index, offset))
	}
	slices.Sort(entries)
	return EncodeLines(entries)
}

// DecodeOffsets undoes EncodeOffsets.
func DecodeOffsets(data []byte) (map[Partition]int64, error) {
	offsets := map[Partition]int64{}
	err := DecodeLines(data, func(entry string) error {
		fields := strings.Fields(entry)
		if len(fields) != 3 {
			return errors.New("want a topic, a partition and an offset")
		}
		index, indexErr := strconv.ParseUint(fields[1], 10, 31)
		offset, offsetErr := strconv.ParseUint(fields[2], 10, 63)
		offsets[Partition{Topic: fields[0], Index: int32(index)}] = int64(offset)
		return errors.Join(indexErr, offsetErr)
	})
	if err != nil {
		return nil, err
	}
	return offsets, nil
}

const topicIDPrefix = "version: 0\ntopic_id: "

// EncodeTopicID returns the content of partition.metadata.
func EncodeTopicID(id uuid.UUID) []byte { return []byte(topicIDPrefix + id.String()) }

// DecodeTopicID undoes EncodeTopicID.
func DecodeTopicID(data []byte) (uuid.UUID, error) {
	text, ok := strings.CutPrefix(string(data), topicIDPrefix)
	if !ok {
		return uuid.UUID{}, fmt.Errorf("it must begin with %q", topicIDPrefix)
	}
	return uuid.Parse(text)
}

// EncodeStart returns the content of the StartFile.
func EncodeStart(offset int64) []byte { return EncodeLines([]string{strconv.FormatInt(offset, 10)}) }

// DecodeStart undoes EncodeStart.
func DecodeStart(data []byte) (offset int64, err error) {
	err = DecodeLines(data, func(entry string) (err error) {
		offset, err = strconv.ParseInt(entry, 10, 64)
		return err
	})
	return offset, err
}
