package classic

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/coordinator/internal/javahash"
)

// Protocol is a way of assigning work that a member offers. For a consumer it is an assignor and a subscription.
type Protocol = record.Protocol

// OwnProtocols copies a request's protocols, so that they do not pin its frame, and drops repeated names.
func OwnProtocols(offered []Protocol) []Protocol {
	owned := make([]Protocol, 0, len(offered))
	for _, p := range offered {
		if !slices.ContainsFunc(owned, func(seen Protocol) bool { return seen.Name == p.Name }) {
			owned = append(owned, Protocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)})
		}
	}
	return owned
}

func sameProtocols(a, b []Protocol) bool {
	return slices.EqualFunc(a, b, func(a, b Protocol) bool { return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata) })
}

func sizeOf(protocols []Protocol) int64 {
	var size int64
	for _, p := range protocols {
		size += int64(protocolBytes + len(p.Name) + len(p.Metadata))
	}
	return size
}

func (m *member) metadata(protocol string) []byte {
	for _, p := range m.protocols {
		if p.Name == protocol {
			return p.Metadata
		}
	}
	return nil
}

func (g *Group) spokenByAll(p Protocol) bool { return g.speakers[p.Name] == len(g.members) }

// compatible guards every join, so that the members always have a protocol in common.
func (g *Group) compatible(protocolType string, protocols []Protocol) bool {
	if g.state == Empty {
		return protocolType != "" && len(protocols) > 0
	}
	return protocolType == g.protocolType && slices.ContainsFunc(protocols, g.spokenByAll)
}

// electProtocol lets each member vote for the first of its protocols that all of them speak.
func (g *Group) electProtocol() string {
	votes := map[string]int{}
	for _, m := range g.members {
		votes[m.protocols[slices.IndexFunc(m.protocols, g.spokenByAll)].Name]++
	}
	return slices.MinFunc(slices.Collect(maps.Keys(votes)), func(a, b string) int {
		return cmp.Or(cmp.Compare(votes[b], votes[a]), cmp.Compare(tieRank(a), tieRank(b)), cmp.Compare(a, b))
	})
}

// tieRank settles a tie as Kafka happens to: by a name's place in a Java hash map of 16 buckets.
func tieRank(name string) int32 {
	hash := javahash.String(name)
	return (hash ^ hash>>16) & 15
}
