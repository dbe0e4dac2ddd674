//go:build compat

package traffic

import (
	"errors"
	"fmt"
	"slices"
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

	// Committed, if set, lets a reader go back in a partition, but not to before this offset.
	Committed map[int32]int64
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
		if err := h.follows(delivered[partition], want); err != nil {
			found("%s: %w", reader, err)
		}
		delete(delivered, partition)
	}
	for _, got := range delivered {
		found("%s: misread: got %v from an empty partition", reader, got[0])
	}
}

func (h History) follows(delivered, log []Record) error {
	next := 0
	for _, r := range delivered {
		if floor, may := h.Committed[r.Partition]; may && r.Offset >= floor && next > 0 && r.Offset <= log[next-1].Offset {
			next = slices.IndexFunc(log, func(l Record) bool { return l.Offset >= r.Offset })
		}
		if next == len(log) {
			return fmt.Errorf("misread: got %v after the log's last record", r)
		} else if r != log[next] {
			return fmt.Errorf("misread: got %v where the log has %v", r, log[next])
		}
		next++
	}
	if next < len(log) {
		return fmt.Errorf("unread: never got %v", log[next])
	}
	return nil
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
