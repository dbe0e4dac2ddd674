package consumer

import (
	"maps"
	"regexp"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/re2"
)

const (
	maxPatterns     = 100 // different ones in a group
	maxPatternBytes = 16 << 10
	stepBytes       = 128
)

// Pattern is a regular expression that whole topic names are matched against, and the names that it matched.
type Pattern struct {
	re      *regexp.Regexp
	steps   int
	users   int
	seen    *metadata.Image
	found   map[string]bool
	matches map[string]bool // those of found that are in sight

	sight  *Sight
	viewer string // the member whose sight it is
}

// Sight is the topics that a member may know of. Revision changes whenever the ACLs do.
type Sight struct {
	Revision int64
	Sees     func(topic string) bool
}

// Compile reads RE2 syntax. The empty text stands for no pattern, and gives nil.
func Compile(text string) (*Pattern, error) {
	if text == "" {
		return nil, nil
	}
	re, steps, err := re2.Compile(text, re2.Limits{MaxBytes: maxPatternBytes, ASCII: true})
	if err != nil {
		return nil, err
	}
	return &Pattern{re: re, steps: steps}, nil
}

// Match brings the matches up to date, and runs the expression only on names that are new to it. The first call is
// thus the costly one, and is best made before any lock is taken.
func (p *Pattern) Match(topics *metadata.Image) {
	if p.seen == topics {
		return
	}
	found := map[string]bool{}
	for t := range topics.Topics() {
		if p.found[t.Name] || (p.seen == nil || p.seen.Topic(t.Name) == nil) && p.re.MatchString(t.Name) {
			found[t.Name] = true
		}
	}
	p.seen, p.found = topics, found
	p.narrow()
}

func (p *Pattern) narrow() {
	if p.matches = p.found; p.sight != nil {
		p.matches = maps.Clone(p.found)
		maps.DeleteFunc(p.matches, func(name string, _ bool) bool { return !p.sight.Sees(name) })
	}
}

// look limits a member's pattern to what that member sees. Members that share a pattern share one sight, which lasts
// until the ACLs change or its member goes: taking turns would rebalance them at every heartbeat.
func (g *Group) look(m *member, sight *Sight) {
	p := m.pattern
	if p == nil || sight == nil {
		return
	}
	if viewer := g.members[p.viewer]; p.sight == nil || p.sight.Revision != sight.Revision || viewer == nil || viewer.pattern != p {
		p.sight, p.viewer, g.resolved = sight, m.id, nil
		p.narrow()
	}
}

// restoreSights limits each pattern to the topics that its members were given, until one of them is heard from.
func (g *Group) restoreSights(topics *metadata.Image) {
	given := map[*Pattern]map[string]bool{}
	for _, p := range g.patterns {
		names := map[string]bool{}
		given[p], p.sight = names, &Sight{Revision: -1, Sees: func(topic string) bool { return names[topic] }}
	}
	for _, m := range g.members {
		for _, partition := range m.target {
			if t := topics.TopicByID(partition.Topic); t != nil && m.pattern != nil {
				given[m.pattern][t.Name] = true
			}
		}
	}
}
