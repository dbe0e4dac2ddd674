package consumer

import (
	"maps"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

const (
	maxPatterns     = 100 // different ones in a group
	maxPatternBytes = 16 << 10
	maxPatternSteps = 20_000 // with its repetitions written out
	maxBeyondASCII  = 16     // a wide range takes milliseconds to parse, if case is ignored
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
	if len(text) > maxPatternBytes {
		return nil, errcode.New(kerr.InvalidRegularExpression, "the regular expression has %d bytes; the limit is %d", len(text), maxPatternBytes)
	}
	if n := beyondASCII(text); n > maxBeyondASCII {
		return nil, errcode.New(kerr.InvalidRegularExpression,
			"the regular expression has %d characters or classes beyond ASCII, which no topic's name has; the limit is %d", n, maxBeyondASCII)
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, errcode.New(kerr.InvalidRegularExpression, "the subscription is not in RE2 syntax: %w", err)
	}
	p := &Pattern{steps: steps(tree)}
	if p.steps > maxPatternSteps {
		return nil, errcode.New(kerr.InvalidRegularExpression, "the regular expression unfolds to %d steps; the limit is %d", p.steps, maxPatternSteps)
	}
	if p.re, err = regexp.Compile(`^(?:` + text + `)$`); err != nil {
		p.re, err = regexp.Compile(`^(?:` + text + `\E)$`) // an open \Q has swallowed the bracket
	}
	if err != nil {
		return nil, errcode.New(kerr.InvalidRegularExpression, "compiling the subscription: %w", err)
	}
	return p, nil
}

func beyondASCII(text string) int {
	n := strings.Count(text, `\x{`) + strings.Count(text, `\p`) + strings.Count(text, `\P`)
	for _, r := range text {
		if r > unicode.MaxASCII {
			n++
		}
	}
	return n
}

func steps(re *syntax.Regexp) int {
	n := max(1, len(re.Rune)/2)
	if re.Op == syntax.OpLiteral {
		n = len(re.Rune)
	}
	for _, sub := range re.Sub {
		n += steps(sub)
	}
	if re.Op == syntax.OpRepeat {
		n *= max(1, re.Min, re.Max)
	}
	return n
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
