package quota

import (
	"hash/maphash"
	"net/url"

	"github.com/klamm/klamm/internal/metadata"
)

// Allowance is a rate, and the account of the clients that share it.
type Allowance struct {
	rate    float64
	account uint64 // a hash, so that a long client id takes no memory
}

// level is one form of entity that may hold a client's quota.
type level struct{ user, clientID part }

type part int8

const (
	absent part = iota
	named
	byDefault
)

// precedence is Kafka's order, strongest first.
var precedence = []level{
	{named, named}, {named, byDefault}, {named, absent},
	{byDefault, named}, {byDefault, byDefault}, {byDefault, absent},
	{absent, named}, {absent, byDefault},
}

// key is Entity.Key for names that are escaped already, without building a map for each request.
func (l level) key(user, clientID string) string {
	if l.user == byDefault {
		user = ""
	}
	if l.clientID == byDefault {
		clientID = ""
	}
	switch {
	case l.user == absent:
		return ClientID + "=" + clientID
	case l.clientID == absent:
		return User + "=" + user
	}
	return ClientID + "=" + clientID + "&" + User + "=" + user
}

var accountSeed = maphash.MakeSeed()

// Find returns the strongest quota of that name which applies to a client. Clients share an account if they agree
// in the types that its entity has, so a default gives each user or client id a rate of its own.
func Find(quotas metadata.Collection[metadata.Quota], name, user, clientID string) (a Allowance, found bool) {
	user, clientID = url.QueryEscape(user), url.QueryEscape(clientID)
	for _, l := range precedence {
		if q := quotas.Get(l.key(user, clientID)); q != nil && (*q)[name] > 0 {
			sharers := level{min(l.user, named), min(l.clientID, named)}.key(user, clientID)
			return Allowance{(*q)[name], maphash.Comparable(accountSeed, [2]string{name, sharers})}, true
		}
	}
	return Allowance{}, false
}
