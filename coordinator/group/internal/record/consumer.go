package record

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm/klamm/internal/uuid"
)

// Consumer is a record of a group that speaks the consumer protocol. A nil Value makes it a tombstone.
type Consumer struct {
	ConsumerKey
	Value ConsumerValue
}

// ConsumerKey names a part of a group or, with a Member, of one of its members.
type ConsumerKey struct {
	Kind          Kind
	Group, Member string
}

// Kind is the version of a Consumer's key, and says which type its Value has. Values have version 0 and are flexible.
type Kind int16

// The kinds of Consumer records, named after their values.
const (
	EpochKind       Kind = 3
	ProfileKind     Kind = 5
	TargetEpochKind Kind = 6
	TargetKind      Kind = 7
	HoldingKind     Kind = 8
)

func (k Kind) ofMember() bool { return k != EpochKind && k != TargetEpochKind }

// ConsumerValue is an Epoch, a TargetEpoch, a *Profile, a Target or a *Holding.
type ConsumerValue interface{ appendTo([]byte) []byte }

// Epoch counts the changes that call for a new assignment.
type Epoch struct {
	Epoch int32
	// TopicsHash stands for the ids and sizes of the subscribed topics.
	TopicsHash int64
}

// TargetEpoch says for which Epoch the members' targets were computed, and when.
type TargetEpoch struct {
	Epoch  int32
	TimeMs int64
}

// Profile is what a member has said about itself.
type Profile struct {
	InstanceID, RackID   *string
	ClientID, ClientHost string
	Topics               []string // sorted
	Regex                string
	RebalanceTimeoutMs   int32
	Assignor             *string
	Classic              *ClassicProfile // set if it speaks the classic protocol
}

// ClassicProfile is the rest of a JoinGroup.
type ClassicProfile struct {
	SessionTimeoutMs int32
	Protocols        []Protocol
}

// Protocol is a way of assigning work that a classic member offers. For a consumer it is an assignor and a subscription.
type Protocol struct {
	Name     string
	Metadata []byte
}

// Partition is a partition of the topic with that id.
type Partition struct {
	Topic uuid.UUID
	Index int32
}

// Compare orders partitions by topic and index.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(bytes.Compare(p.Topic[:], other.Topic[:]), cmp.Compare(p.Index, other.Index))
}

// Target is what a member is meant to own, sorted.
type Target []Partition

// Holding is what a member does own.
type Holding struct {
	Epoch, PreviousEpoch int32
	Progress             Progress
	Assigned, Revoking   Grants
}

// Progress is how far a member is on its way to its target.
type Progress int8

// The values of Progress.
const (
	Settled  Progress = 0
	Revoking Progress = 1 // it must give up partitions before it gets the next epoch
	Awaiting Progress = 2 // others still own part of its target
)

// Grants holds partitions, each with the member epoch in which it was assigned.
type Grants map[Partition]int32

// Sorted returns the partitions.
func (g Grants) Sorted() []Partition { return slices.SortedFunc(maps.Keys(g), Partition.Compare) }

// ByTopic cuts sorted partitions into one run for each topic.
func ByTopic(sorted []Partition) [][]Partition {
	var runs [][]Partition
	for start, i := 0, 1; i <= len(sorted); i++ {
		if i == len(sorted) || sorted[i].Topic != sorted[start].Topic {
			runs, start = append(runs, sorted[start:i]), i
		}
	}
	return runs
}

// Indexes returns the index of each partition.
func Indexes(partitions []Partition) []int32 {
	indexes := make([]int32, len(partitions))
	for i, p := range partitions {
		indexes[i] = p.Index
	}
	return indexes
}

// Encode implements Record.
func (c Consumer) Encode() (key, value []byte) {
	key = kbin.AppendString(kbin.AppendInt16(nil, int16(c.Kind)), c.Group)
	if c.Kind.ofMember() {
		key = kbin.AppendString(key, c.Member)
	}
	if c.Value == nil {
		return key, nil
	}
	return key, c.Value.appendTo(kbin.AppendInt16(nil, 0))
}

func (e Epoch) appendTo(b []byte) []byte {
	return appendTaggedInt64(kbin.AppendInt32(b, e.Epoch), e.TopicsHash)
}

func (e TargetEpoch) appendTo(b []byte) []byte {
	return appendTaggedInt64(kbin.AppendInt32(b, e.Epoch), e.TimeMs)
}

func (p *Profile) appendTo(b []byte) []byte {
	b = kbin.AppendCompactNullableString(kbin.AppendCompactNullableString(b, p.InstanceID), p.RackID)
	b = kbin.AppendCompactString(kbin.AppendCompactString(b, p.ClientID), p.ClientHost)
	b = appendArray(b, p.Topics, kbin.AppendCompactString)
	b = kbin.AppendInt32(kbin.AppendCompactString(b, p.Regex), p.RebalanceTimeoutMs)
	b = kbin.AppendCompactNullableString(b, p.Assignor)
	if p.Classic == nil {
		return appendTag(b, []byte{0}) // null
	}
	classic := kbin.AppendInt32([]byte{1}, p.Classic.SessionTimeoutMs)
	classic = appendArray(classic, p.Classic.Protocols, func(b []byte, p Protocol) []byte {
		return appendTag(kbin.AppendCompactBytes(kbin.AppendCompactString(b, p.Name), p.Metadata), nil)
	})
	return appendTag(b, appendTag(classic, nil))
}

func (t Target) appendTo(b []byte) []byte {
	return appendTag(appendArray(b, ByTopic(t), func(b []byte, run []Partition) []byte { return appendTag(appendRun(b, run), nil) }), nil)
}

func (h *Holding) appendTo(b []byte) []byte {
	b = kbin.AppendInt8(kbin.AppendInt32(kbin.AppendInt32(b, h.Epoch), h.PreviousEpoch), int8(h.Progress))
	return appendTag(h.Revoking.appendTo(h.Assigned.appendTo(b)), nil)
}

func (g Grants) appendTo(b []byte) []byte {
	return appendArray(b, ByTopic(g.Sorted()), func(b []byte, run []Partition) []byte {
		epochs := appendArray(nil, run, func(b []byte, p Partition) []byte { return kbin.AppendInt32(b, g[p]) })
		return appendTag(appendRun(b, run), epochs)
	})
}

func appendRun(b []byte, run []Partition) []byte {
	return appendArray(kbin.AppendUuid(b, run[0].Topic), Indexes(run), kbin.AppendInt32)
}

func appendArray[T any](b []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	b = kbin.AppendCompactArrayLen(b, len(items))
	for _, item := range items {
		b = appendItem(b, item)
	}
	return b
}

// appendTag ends a struct, with field as its tag 0 unless that is nil. None of these structs has another tag.
func appendTag(b, field []byte) []byte {
	if field == nil {
		return append(b, 0)
	}
	return append(kbin.AppendUvarint(append(b, 1, 0), uint32(len(field))), field...)
}

func appendTaggedInt64(b []byte, n int64) []byte {
	if n == 0 {
		return appendTag(b, nil)
	}
	return appendTag(b, kbin.AppendInt64(nil, n))
}

// decodeConsumer keeps no part of its arguments.
func decodeConsumer(key, value []byte) (Record, error) {
	k := kbin.Reader{Src: key}
	c := Consumer{ConsumerKey: ConsumerKey{Kind: Kind(k.Int16()), Group: k.String()}}
	if c.Kind.ofMember() {
		c.Member = k.String()
	}
	if err := k.Complete(); err != nil {
		return nil, fmt.Errorf("key of version %d: %w", c.Kind, err)
	}
	if value == nil {
		return c, nil
	}
	r := &reader{Reader: kbin.Reader{Src: value}}
	if version := r.Int16(); version != 0 {
		return nil, fmt.Errorf("value has the unknown version %d", version)
	}
	switch c.Kind {
	case EpochKind:
		c.Value = Epoch{Epoch: r.Int32(), TopicsHash: r.taggedInt64()}
	case TargetEpochKind:
		c.Value = TargetEpoch{Epoch: r.Int32(), TimeMs: r.taggedInt64()}
	case ProfileKind:
		c.Value = r.profile()
	case TargetKind:
		c.Value = Target(r.grants(0).Sorted())
		r.tag(nil)
	case HoldingKind:
		h := &Holding{Epoch: r.Int32(), PreviousEpoch: r.Int32(), Progress: Progress(r.Int8())}
		h.Assigned, h.Revoking = r.grants(max(h.Epoch, 0)), r.grants(max(h.Epoch, 0))
		r.tag(nil)
		c.Value = h
	}
	if !r.Ok() || r.damaged {
		return nil, fmt.Errorf("value for a key of version %d of group %q: %w", c.Kind, c.Group, kbin.ErrNotEnoughData)
	}
	return c, nil
}

func isConsumerKey(key []byte) bool {
	return slices.Contains([]Kind{EpochKind, ProfileKind, TargetEpochKind, TargetKind, HoldingKind}, Kind(binary.BigEndian.Uint16(key)))
}

type reader struct {
	kbin.Reader
	damaged bool // within a tag
}

func (r *reader) each(readItem func()) {
	for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
		readItem()
	}
}

// tag reads the end of a struct, and gives its tag 0 to read.
func (r *reader) tag(read func(*reader)) {
	for n := r.Uvarint(); n > 0 && r.Ok(); n-- {
		number := r.Uvarint()
		field := &reader{Reader: kbin.Reader{Src: r.Span(int(r.Uvarint()))}}
		if number == 0 && read != nil {
			read(field)
			r.damaged = r.damaged || field.damaged || !field.Ok()
		}
	}
}

func (r *reader) taggedInt64() (n int64) {
	r.tag(func(field *reader) { n = field.Int64() })
	return n
}

func (r *reader) profile() *Profile {
	p := &Profile{InstanceID: r.CompactNullableString(), RackID: r.CompactNullableString(), ClientID: r.CompactString(), ClientHost: r.CompactString()}
	r.each(func() { p.Topics = append(p.Topics, r.CompactString()) })
	slices.Sort(p.Topics)
	if regex := r.CompactNullableString(); regex != nil {
		p.Regex = *regex
	}
	p.RebalanceTimeoutMs, p.Assignor = r.Int32(), r.CompactNullableString()
	r.tag(func(field *reader) {
		if field.Uvarint() == 0 {
			return
		}
		p.Classic = &ClassicProfile{SessionTimeoutMs: field.Int32()}
		field.each(func() {
			p.Classic.Protocols = append(p.Classic.Protocols, Protocol{Name: field.CompactString(), Metadata: bytes.Clone(field.CompactBytes())})
			field.tag(nil)
		})
		field.damaged = field.damaged || len(p.Classic.Protocols) == 0
	})
	return p
}

// grants gives the fallback epoch to partitions that were stored without one.
func (r *reader) grants(fallback int32) Grants {
	grants := Grants{}
	r.each(func() {
		topic := r.Uuid()
		var run []Partition
		r.each(func() { run = append(run, Partition{Topic: topic, Index: r.Int32()}) })
		var epochs []int32
		r.tag(func(field *reader) { field.each(func() { epochs = append(epochs, field.Int32()) }) })
		for i, p := range run {
			if grants[p] = fallback; len(epochs) == len(run) {
				grants[p] = epochs[i]
			}
		}
	})
	return grants
}
