package classic

import (
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/offsets"
)

// consumerType is the one protocol type whose metadata the coordinator can read.
const consumerType = "consumer"

// Description is a group as tools see it. Protocol and the members' Metadata are set only when it is Stable.
type Description struct {
	State                  State
	ProtocolType, Protocol string
	Members                []MemberDescription
}

// MemberDescription is a member as tools see it. Its bytes must not be changed.
type MemberDescription struct {
	Identity
	ClientID, ClientHost string
	Metadata, Assignment []byte
}

// Describe lists the members by seniority.
func (g *Group) Describe() Description {
	d := Description{State: g.state, ProtocolType: g.protocolType}
	for _, m := range g.bySeniority() {
		described := MemberDescription{Identity: m.Identity, ClientID: m.clientID, ClientHost: m.clientHost, Assignment: m.assignment}
		if g.state == Stable {
			d.Protocol, described.Metadata = g.protocol, m.metadata(g.protocol)
		}
		d.Members = append(d.Members, described)
	}
	return d
}

// Heard returns when a member's session was last renewed, or the zero time while a request of its waits.
func (g *Group) Heard(memberID string) time.Time {
	if m := g.members[memberID]; m.joining == 0 && m.syncing == 0 && !m.expires.IsZero() {
		return m.expires.Add(-m.sessionTimeout)
	}
	return time.Time{}
}

// Expiry says which of the group's offsets may expire (KIP-211, KIP-496). Whenever it is unclear what the members
// read, as it is during a rebalance, none does.
func (g *Group) Expiry() offsets.Expiry {
	switch {
	case g.protocolType == "": // only stores offsets, for consumers that assign partitions themselves
		return offsets.Expiry{Allowed: true}
	case g.state == Empty:
		return offsets.Expiry{Allowed: true, EmptySince: g.changed}
	case g.state == Stable && g.protocolType == consumerType:
		topics, known := g.subscribedTopics()
		return offsets.Expiry{Allowed: known, Subscribed: topics}
	default:
		return offsets.Expiry{}
	}
}

// Reads returns a test of whether the members read a topic, which holds for every topic if their subscriptions are
// unknown. Members that are not consumers give NON_EMPTY_GROUP.
func (g *Group) Reads() (func(topic string) bool, error) {
	if g.state != Empty && g.protocolType != consumerType {
		return nil, kerr.NonEmptyGroup
	}
	topics, known := g.subscribedTopics()
	return func(topic string) bool { return !known || topics[topic] }, nil
}

// subscribedTopics reads what every version of a consumer's subscription begins with: a version, then its topics.
func (g *Group) subscribedTopics() (topics map[string]bool, known bool) {
	topics = map[string]bool{}
	for _, m := range g.members {
		r := kbin.Reader{Src: m.metadata(g.protocol)}
		version, count := r.Int16(), r.ArrayLen()
		for i := int32(0); i < count && r.Ok(); i++ {
			topics[r.String()] = true
		}
		if !r.Ok() || version < 0 || count < 0 {
			return nil, false
		}
	}
	return topics, true
}
