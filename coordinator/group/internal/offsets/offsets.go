// Package offsets holds one group's committed offsets, whatever protocol its members speak, and says when they expire.
//
// A Table changes only by applying records, in the order of the log. It is not safe for concurrent use.
package offsets

import (
	"iter"
	"maps"
	"time"

	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// What a topic's map and an entry in it take in memory, besides their text.
const (
	topicBytes  = 640
	commitBytes = 128
)

// Table is a group's offsets. The zero value is empty.
type Table struct {
	topics map[string]map[int32]record.Commit
	held   map[record.TopicPartition][]record.Pending // in the order of the log
	bytes  int64
}

// Apply sets or deletes an offset, and overrules what transactions hold for its partition.
func (t *Table) Apply(o record.Offset) {
	t.setHeld(o.TopicPartition, nil)
	t.set(o)
}

func (t *Table) set(o record.Offset) {
	t.bytes += t.Growth(o)
	partitions := t.topics[o.Topic]
	if o.Commit == nil {
		delete(partitions, o.Partition)
		if len(partitions) == 0 {
			delete(t.topics, o.Topic)
		}
		return
	}
	if partitions == nil {
		if t.topics == nil {
			t.topics = map[string]map[int32]record.Commit{}
		}
		partitions = map[int32]record.Commit{}
		t.topics[o.Topic] = partitions
	}
	partitions[o.Partition] = *o.Commit
}

// Growth returns by how much applying o would change Bytes.
func (t *Table) Growth(o record.Offset) int64 {
	partitions := t.topics[o.Topic]
	old, exists := partitions[o.Partition]
	switch {
	case o.Commit != nil && exists:
		return int64(len(o.Commit.Metadata) - len(old.Metadata))
	case o.Commit != nil && len(partitions) == 0:
		return int64(topicBytes + len(o.Topic) + commitBytes + len(o.Commit.Metadata))
	case o.Commit != nil:
		return int64(commitBytes + len(o.Commit.Metadata))
	case exists && len(partitions) == 1:
		return -int64(topicBytes + len(o.Topic) + commitBytes + len(old.Metadata))
	case exists:
		return -int64(commitBytes + len(old.Metadata))
	default:
		return 0
	}
}

// Bytes estimates the memory that the table holds.
func (t *Table) Bytes() int64 { return t.bytes }

// Empty reports whether the table has no offset, not even in a transaction.
func (t *Table) Empty() bool { return len(t.topics)+len(t.held) == 0 }

// Get returns the offset of a partition.
func (t *Table) Get(tp record.TopicPartition) (record.Commit, bool) {
	commit, ok := t.topics[tp.Topic][tp.Partition]
	return commit, ok
}

// Topics yields the topics that have offsets, in no order.
func (t *Table) Topics() iter.Seq[string] { return maps.Keys(t.topics) }

// Partitions yields a topic's offsets, in no order.
func (t *Table) Partitions(topic string) iter.Seq2[int32, record.Commit] {
	return maps.All(t.topics[topic])
}

// Expiry is what a group's protocol says about the age of its offsets. Under the zero value none expires.
type Expiry struct {
	Allowed    bool
	Subscribed map[string]bool // topics whose offsets stay however old they are
	EmptySince time.Time       // if set, age counts from here and not from each commit
}

// Expired reports whether a commit in a topic has outlived its own retention or, if it has none, the broker's.
func (e Expiry) Expired(topic string, commit record.Commit, now time.Time, retention time.Duration) bool {
	switch {
	case !e.Allowed || e.Subscribed[topic]:
		return false
	case commit.ExpireMs != record.NoExpiry:
		return now.UnixMilli() >= commit.ExpireMs
	case !e.EmptySince.IsZero():
		return now.Sub(e.EmptySince) >= retention
	default:
		return now.Sub(time.UnixMilli(commit.CommitMs)) >= retention
	}
}
