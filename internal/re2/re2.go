// Package re2 compiles the regular expressions that clients send. A short one can take seconds to parse, or hundreds
// of megabytes to compile, so each is measured first. Every error carries INVALID_REGULAR_EXPRESSION.
package re2

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

const (
	maxSteps       = 20_000
	maxBeyondASCII = 16 // a wide range takes milliseconds to parse, if case is ignored
)

var mayIgnoreCase = regexp.MustCompile(`\(\?[msU-]*i`)

// Limits are those of one use of regular expressions.
type Limits struct {
	MaxBytes int
	// ASCII says that the names to be matched have no other characters.
	ASCII bool
}

// Compile returns an expression that matches only whole names, and its size with its repetitions written out.
func Compile(text string, limits Limits) (re *regexp.Regexp, steps int, err error) {
	if len(text) > limits.MaxBytes {
		return nil, 0, invalid("has %d bytes; the limit is %d", len(text), limits.MaxBytes)
	}
	if n := beyondASCII(text); n > maxBeyondASCII && (limits.ASCII || mayIgnoreCase.MatchString(text)) {
		return nil, 0, invalid("has %d characters or classes beyond ASCII; the limit is %d", n, maxBeyondASCII)
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, 0, invalid("is not in RE2 syntax: %w", err)
	}
	if steps = unfolded(tree); steps > maxSteps {
		return nil, 0, invalid("unfolds to %d steps; the limit is %d", steps, maxSteps)
	}
	if re, err = regexp.Compile(`^(?:` + text + `)$`); err != nil {
		re, err = regexp.Compile(`^(?:` + text + `\E)$`) // an open \Q has swallowed the bracket
	}
	if err != nil {
		return nil, 0, invalid("cannot be compiled: %w", err)
	}
	return re, steps, nil
}

func invalid(format string, args ...any) error {
	return errcode.New(kerr.InvalidRegularExpression, "the regular expression "+format, args...)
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

func unfolded(re *syntax.Regexp) int {
	n := max(1, len(re.Rune)/2)
	if re.Op == syntax.OpLiteral {
		n = len(re.Rune)
	}
	for _, sub := range re.Sub {
		n += unfolded(sub)
	}
	if re.Op == syntax.OpRepeat {
		n *= max(1, re.Min, re.Max)
	}
	return n
}
