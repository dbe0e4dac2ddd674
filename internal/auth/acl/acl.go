// Package acl decides what a client may do, as Kafka's StandardAuthorizer does. It has no state and does no I/O.
package acl

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"
)

// The parts of an ACL are spelled as in Kafka's tools. The empty text stands for a code that Kafka does not have.
type (
	// ResourceType is a kind of thing that has ACLs.
	ResourceType string
	// PatternType says how an ACL's name is compared with a resource's.
	PatternType string
	// Operation is something that can be done to a resource.
	Operation string
	// Permission says whether an ACL allows or denies.
	Permission string
)

// The values that the broker itself speaks of.
const (
	Topic           ResourceType = "Topic"
	Group           ResourceType = "Group"
	Cluster         ResourceType = "Cluster"
	TransactionalID ResourceType = "TransactionalId"

	Literal  PatternType = "Literal"
	Prefixed PatternType = "Prefixed"
	// Match, in a filter, finds every ACL that applies to a name.
	Match PatternType = "Match"

	All             Operation = "All"
	Read            Operation = "Read"
	Write           Operation = "Write"
	Create          Operation = "Create"
	Delete          Operation = "Delete"
	Alter           Operation = "Alter"
	Describe        Operation = "Describe"
	ClusterAction   Operation = "ClusterAction"
	DescribeConfigs Operation = "DescribeConfigs"
	AlterConfigs    Operation = "AlterConfigs"
	IdempotentWrite Operation = "IdempotentWrite"

	Deny  Permission = "Deny"
	Allow Permission = "Allow"

	// Any, in a filter, stands for every value of its part.
	Any = "Any"
	// ClusterName is the name of the one resource of type Cluster.
	ClusterName = "kafka-cluster"

	wildcard  = "*"
	everyUser = "User:*"
)

// Codes lists the values of a part under their numbers in the protocol.
type Codes[T ~string] []T

// The codes of each part.
var (
	ResourceTypes = Codes[ResourceType]{1: Any, Topic, Group, Cluster, TransactionalID, "DelegationToken", "User"}
	PatternTypes  = Codes[PatternType]{1: Any, Match, Literal, Prefixed}
	Permissions   = Codes[Permission]{1: Any, Deny, Allow}
	Operations    = Codes[Operation]{
		1: Any, All, Read, Write, Create, Delete, Alter, Describe, ClusterAction, DescribeConfigs, AlterConfigs, IdempotentWrite,
		"CreateTokens", "DescribeTokens", "TwoPhaseCommit",
	}
)

// Value returns what a code stands for.
func (c Codes[T]) Value(code int8) T {
	if code < 0 || int(code) >= len(c) {
		return ""
	}
	return c[code]
}

// Code returns a value's number.
func (c Codes[T]) Code(value T) int8 { return int8(slices.Index(c, value)) }

// Pattern is the resources that an ACL is about.
type Pattern struct {
	Type        ResourceType `json:"resource_type"`
	PatternType PatternType  `json:"pattern_type"`
	Name        string       `json:"name"`
}

// ACL allows or denies one operation.
type ACL struct {
	Pattern
	Principal string `json:"principal"`
	// Host is an address, a range in CIDR notation, or "*".
	Host       string     `json:"host"`
	Operation  Operation  `json:"operation"`
	Permission Permission `json:"permission"`
}

const maxTextBytes = 1000

// Check says why an ACL cannot be stored.
func (a ACL) Check() error {
	parts := []string{string(a.Type), string(a.PatternType), string(a.Operation), string(a.Permission)}
	switch {
	case slices.Contains(parts, "") || slices.Contains(parts, Any) || a.PatternType == Match:
		return errors.New("an ACL needs one resource type, one operation and one permission, and a literal or prefixed name")
	case a.Name == "" || a.Host == "":
		return errors.New("an ACL's resource name and host cannot be empty")
	case a.Type == Cluster && a.Name != ClusterName:
		return fmt.Errorf("the cluster's name in an ACL is %s", ClusterName)
	case !strings.Contains(a.Principal, ":"):
		return errors.New("a principal must look like User:NAME")
	}
	for _, text := range []string{a.Name, a.Principal, a.Host} {
		if len(text) > maxTextBytes || !utf8.ValidString(text) {
			return fmt.Errorf("an ACL's resource name, principal and host are each at most %d bytes of UTF-8", maxTextBytes)
		}
	}
	if strings.Contains(a.Host, "/") && !hosts(a.Host).IsValid() {
		return fmt.Errorf("the host %q is no range of IPv4 or IPv6 addresses, such as 10.0.0.0/8", a.Host)
	}
	return nil
}

// hosts returns the addresses that a text stands for. A host's name stands for none, since Kafka resolves no names.
func hosts(text string) netip.Prefix {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
	}
	if prefix, err := netip.ParsePrefix(text); err == nil && !prefix.Addr().Is4In6() {
		return prefix
	}
	return netip.Prefix{}
}

// Filter finds ACLs. A text that is nil stands for every one.
type Filter struct {
	Type                  ResourceType
	PatternType           PatternType
	Name, Principal, Host *string
	Operation             Operation
	Permission            Permission
}

// Check says why a filter cannot be used.
func (f Filter) Check() error {
	if f.Type == "" || f.PatternType == "" || f.Operation == "" || f.Permission == "" {
		return errors.New("the filter has an unknown resource type, pattern type, operation or permission")
	}
	return nil
}

// Finds reports whether an ACL passes the filter. Only a name can match more than itself, and only with Match.
func (f Filter) Finds(a *ACL) bool {
	return anyOr(f.Type, a.Type) && anyOr(f.Operation, a.Operation) && anyOr(f.Permission, a.Permission) &&
		nilOr(f.Principal, a.Principal) && nilOr(f.Host, a.Host) && f.findsName(a.Pattern)
}

func (f Filter) findsName(p Pattern) bool {
	switch {
	case f.PatternType != Match:
		return anyOr(f.PatternType, p.PatternType) && nilOr(f.Name, p.Name)
	case f.Name != nil && p.PatternType == Prefixed:
		return strings.HasPrefix(*f.Name, p.Name)
	}
	return nilOr(f.Name, p.Name) || p.Name == wildcard
}

func anyOr[T ~string](wanted, value T) bool { return wanted == Any || wanted == value }

func nilOr(wanted *string, value string) bool { return wanted == nil || *wanted == value }
