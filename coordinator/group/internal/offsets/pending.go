package offsets

import (
	"iter"
	"maps"
	"slices"

	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// Of two commits in a partition, the later in the log wins, whichever transaction ends first. That is what a replay
// finds after compaction too.

// Hold keeps a transaction's offset until its marker.
func (t *Table) Hold(p record.Pending) {
	if t.held == nil {
		t.held = map[record.TopicPartition][]record.Pending{}
	}
	sameProducer := func(other record.Pending) bool { return other.ProducerID == p.ProducerID }
	t.setHeld(p.TopicPartition, append(slices.DeleteFunc(slices.Clone(t.held[p.TopicPartition]), sameProducer), p))
}

// End commits or drops the offsets of a producer's transaction.
func (t *Table) End(m record.Marker) {
	for tp, held := range t.held {
		switch i := slices.IndexFunc(held, func(p record.Pending) bool { return p.ProducerID == m.ProducerID }); {
		case i < 0:
		case m.Commit:
			t.set(held[i].Offset)
			t.setHeld(tp, held[i+1:])
		default:
			t.setHeld(tp, slices.Concat(held[:i], held[i+1:]))
		}
	}
}

// Held yields the partitions that have an offset in an open transaction.
func (t *Table) Held() iter.Seq[record.TopicPartition] { return maps.Keys(t.held) }

// HeldBytes estimates the memory that Hold takes.
func HeldBytes(o record.Offset) int64 {
	return int64(2*commitBytes + len(o.Group) + len(o.Topic) + len(o.Commit.Metadata))
}

func (t *Table) setHeld(tp record.TopicPartition, held []record.Pending) {
	for _, p := range t.held[tp] {
		t.bytes -= HeldBytes(p.Offset)
	}
	for _, p := range held {
		t.bytes += HeldBytes(p.Offset)
	}
	if len(held) == 0 {
		delete(t.held, tp)
	} else {
		t.held[tp] = held
	}
}
