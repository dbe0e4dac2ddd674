// Package shards ties a coordinator's state to the partitions of its internal topic. The broker that leads a partition
// has its shard, which begins with a replay of the log and ends with the leader epoch.
package shards

import (
	"iter"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/internal/javahash"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
)

// Table holds the shards of one broker. Set its exported fields before the first use.
type Table[S any] struct {
	Topic    string
	BrokerID int32
	// TakeOver begins a term, and must not wait for the load. Resign ends it.
	TakeOver func(partition, leaderEpoch int32, image *metadata.Image) *S
	Resign   func(*S)

	held atomic.Pointer[[]term[S]] // by partition

	mu     sync.Mutex // orders Apply and Close
	closed bool
}

// term is one spell of leading a partition. Anything may have been written between two of them.
type term[S any] struct {
	topic       uuid.UUID
	leaderEpoch int32
	shard       *S // nil where another broker leads
}

func (t *Table[S]) terms() []term[S] {
	if held := t.held.Load(); held != nil {
		return *held
	}
	return nil
}

// Apply takes over and gives up partitions, and calls kept for each shard that goes on.
func (t *Table[S]) Apply(image *metadata.Image, kept func(*S)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	var next []term[S]
	topic := image.Topic(t.Topic)
	if topic != nil {
		next = make([]term[S], topic.PartitionCount())
	}
	leads := func(index int) bool { return index < len(next) && topic.Partition(int32(index)).Leader == t.BrokerID }
	for index, old := range t.terms() {
		switch {
		case old.shard == nil:
		case leads(index) && old.topic == topic.ID && old.leaderEpoch == topic.Partition(int32(index)).LeaderEpoch:
			kept(old.shard)
			next[index] = old
		default:
			t.Resign(old.shard)
		}
	}
	for index := range next {
		if leads(index) && next[index].shard == nil {
			epoch := topic.Partition(int32(index)).LeaderEpoch
			next[index] = term[S]{topic.ID, epoch, t.TakeOver(int32(index), epoch, image)}
		}
	}
	t.held.Store(&next)
}

// Close resigns every shard, for good.
func (t *Table[S]) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for s := range t.All() {
		t.Resign(s)
	}
	t.held.Store(nil)
}

// For returns the shard that holds a key.
func (t *Table[S]) For(key string) (*S, error) {
	count := int32(len(t.terms()))
	if count == 0 {
		return nil, kerr.NotCoordinator
	}
	return t.At(javahash.Partition(key, count))
}

// At returns the shard of a partition.
func (t *Table[S]) At(partition int32) (*S, error) {
	if terms := t.terms(); partition >= 0 && int(partition) < len(terms) && terms[partition].shard != nil {
		return terms[partition].shard, nil
	}
	return nil, kerr.NotCoordinator
}

// All yields the shards.
func (t *Table[S]) All() iter.Seq[*S] {
	return func(yield func(*S) bool) {
		for _, term := range t.terms() {
			if term.shard != nil && !yield(term.shard) {
				return
			}
		}
	}
}
