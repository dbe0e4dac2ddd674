// Package quota holds the rules of client quotas: which can be stored, which apply to a client, and how long a client
// that has exceeded one must wait. It does no I/O and reads no clock.
package quota

import (
	"maps"
	"math"
	"net/netip"
	"net/url"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

const maxEntities, maxNameBytes = 10_000, 1000

// The types of entity.
const (
	User     = "user"
	ClientID = "client-id"
	IP       = "ip"
)

// The quotas that are enforced, in bytes per second.
const (
	ProducerRate = "producer_byte_rate"
	ConsumerRate = "consumer_byte_rate"
)

// kinds lists every quota. One with no largest whole value may be a fraction.
var kinds = map[string]struct {
	forIP        bool
	largestWhole float64
}{
	ProducerRate:               {largestWhole: math.MaxInt64},
	ConsumerRate:               {largestWhole: math.MaxInt64},
	"request_percentage":       {},
	"controller_mutation_rate": {},
	"connection_creation_rate": {forIP: true, largestWhole: math.MaxInt32},
}

// Entity says whom quotas are for: a name for each of its types, or nil for that type's default.
type Entity map[string]*string

// Key is a query string in which a default has no value, as in "client-id=&user=alice". A valid entity is stored under it.
func (e Entity) Key() string {
	query := url.Values{}
	for entityType, name := range e {
		if query.Set(entityType, ""); name != nil {
			query.Set(entityType, *name)
		}
	}
	return query.Encode()
}

// EntityOf is the reverse of Key.
func EntityOf(key string) Entity {
	query, _ := url.ParseQuery(key) // Key wrote it
	e := Entity{}
	for entityType, names := range query {
		if e[entityType] = nil; names[0] != "" {
			e[entityType] = &names[0]
		}
	}
	return e
}

func knownType(entityType string) bool {
	return entityType == User || entityType == ClientID || entityType == IP
}

func invalid(format string, args ...any) error {
	return errcode.New(kerr.InvalidRequest, format, args...)
}

// Check says why the entity can have no quotas.
func (e Entity) Check() error {
	if len(e) == 0 {
		return invalid("an entity needs a user, a client-id or an ip")
	}
	for entityType, name := range e {
		switch {
		case !knownType(entityType):
			return invalid("an entity is a user, a client-id or an ip, and not a %.100q", entityType)
		case entityType == IP && len(e) > 1:
			return invalid("an ip cannot be combined with a user or a client-id")
		case name != nil && (*name == "" || len(*name) > maxNameBytes):
			return invalid("the name of a %s has from 1 to %d bytes", entityType, maxNameBytes)
		}
	}
	if name := e[IP]; name != nil {
		if _, err := netip.ParseAddr(*name); err != nil {
			return invalid("%q is not an IP address", *name)
		}
	}
	return nil
}

// Edit sets or removes one quota.
type Edit struct {
	Name   string
	Value  float64
	Remove bool
}

// Unenforced reports whether the edit sets a quota that is only stored.
func (e Edit) Unenforced() bool { return !e.Remove && e.Name != ProducerRate && e.Name != ConsumerRate }

func (e Edit) check(forIP bool) error {
	const tolerance = 1e-6 // Kafka's
	switch kind, known := kinds[e.Name]; {
	case !known:
		return invalid("there is no quota %.100q", e.Name)
	case kind.forIP != forIP:
		return invalid("an ip takes connection_creation_rate, and users and client ids take the other quotas")
	case e.Value <= 0 || math.IsNaN(e.Value) || math.IsInf(e.Value, 0):
		return invalid("%s must be a finite number above 0, not %v", e.Name, e.Value)
	case kind.largestWhole > 0 && (e.Value > kind.largestWhole || e.Value-math.Floor(e.Value) > tolerance):
		return invalid("%s must be a whole number up to %.0f, not %v", e.Name, kind.largestWhole, e.Value)
	}
	return nil
}

// Alter makes all of the edits to an entity that has passed Check, or none. An entity goes with its last quota.
func Alter(d *metadata.Draft, e Entity, edits []Edit, validateOnly bool) error {
	key, before := e.Key(), metadata.Quota{}
	if stored := d.Quotas.Get(key); stored != nil {
		before = *stored
	}
	_, forIP := e[IP]
	after, seen := maps.Clone(before), map[string]bool{}
	for _, edit := range edits {
		if seen[edit.Name] {
			return invalid("the request changes %.100q twice", edit.Name)
		}
		if seen[edit.Name] = true; edit.Remove {
			delete(after, edit.Name)
			continue
		}
		if err := edit.check(forIP); err != nil {
			return err
		}
		after[edit.Name] = edit.Value
	}
	switch {
	case len(before) == 0 && len(after) > 0 && d.Quotas.Len() >= maxEntities:
		return errcode.New(kerr.PolicyViolation, "at most %d entities can have quotas", maxEntities)
	case validateOnly || maps.Equal(before, after):
	case len(after) == 0:
		d.Quotas.Put(d, key, nil)
	default:
		d.Quotas.Put(d, key, &after)
	}
	return nil
}
