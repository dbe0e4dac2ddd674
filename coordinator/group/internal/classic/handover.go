package classic

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const adopted = "the last member with the consumer protocol has gone"

// Handover is a live group on its way to or from the consumer protocol.
type Handover struct {
	ProtocolType string
	Generation   int32
	Members      []HandedMember
}

// HandedMember is a member of a Handover. Its bytes must not be changed.
type HandedMember struct {
	Identity
	ClientID, ClientHost             string
	SessionTimeout, RebalanceTimeout time.Duration
	Generation                       int32
	Protocols                        []Protocol
	Assignment                       []byte
}

// Handover describes the group without changing it.
func (g *Group) Handover() Handover {
	h := Handover{ProtocolType: g.protocolType, Generation: g.generation}
	for _, m := range g.bySeniority() {
		h.Members = append(h.Members, HandedMember{
			Identity: m.Identity, ClientID: m.clientID, ClientHost: m.clientHost,
			SessionTimeout: m.sessionTimeout, RebalanceTimeout: m.rebalanceTimeout,
			Generation: g.generationOf(m), Protocols: m.protocols, Assignment: m.assignment,
		})
	}
	return h
}

// Retire is the last event of a group that was handed over. It has the requests that wait sent again.
func (g *Group) Retire() Effects {
	for _, m := range g.bySeniority() {
		g.answerJoin(m, RefuseJoin(m.MemberID, kerr.RebalanceInProgress))
		g.answerSync(m, SyncResult{Err: kerr.RebalanceInProgress})
	}
	return g.takeEffects()
}

// Adopt returns a group that has begun to rebalance, and must be stored. The members must have a protocol in common.
// Its record names no leader, which makes a later coordinator rebalance too.
func Adopt(config *Config, now time.Time, h Handover) (*Group, Effects) {
	g := New(config, now)
	g.state, g.protocolType, g.generation = Stable, h.ProtocolType, h.Generation
	for _, handed := range h.Members {
		m := &member{
			Identity: handed.Identity, clientID: handed.ClientID, clientHost: handed.ClientHost,
			sessionTimeout: handed.SessionTimeout, rebalanceTimeout: handed.RebalanceTimeout,
			protocols: handed.Protocols, assignment: handed.Assignment, inherited: new(handed.Generation),
		}
		g.add(m)
		g.renew(now, m)
	}
	g.protocol = g.electProtocol()
	g.effects.Write = &Write{Generation: g.snapshot()}
	g.rebalance(now, Cause{Reason: adopted})
	return g, g.takeEffects()
}

func (g *Group) generationOf(m *member) int32 {
	if m.inherited != nil {
		return *m.inherited
	}
	return g.generation
}
