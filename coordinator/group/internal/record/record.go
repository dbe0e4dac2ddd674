// Package record holds the records of __consumer_offsets, byte for byte as Kafka 4.4 writes them.
//
// A key and a value each begin with an int16 version, and the key's version says what kind of record it is.
// A record without a value is a tombstone, which deletes its key.
//
//	key 1 (0 is read too)  group, topic, partition
//	    value 4            offset, leader epoch, metadata, commit time, topic id
//	    value 1            offset, metadata, commit time, expiry time: for a commit that sets its own retention
//	key 2                  group
//	    value 3            protocol type, generation, protocol, leader, time of the last change of state, members
//	key 3                  group: its epoch, in the consumer protocol
//	key 5                  group, member: its subscription and the rest of its profile
//	key 6                  group: the epoch of the target assignment
//	key 7                  group, member: its target
//	key 8                  group, member: its epoch and what it owns
package record

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg" //nolint:depguard // for the formats of stored records, not for requests

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/uuid"
)

const (
	legacyOffsetKey = 0
	offsetKey       = 1
	groupKey        = 2

	expiringOffsetValue = 1
	offsetValue         = 4
	groupValue          = 3
	newestValue         = 4
)

// NoExpiry is the ExpireMs of an offset that follows the broker's retention.
const NoExpiry = -1

// ErrOtherKind is Decode's answer to a record of share or streams groups, or to one in which Kafka caches topics.
var ErrOtherKind = errors.New("record of another group protocol")

// Record is one thing that the log says.
type Record interface {
	Encode() (key, value []byte)
}

// TopicPartition names a partition.
type TopicPartition struct {
	Topic     string
	Partition int32
}

// Commit is a committed position in one partition.
type Commit struct {
	Offset      int64
	LeaderEpoch int32
	Metadata    string
	CommitMs    int64
	ExpireMs    int64
	// TopicID tells a topic from a later one of the same name. The format has no room for it beside an ExpireMs.
	TopicID uuid.UUID
}

// Offset sets a group's position in a partition, or deletes it if Commit is nil.
type Offset struct {
	Group string
	TopicPartition
	Commit *Commit
}

// Encode implements Record.
func (o Offset) Encode() (key, value []byte) {
	k := kmsg.OffsetCommitKey{Version: offsetKey, Group: o.Group, Topic: o.Topic, Partition: o.Partition}
	key = k.AppendTo(make([]byte, 0, 10+len(o.Group)+len(o.Topic)))
	if o.Commit == nil {
		return key, nil
	}
	v := kmsg.OffsetCommitValue{
		Version: offsetValue, Offset: o.Commit.Offset, LeaderEpoch: o.Commit.LeaderEpoch, Metadata: o.Commit.Metadata,
		CommitTimestamp: o.Commit.CommitMs, ExpireTimestamp: o.Commit.ExpireMs, TopicID: o.Commit.TopicID,
	}
	if o.Commit.ExpireMs != NoExpiry {
		v.Version = expiringOffsetValue
	}
	return key, v.AppendTo(make([]byte, 0, 48+len(v.Metadata)))
}

// Pending is an Offset in a transactional batch. Its Commit is never nil.
type Pending struct {
	Offset
	ProducerID int64
}

// Marker ends the transaction of a producer. It is stored as a control batch.
type Marker batch.Marker

// Encode implements Record.
func (Marker) Encode() (key, value []byte) { return nil, nil }

type (
	// Generation is a classic group as it stood after a rebalance.
	Generation = kmsg.GroupMetadataValue
	// Member is a member of a Generation.
	Member = kmsg.GroupMetadataValueMember
)

// Group replaces a classic group's membership, or deletes the group if Generation is nil.
type Group struct {
	Group      string
	Generation *Generation
}

// Encode implements Record.
func (g Group) Encode() (key, value []byte) {
	k := kmsg.GroupMetadataKey{Version: groupKey, Group: g.Group}
	if g.Generation == nil {
		return k.AppendTo(nil), nil
	}
	v := *g.Generation
	v.Version = groupValue
	return k.AppendTo(nil), v.AppendTo(nil)
}

// Decode reads a record. The subscriptions and assignments of a Group point into value.
func Decode(key, value []byte) (Record, error) {
	if len(key) < 2 {
		return nil, fmt.Errorf("key of %d bytes has no version", len(key))
	}
	kind := binary.BigEndian.Uint16(key)
	if isConsumerKey(key) {
		return decodeConsumer(key, value)
	}
	if kind > groupKey {
		return nil, ErrOtherKind
	}
	if len(value) >= 2 && binary.BigEndian.Uint16(value) > newestValue {
		return nil, fmt.Errorf("value has the unknown version %d", binary.BigEndian.Uint16(value))
	}
	if kind == legacyOffsetKey || kind == offsetKey {
		return decodeOffset(key, value)
	}
	return decodeGroup(key, value)
}

func decodeOffset(key, value []byte) (Record, error) {
	var k kmsg.OffsetCommitKey
	if err := k.ReadFrom(key); err != nil {
		return nil, fmt.Errorf("key of an offset: %w", err)
	}
	offset := Offset{Group: k.Group, TopicPartition: TopicPartition{Topic: k.Topic, Partition: k.Partition}}
	if value == nil {
		return offset, nil
	}
	var v kmsg.OffsetCommitValue
	if err := v.ReadFrom(value); err != nil {
		return nil, fmt.Errorf("offset of group %q: %w", k.Group, err)
	}
	offset.Commit = &Commit{
		Offset: v.Offset, LeaderEpoch: v.LeaderEpoch, Metadata: v.Metadata,
		CommitMs: v.CommitTimestamp, ExpireMs: v.ExpireTimestamp, TopicID: v.TopicID,
	}
	return offset, nil
}

func decodeGroup(key, value []byte) (Record, error) {
	var k kmsg.GroupMetadataKey
	if err := k.ReadFrom(key); err != nil {
		return nil, fmt.Errorf("key of a group: %w", err)
	}
	if value == nil {
		return Group{Group: k.Group}, nil
	}
	var v Generation
	if err := v.ReadFrom(value); err != nil {
		return nil, fmt.Errorf("members of group %q: %w", k.Group, err)
	}
	if len(v.Members) > 0 && v.Protocol == nil {
		return nil, fmt.Errorf("group %q has members but no protocol", k.Group)
	}
	return Group{Group: k.Group, Generation: &v}, nil
}
