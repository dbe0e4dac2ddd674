package quota

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

// Match is a way to pick the names of one type, numbered as in DescribeClientQuotas.
type Match int8

const (
	matchName Match = iota
	matchDefault
	matchAny
)

// Component is one condition of a filter.
type Component struct {
	Type  string
	Match Match
	Name  *string
}

// Filter picks the entities that meet all of its components. A strict one leaves out those with further types.
type Filter struct {
	Components []Component
	Strict     bool
}

// Check says why the filter means nothing.
func (f Filter) Check() error {
	seen := map[string]bool{}
	for _, c := range f.Components {
		switch {
		case c.Type == "":
			return invalid("a filter's entity type cannot be empty")
		case seen[c.Type]:
			return invalid("the filter names the type %s twice", c.Type)
		case !knownType(c.Type):
			return errcode.New(kerr.UnsupportedVersion, "an entity is a user, a client-id or an ip, and not a %.100q", c.Type)
		case c.Match < matchName || c.Match > matchAny:
			return invalid("there is no match type %d", c.Match)
		case (c.Match == matchName) != (c.Name != nil):
			return invalid("an exact match needs a name, and the other matches take none")
		}
		seen[c.Type] = true
	}
	if seen[IP] && len(seen) > 1 {
		return invalid("an ip cannot be combined with a user or a client-id")
	}
	return nil
}

// Picks is for a filter that has passed Check.
func (f Filter) Picks(e Entity) bool {
	for _, c := range f.Components {
		name, has := e[c.Type]
		if !has || c.Match == matchDefault && name != nil || c.Match == matchName && (name == nil || *name != *c.Name) {
			return false
		}
	}
	return !f.Strict || len(e) == len(f.Components)
}
