//go:build compat

package parity

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const minExchanges = 500

// difference is one way in which Klamm deliberately answers or acts unlike Kafka.
type difference struct {
	name         string // by which a scenario expects it
	kafka, klamm string // what each does
	why          string
	// shows has a pattern for each mismatch that it causes, where * is any text, ? is any label and {a,b} is either.
	// Each must match at least once in a run.
	shows []string
	// anywhere lets it show in exchanges that do not expect it.
	anywhere bool
}

var patternSyntax = strings.NewReplacer(`\*`, `.*`, `\?`, `[^\]]*`, `\{`, `(?:`, `\}`, `)`, `,`, `|`)

func compile(pattern string) *regexp.Regexp {
	return regexp.MustCompile("^" + patternSyntax.Replace(regexp.QuoteMeta(pattern)) + "$")
}

type apiVersion struct {
	key     kmsg.Key
	version int16
}

type sighting struct{ name, pattern string }

// ledger records what a run has compared.
type ledger struct {
	listed   []difference
	patterns map[string]*regexp.Regexp

	mu        sync.Mutex
	exchanges int
	covered   map[apiVersion]bool
	seen      map[sighting]bool
}

func newLedger(listed []difference) *ledger {
	l := &ledger{listed: listed, patterns: map[string]*regexp.Regexp{}, covered: map[apiVersion]bool{}, seen: map[sighting]bool{}}
	for _, d := range listed {
		for _, pattern := range d.shows {
			l.patterns[pattern] = compile(pattern)
		}
	}
	return l
}

// record notes an exchange. It returns the mismatches that are not listed, and the expected differences that are missing.
func (l *ledger) record(api apiVersion, mismatches, expected []string) (problems []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.exchanges++
	l.covered[api] = true
	shown := map[string]bool{}
	for _, mismatch := range mismatches {
		if s, ok := l.explain(mismatch, expected); ok {
			l.seen[s], shown[s.name] = true, true
		} else {
			problems = append(problems, mismatch)
		}
	}
	for _, name := range expected {
		if !shown[name] {
			problems = append(problems, fmt.Sprintf("the difference %q does not show", name))
		}
	}
	return problems
}

func (l *ledger) explain(mismatch string, expected []string) (sighting, bool) {
	for _, d := range l.listed {
		for _, pattern := range d.shows {
			if (d.anywhere || slices.Contains(expected, d.name)) && l.patterns[pattern].MatchString(mismatch) {
				return sighting{d.name, pattern}, true
			}
		}
	}
	return sighting{}, false
}

// audit says what a whole run has failed to compare or to see.
func (l *ledger) audit(p *pair) error {
	var errs []error
	if l.exchanges < minExchanges {
		errs = append(errs, fmt.Errorf("only %d exchanges were compared, not %d", l.exchanges, minExchanges))
	}
	for _, key := range slices.Sorted(maps.Keys(p.served[klamm])) {
		missed := slices.DeleteFunc(p.shared(key), func(v int16) bool { return l.covered[apiVersion{key, v}] })
		if len(missed) > 0 {
			errs = append(errs, fmt.Errorf("no scenario sends %s at versions %v", key.Name(), missed))
		}
	}
	for _, d := range l.listed {
		if len(d.shows) == 0 {
			errs = append(errs, fmt.Errorf("the difference %q does not say how it shows", d.name))
		}
		for _, pattern := range d.shows {
			if !l.seen[sighting{d.name, pattern}] {
				errs = append(errs, fmt.Errorf("the difference %q no longer shows as %s", d.name, pattern))
			}
		}
	}
	return errors.Join(errs...)
}
