package consumer

import (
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
	matches map[string]bool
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
	matches := map[string]bool{}
	for t := range topics.Topics() {
		if p.matches[t.Name] || (p.seen == nil || p.seen.Topic(t.Name) == nil) && p.re.MatchString(t.Name) {
			matches[t.Name] = true
		}
	}
	p.seen, p.matches = topics, matches
}
