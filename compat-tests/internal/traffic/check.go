//go:build compat

package traffic

import (
	"errors"
	"fmt"
)

// maxFindings bounds what one check reports.
const maxFindings = 20

// Position is a place in the topic.
type Position struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

// Record is a record that was read, in the shape that `kcat -J` prints.
type Record struct {
	Position
	Timestamp int64  `json:"ts"`
	Value     string `json:"payload"` // WRITER.SEQUENCE
}

func value(writer, sequence int) string { return fmt.Sprintf("%d.%d", writer, sequence) }

func (r Record) origin() (writer, sequence int, err error) {
	_, err = fmt.Sscanf(r.Value, "%d.%d", &writer, &sequence)
	return writer, sequence, err
}

// History is what the clients were told, and what the topic holds in the end.
type History struct {
	Acknowledged map[string]*Position // by value; nil if the client does not say where
	Read         map[string][]Record  // by reader, in the order of delivery
	Log          []Record             // each partition in order
}

// Check finds records that were lost, duplicated, reordered or made up, in the log or on the way to a reader.
func (h History) Check() error {
	var findings []error
	found := func(format string, args ...any) { findings = append(findings, fmt.Errorf(format, args...)) }
	h.checkLog(found)
	for reader, records := range h.Read {
		h.checkReader(reader, records, found)
	}
	if len(findings) > maxFindings {
		findings = append(findings[:maxFindings], fmt.Errorf("and %d more", len(findings)-maxFindings))
	}
	return errors.Join(findings...)
}

func (h History) checkLog(found func(string, ...any)) {
	stored, next := map[string]Position{}, map[stream]int{}
	for _, r := range h.Log {
		writer, sequence, err := r.origin()
		s := stream{writer, r.Partition}
		_, acknowledged := h.Acknowledged[r.Value]
		if first, twice := stored[r.Value]; twice {
			found("duplicated: %s is at %v and at %v", r.Value, first, r.Position)
			continue
		} else if err != nil || !acknowledged {
			found("never acknowledged: %q at %v", r.Value, r.Position)
		} else if sequence < next[s] {
			found("reordered: %s at %v comes after %s", r.Value, r.Position, value(writer, next[s]-1))
		}
		stored[r.Value], next[s] = r.Position, sequence+1
	}
	for v, promised := range h.Acknowledged {
		if at, ok := stored[v]; !ok {
			found("lost: %s", v)
		} else if promised != nil && *promised != at {
			found("moved: %s was acknowledged at %v and is at %v", v, *promised, at)
		}
	}
}

// checkReader wants each partition delivered exactly as the log has it.
func (h History) checkReader(reader string, records []Record, found func(string, ...any)) {
	delivered := byPartition(records)
	for partition, want := range byPartition(h.Log) {
		got := delivered[partition]
		delete(delivered, partition)
		same := 0
		for same < min(len(got), len(want)) && got[same] == want[same] {
			same++
		}
		switch {
		case same < len(got) && same < len(want):
			found("misread: %s got %v where the log has %v", reader, got[same], want[same])
		case same < len(got):
			found("misread: %s got %v after the log's last record", reader, got[same])
		case same < len(want):
			found("unread: %s never got %v", reader, want[same])
		}
	}
	for _, got := range delivered {
		found("misread: %s got %v from an empty partition", reader, got[0])
	}
}

// stream is what one writer sends to one partition.
type stream struct {
	writer    int
	partition int32
}

func byPartition(records []Record) map[int32][]Record {
	partitions := map[int32][]Record{}
	for _, r := range records {
		partitions[r.Partition] = append(partitions[r.Partition], r)
	}
	return partitions
}
