package acl

import (
	"iter"
	"net/netip"
	"slices"
)

// Policy is what the settings add to the ACLs.
type Policy struct {
	// SuperUsers may do everything, whatever is denied to them.
	SuperUsers []string
	// AllowIfNone opens the resources that no ACL is about.
	AllowIfNone bool
}

// Client is who asks.
type Client struct {
	Principal string
	Addr      netip.Addr
}

// Authorizer answers for one set of ACLs, and never changes. An answer allocates nothing, and does not take longer for
// the ACLs of other principals.
type Authorizer struct {
	policy   Policy
	patterns map[Pattern]entries
	prefixes map[ResourceType][]int // the lengths that they have, sorted
}

// entries are the ACLs of one pattern, by principal.
type entries map[string][]entry

type entry struct {
	*ACL
	hosts netip.Prefix
}

// New indexes ACLs.
func New(policy Policy, acls iter.Seq[*ACL]) *Authorizer {
	z := &Authorizer{policy: policy, patterns: map[Pattern]entries{}, prefixes: map[ResourceType][]int{}}
	for a := range acls {
		if z.patterns[a.Pattern] == nil {
			z.patterns[a.Pattern] = entries{}
		}
		e := entry{ACL: a}
		if a.Host != wildcard {
			e.hosts = hosts(a.Host)
		}
		z.patterns[a.Pattern][a.Principal] = append(z.patterns[a.Pattern][a.Principal], e)
		if at, known := slices.BinarySearch(z.prefixes[a.Type], len(a.Name)); a.PatternType == Prefixed && !known {
			z.prefixes[a.Type] = slices.Insert(z.prefixes[a.Type], at, len(a.Name))
		}
	}
	return z
}

// Allows reports whether a client may do that to a resource.
func (z *Authorizer) Allows(c Client, op Operation, kind ResourceType, name string) bool {
	return slices.Contains(z.policy.SuperUsers, c.Principal) || z.allows(c, op, Pattern{kind, Literal, name})
}

// AllowsSome reports whether there could be a resource of that type to which a client may do that.
func (z *Authorizer) AllowsSome(c Client, op Operation, kind ResourceType) bool {
	if slices.Contains(z.policy.SuperUsers, c.Principal) || z.allows(c, op, Pattern{kind, Prefixed, ""}) {
		return true
	}
	for p, es := range z.patterns {
		if p.Type == kind && es.say(c, op)&allowed != 0 && z.allows(c, op, p) {
			return true
		}
	}
	return false
}

// allows weighs the ACLs that are about all of a pattern's resources.
func (z *Authorizer) allows(c Client, op Operation, p Pattern) bool {
	found := z.patterns[Pattern{p.Type, Literal, wildcard}].say(c, op)
	if p.PatternType == Literal {
		found |= z.patterns[p].say(c, op)
	}
	for _, length := range z.prefixes[p.Type] {
		if length > len(p.Name) {
			break
		}
		found |= z.patterns[Pattern{p.Type, Prefixed, p.Name[:length]}].say(c, op)
	}
	return found&(allowed|denied) == allowed || found == 0 && z.policy.AllowIfNone
}

// findings is what ACLs say about a request.
type findings uint8

const (
	covered findings = 1 << iota // the resource has an ACL, for whomever
	allowed
	denied
)

func (es entries) say(c Client, op Operation) findings {
	if es == nil {
		return 0
	}
	found := covered
	for _, principal := range [...]string{c.Principal, everyUser} {
		for _, e := range es[principal] {
			switch named := e.Operation == op || e.Operation == All; {
			case e.Host != wildcard && !e.hosts.Contains(c.Addr):
			case e.Permission == Deny && named:
				found |= denied
			case e.Permission == Allow && (named || implies(e.Operation, op)):
				found |= allowed
			}
		}
	}
	return found
}

// implies holds for what is allowed. A denial implies no other.
func implies(granted, op Operation) bool {
	switch granted {
	case Read, Write, Delete, Alter:
		return op == Describe
	case AlterConfigs:
		return op == DescribeConfigs
	}
	return false
}
