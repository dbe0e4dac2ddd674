package metadata

import (
	"iter"
	"slices"

	"github.com/klamm/klamm/internal/uuid"
)

// The topics in which coordinators keep their state.
const (
	OffsetsTopic      = "__consumer_offsets"
	TransactionsTopic = "__transaction_state"
)

// Internal reports whether a topic belongs to the coordinators.
func Internal(topic string) bool { return topic == OffsetsTopic || topic == TransactionsTopic }

// pageSize is how many partitions share a document. It is part of the stored format.
const pageSize = 256

// Topic is a topic and its partitions.
type Topic struct {
	Name string    `json:"-"`
	ID   uuid.UUID `json:"topic_id"`
	// Created is the revision that first held the topic.
	Created int64             `json:"created"`
	Configs map[string]string `json:"configs,omitempty"`
	// Creator is set while a topic too large for one commit is being made.
	Creator *Incarnation `json:"creator,omitempty"`

	// Every page but the last is full.
	pages [][]*Partition
}

// Hidden reports whether the topic is still being made, so that clients must not see it.
func (t *Topic) Hidden() bool { return t.Creator != nil }

// PartitionCount returns how many partitions the topic has.
func (t *Topic) PartitionCount() int32 {
	if len(t.pages) == 0 {
		return 0
	}
	last := len(t.pages) - 1
	return int32(last*pageSize + len(t.pages[last]))
}

// Partition returns a partition, or nil if the index is out of range.
func (t *Topic) Partition(index int32) *Partition {
	if index < 0 || index >= t.PartitionCount() {
		return nil
	}
	return t.pages[index/pageSize][index%pageSize]
}

// Partitions yields the partitions in order.
func (t *Topic) Partitions() iter.Seq2[int32, *Partition] {
	return func(yield func(int32, *Partition) bool) {
		for index := range t.PartitionCount() {
			if !yield(index, t.pages[index/pageSize][index%pageSize]) {
				return
			}
		}
	}
}

// withPage returns a copy of the topic with one page replaced or added.
func (t *Topic) withPage(number int, page []*Partition) *Topic {
	next := *t
	next.pages = make([][]*Partition, max(len(t.pages), number+1))
	copy(next.pages, t.pages)
	next.pages[number] = page
	return &next
}

// withPartition returns a copy of the topic with one partition replaced, or added at the end.
func (t *Topic) withPartition(index int32, p *Partition) *Topic {
	number, slot := int(index/pageSize), int(index%pageSize)
	var page []*Partition
	if number < len(t.pages) {
		page = slices.Clone(t.pages[number])
	}
	if slot == len(page) {
		return t.withPage(number, append(page, p))
	}
	page[slot] = p
	return t.withPage(number, page)
}
