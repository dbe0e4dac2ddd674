package consumer

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"github.com/klamm/klamm/coordinator/group/internal/assignor"
	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/internal/metadata"
)

// Stir raises the group epoch for no reason of the members', so that a new target is computed.
func (g *Group) Stir(reason string) {
	if !g.Vacant() {
		g.bump(classic.Cause{Reason: reason})
	}
}

// refresh raises the group epoch if the subscribed topics are not those that it stands for.
func (g *Group) refresh(env Env) {
	if g.resolve(env.Topics); g.topicsHash != g.epoch.TopicsHash {
		g.epoch.TopicsHash = g.topicsHash
		g.bump(classic.Cause{Reason: "a subscribed topic came, went or grew"})
	}
}

func (g *Group) resolve(image *metadata.Image) {
	if g.resolved == image {
		return
	}
	g.resolved, g.topics, g.topicsHash, g.topicBytes = image, map[string]assignor.Topic{}, 0, 0
	if g.Vacant() {
		g.resolved = nil // or an idle group would keep an old image in memory
	}
	for name := range g.named {
		g.addTopic(image.Topic(name))
	}
	for _, p := range g.patterns {
		p.Match(image)
		g.topicBytes += int64(p.steps*stepBytes + len(p.found)*nameBytes)
		for name := range p.matches {
			g.addTopic(image.Topic(name))
		}
	}
}

func (g *Group) addTopic(t *metadata.Topic) {
	if t == nil || g.topics[t.Name] != (assignor.Topic{}) {
		return
	}
	g.topics[t.Name] = assignor.Topic{ID: t.ID, Partitions: t.PartitionCount()}
	g.topicBytes += nameBytes + int64(t.PartitionCount())*partitionBytes
	hash := fnv.New64a()
	hash.Write(binary.BigEndian.AppendUint32(nil, uint32(t.PartitionCount())))
	hash.Write(t.ID[:])
	g.topicsHash += int64(hash.Sum64()) // a sum, since topics come in no order
}

func (m *member) subscribes(topic string) bool {
	_, named := slices.BinarySearch(m.profile.Topics, topic)
	return named || m.pattern != nil && m.pattern.matches[topic]
}

// assignorName returns the one that most members ask for. A tie goes to the one that the broker lists first.
func (g *Group) assignorName() string {
	best := g.config.Assignors[0]
	for _, name := range g.config.Assignors {
		if g.votes[name] > g.votes[best] {
			best = name
		}
	}
	return best
}

// assign computes the targets for the group epoch, unless the last ones are younger than pause.
func (g *Group) assign(env Env, pause time.Duration) {
	age := env.Now.Sub(time.UnixMilli(g.target.TimeMs))
	if g.target.Epoch >= g.epoch.Epoch || g.target.TimeMs != 0 && age >= 0 && age < pause {
		return
	}
	members := g.sorted()
	input, shared := make([]assignor.Member, len(members)), map[string]*assignor.Subscription{}
	var key []byte
	for i, m := range members {
		key = appendCounted(key[:0], m.profile.Regex)
		for _, name := range m.profile.Topics {
			key = appendCounted(key, name)
		}
		if shared[string(key)] == nil {
			shared[string(key)] = g.subscription(m)
		}
		input[i] = assignor.Member{ID: m.id, InstanceID: m.profile.InstanceID, Subscription: shared[string(key)], Previous: m.target}
	}
	for i, target := range assignor.Named(g.assignorName())(input) {
		if next := *members[i]; !slices.Equal(target, next.target) {
			next.target = target
			g.put(next.id, &next)
		}
	}
	g.target.Epoch, g.target.TimeMs = g.epoch.Epoch, env.Now.UnixMilli()
}

func appendCounted(b []byte, text string) []byte {
	return append(append(strconv.AppendInt(b, int64(len(text)), 10), ':'), text...)
}

func (g *Group) subscription(m *member) *assignor.Subscription {
	s := &assignor.Subscription{}
	for _, name := range m.profile.Topics {
		if t, exists := g.topics[name]; exists && (m.pattern == nil || !m.pattern.matches[name]) {
			s.Topics = append(s.Topics, t)
		}
	}
	if m.pattern != nil {
		for name := range m.pattern.matches {
			s.Topics = append(s.Topics, g.topics[name])
		}
	}
	return s
}
