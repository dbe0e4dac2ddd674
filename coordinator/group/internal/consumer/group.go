// Package consumer is the consumer protocol of Kafka 4 (KIP-848), as a state machine without I/O.
//
// The coordinator assigns, and nobody waits for anybody. Three epochs chase each other:
//
//	group epoch    rises when a member comes or goes, or a subscription or a subscribed topic changes
//	target epoch   catches up when an assignor has computed what each member should own
//	member epoch   catches up when that member has given up what is not in its target
//
// A member is granted a partition only while nobody owns it, and owns it until a heartbeat leaves it out or the member
// is removed. So no partition has two owners. Members that speak the classic protocol take the same steps, one with
// each JoinGroup.
//
// An event changes memory at once. The caller then takes the Change, appends its records as one batch, and calls Keep,
// or Undo if the event failed or the log refused them. It holds every answer back until all records so far are safe,
// and calls Tick at Deadline. A Group is not safe for concurrent use.
package consumer

import (
	"maps"
	"slices"
	"time"

	"github.com/klamm/klamm/coordinator/group/internal/assignor"
	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/metadata"
)

// ProtocolType is what the members are, in the terms of the classic protocol.
const ProtocolType = "consumer"

// firstEpoch is that of a new group, and of its empty target. A member epoch of 0 asks to join.
const firstEpoch = 1

// What these take in memory, besides their text.
const (
	groupBytes     = 1024
	memberBytes    = 512
	nameBytes      = 64
	partitionBytes = 160 // in a target, a holding and the table of owners
)

// Config is shared by groups.
type Config struct {
	MaxMembers int
	Assignors  []string // the first is the default
	NewID      func() string
	// Authorizing says that heartbeats bring a Sight.
	Authorizing bool
}

// Env is the world at the time of an event.
type Env struct {
	Now time.Time
	// Topics should stay the same pointer until a topic comes, goes or grows.
	Topics *metadata.Image
	Timing
}

// Timing holds the settings of one group.
type Timing struct {
	SessionTimeout, HeartbeatInterval time.Duration
	AssignmentInterval                time.Duration // the least time between two runs of the assignor
}

// Group is the membership of one group.
type Group struct {
	config *Config
	id     string

	epoch   record.Epoch
	target  record.TargetEpoch
	members map[string]*member

	// These follow from the members.
	static   map[string]string // member ids by instance id
	owners   map[record.Partition]int
	named    map[string]int // subscribers by topic
	patterns map[string]*Pattern
	votes    map[string]int // by assignor
	speakers map[string]int // classic members by protocol
	classics int
	bytes    int64

	resolved   *metadata.Image // what topics was read from; nil after the subscriptions changed
	topics     map[string]assignor.Topic
	topicsHash int64
	topicBytes int64

	wake    time.Time // no deadline is earlier; zero if there is none
	pending pending
}

// member is replaced, not changed, so that an event can be undone. Only its deadlines change in place.
type member struct {
	id      string
	profile *record.Profile
	pattern *Pattern
	target  record.Target
	holding *record.Holding

	heard   time.Time
	expires time.Time // its session
	due     time.Time // if set, when it must have revoked or, if it is classic, have joined or synced
}

// New returns an empty group, whose first Change stores it.
func New(config *Config, id string) *Group {
	g := blank(config, id)
	g.epoch.Epoch, g.target.Epoch = firstEpoch, firstEpoch
	return g
}

func blank(config *Config, id string) *Group {
	return &Group{
		config: config, id: id, members: map[string]*member{}, static: map[string]string{}, owners: map[record.Partition]int{},
		named: map[string]int{}, patterns: map[string]*Pattern{}, votes: map[string]int{}, speakers: map[string]int{},
	}
}

// Vacant reports whether the group has no members.
func (g *Group) Vacant() bool { return len(g.members) == 0 }

// Bytes estimates the memory that the group holds, or will once its topics are assigned.
func (g *Group) Bytes() int64 { return groupBytes + g.bytes + g.topicBytes }

func (g *Group) sorted() []*member {
	members := make([]*member, 0, len(g.members))
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		members = append(members, g.members[id])
	}
	return members
}

// swap puts next, or nobody, in the place of the member with that id.
func (g *Group) swap(id string, next *member) {
	old := g.members[id]
	if next == nil {
		delete(g.members, id)
	} else {
		g.members[id] = next
	}
	if old == nil || next == nil || old.holding != next.holding {
		g.countHolding(next, 1)
		g.countHolding(old, -1)
	}
	if old == nil || next == nil || old.profile != next.profile {
		if old != nil && old.profile.InstanceID != nil && g.static[*old.profile.InstanceID] == id {
			delete(g.static, *old.profile.InstanceID)
		}
		if next != nil && next.profile.InstanceID != nil {
			g.static[*next.profile.InstanceID] = id
		}
		g.countProfile(next, 1)
		g.countProfile(old, -1)
	}
}

func (g *Group) countHolding(m *member, by int) {
	if m == nil {
		return
	}
	for p := range m.holding.Assigned {
		count(g.owners, p, by)
	}
	for p := range m.holding.Revoking {
		count(g.owners, p, by)
	}
}

func (g *Group) countProfile(m *member, by int) {
	if m == nil {
		return
	}
	p := m.profile
	size := memberBytes + len(m.id) + len(p.ClientID) + len(p.ClientHost) + len(p.Regex) + len(text(p.InstanceID)) + len(text(p.RackID))
	topics, patterns := len(g.named), len(g.patterns)
	for _, name := range p.Topics {
		count(g.named, name, by)
		size += nameBytes + len(name)
	}
	if m.pattern != nil {
		g.patterns[p.Regex] = m.pattern
		if m.pattern.users += by; m.pattern.users == 0 {
			delete(g.patterns, p.Regex)
		}
	}
	if len(g.named) != topics || len(g.patterns) != patterns {
		g.resolved = nil
	}
	if p.Assignor != nil {
		count(g.votes, *p.Assignor, by)
	}
	if p.Classic != nil {
		g.classics += by
		for _, protocol := range p.Classic.Protocols {
			count(g.speakers, protocol.Name, by)
			size += nameBytes + len(protocol.Name) + len(protocol.Metadata)
		}
	}
	g.bytes += int64(by * size)
}

func count[K comparable](counts map[K]int, key K, by int) {
	if counts[key] += by; counts[key] == 0 {
		delete(counts, key)
	}
}

func text(optional *string) string {
	if optional == nil {
		return ""
	}
	return *optional
}

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }
