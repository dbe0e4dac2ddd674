// Package classic is Kafka's classic group protocol, as a state machine without I/O.
//
// The coordinator computes no assignment. It collects every member's JoinGroup, picks a protocol that all of them
// speak and one of them as leader, and relays the assignment in the leader's SyncGroup as opaque bytes:
//
//	Empty --join--> PreparingRebalance --all joined, or timeout--> CompletingRebalance --assignment stored--> Stable
//	  ^                  |   ^                                             |                                    |
//	  +--nobody is left--+   +------- a member comes, goes, or changes its subscription ------------------------+
//
// Eager and cooperative rebalances are the same thing here: a cooperative client keeps consuming while it rejoins,
// and starts a second rebalance once it has given up the partitions that must move.
//
// Events take the time and return Effects, which the caller must carry out: it delivers the replies, writes the
// record and reports the outcome to Stored, and calls Tick at Deadline. Each JoinGroup and SyncGroup carries a Ticket
// that is answered exactly once, by that event or a later one. A Group is not safe for concurrent use.
package classic

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// State is the phase of a group, spelled as Kafka's tools show it.
type State string

// The states of a group.
const (
	Empty               State = "Empty"
	PreparingRebalance  State = "PreparingRebalance"
	CompletingRebalance State = "CompletingRebalance"
	Stable              State = "Stable"
)

// Config is shared by groups.
type Config struct {
	InitialRebalanceDelay time.Duration
	MaxMembers            int
	MaxPending            int
	NewID                 func() string // the unique part of a member id
}

// Ticket stands for a request that waits. It is never zero.
type Ticket uint64

// Effects is what an event asks of the caller.
type Effects struct {
	Joins     []Reply[JoinResult]
	Syncs     []Reply[SyncResult]
	Write     *Write
	Rebalance *Cause // why a rebalance began, if one did
}

// Reply answers the request that carried Ticket.
type Reply[T any] struct {
	Ticket Ticket
	Result T
}

// Cause is the reason for a rebalance.
type Cause struct {
	Generation   int32 // the one that ends
	Reason       string
	MemberID     string
	ClientReason string // in the client's own words
}

// Group is the membership of one group.
type Group struct {
	config *Config

	state        State
	changed      time.Time // when the state last changed
	generation   int32
	protocolType string // empty if no member ever joined
	protocol     string // chosen for this generation; there is none while Empty or in the initial delay
	leader       *member

	members  map[string]*member
	static   map[string]*member   // by instance id
	pending  map[string]time.Time // ids that were handed out, and until when each may be used to join
	speakers map[string]int       // how many members offer each protocol
	joined   int                  // members whose JoinGroup waits
	arrivals uint64
	bytes    int64

	delay   *initialDelay // set during the first rebalance after Empty
	storing *Write        // this generation's assignment, while it is being written

	phaseEnd time.Time // when members that have not joined, or not synced, are given up on
	wake     time.Time // no deadline is earlier; zero if there is none

	effects Effects
}

// New returns an Empty group.
func New(config *Config, now time.Time) *Group {
	return &Group{
		config:   config,
		state:    Empty,
		changed:  now,
		members:  map[string]*member{},
		static:   map[string]*member{},
		pending:  map[string]time.Time{},
		speakers: map[string]int{},
	}
}

// State returns the group's phase.
func (g *Group) State() State { return g.state }

// ProtocolType returns what kind of members the group has or last had, such as "consumer" or "connect".
func (g *Group) ProtocolType() string { return g.protocolType }

// Vacant reports whether the group has no members and expects none.
func (g *Group) Vacant() bool { return g.state == Empty && len(g.pending) == 0 }

// Vacate takes back the ids that nobody has joined with yet. A group with members gives NON_EMPTY_GROUP.
func (g *Group) Vacate() error {
	if g.state != Empty {
		return kerr.NonEmptyGroup
	}
	for id := range g.pending {
		g.removePending(id)
	}
	return nil
}

// Bytes estimates the memory that the group holds for its members.
func (g *Group) Bytes() int64 { return g.bytes + int64(len(g.protocolType)) }

// Heartbeat renews a member's session. REBALANCE_IN_PROGRESS is how a member learns that it must rejoin.
func (g *Group) Heartbeat(now time.Time, who Identity, generation int32) error {
	m, err := g.findInGeneration(who, generation)
	if err != nil {
		return err
	}
	g.renew(now, m)
	if g.state == PreparingRebalance {
		return kerr.RebalanceInProgress
	}
	return nil
}

// AllowCommit decides whether offsets may be committed, which also counts as a heartbeat. Members may commit while
// joins are collected, since that is when they give up their partitions. Outsiders may commit only to an Empty group.
func (g *Group) AllowCommit(now time.Time, who Identity, generation int32) error {
	if generation < 0 && g.state == Empty {
		return nil
	}
	m, err := g.findInGeneration(who, generation)
	if err != nil {
		return err
	}
	if g.state == CompletingRebalance {
		return kerr.RebalanceInProgress
	}
	g.renew(now, m)
	return nil
}

// AllowTransactionalCommit is AllowCommit for a producer, which may predate KIP-447 and name no member. It may commit
// while the group waits for its assignment, since the next owner waits for the transaction.
func (g *Group) AllowTransactionalCommit(who Identity, generation int32) error {
	if generation < 0 && (g.state == Empty || who == Identity{}) {
		return nil
	}
	_, err := g.findInGeneration(who, generation)
	return err
}

func (g *Group) enter(now time.Time, state State) {
	g.state, g.changed = state, now
}

func (g *Group) takeEffects() Effects {
	effects := g.effects
	g.effects = Effects{}
	return effects
}
