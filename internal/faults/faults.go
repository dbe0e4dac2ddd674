// Package faults makes brokers misbehave on request. Only klamm dev, klammtest and klamm compat wire it in.
package faults

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kversion"
)

const maxRules = 1000

// Set is the faults of the brokers in one process. The zero value has none.
type Set struct {
	any  atomic.Bool // there is a rule
	pose atomic.Pointer[pose]

	mu     sync.Mutex
	rules  []*rule
	lastID int
}

// Add puts a rule behind the others. A request suffers from the first that hits it.
func (s *Set) Add(given Rule) (Rule, error) {
	r, err := compile(given)
	if err != nil {
		return Rule{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.rules) == maxRules {
		return Rule{}, fmt.Errorf("there are %d rules, which is the limit: remove some", maxRules)
	}
	s.lastID++
	r.ID, s.rules = s.lastID, append(s.rules, r)
	s.any.Store(true)
	return r.Rule, nil
}

// Rules lists them, with those that are spent.
func (s *Set) Rules() []Rule {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]Rule, len(s.rules))
	for i, r := range s.rules {
		all[i] = r.Rule
	}
	return all
}

// Remove ends a rule, lets go of the requests that it holds, and reports whether there was one.
func (s *Set) Remove(id int) bool { return s.remove(func(r *rule) bool { return r.ID == id }) }

// Clear removes every rule, and the pose.
func (s *Set) Clear() {
	s.remove(func(*rule) bool { return true })
	s.pose.Store(nil)
}

func (s *Set) remove(chosen func(*rule) bool) (found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = slices.DeleteFunc(s.rules, func(r *rule) bool {
		if !chosen(r) {
			return false
		}
		close(r.removed)
		found = true
		return true
	})
	s.any.Store(len(s.rules) > 0)
	return found
}

// Pose offers clients no more than a release of Kafka, such as 2.8, did. With "" it offers everything again.
func (s *Set) Pose(release string) error {
	if release == "" {
		s.pose.Store(nil)
		return nil
	}
	versions := kversion.FromString(release)
	if versions == nil {
		return fmt.Errorf("there is no release %q of Kafka: give one such as 3.9, 2.8 or 0.11.0", release)
	}
	s.pose.Store(&pose{release, versions})
	return nil
}

// Posing returns the release, or "".
func (s *Set) Posing() string {
	if p := s.pose.Load(); p != nil {
		return p.release
	}
	return ""
}
