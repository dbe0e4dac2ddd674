package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
)

// Login is one SASL exchange.
type Login struct {
	// Principal is set once the client has proved who it is.
	Principal string
	// Lifetime is how long that holds, or 0 for ever.
	Lifetime time.Duration

	next step
}

// A step takes the client's token and gives the broker's.
type step func(ctx context.Context, token []byte) ([]byte, error)

// Begin starts a login, or returns nil if the listener does not offer that mechanism.
func (s *Listener) Begin(name string, image *metadata.Image) *Login {
	m := s.mechanisms[name]
	if m == nil {
		return nil
	}
	l := &Login{Lifetime: m.maxSession}
	switch name {
	case config.Plain:
		l.next = l.plain(m.entry.Users())
	case config.OAuthBearer:
		l.next = l.bearer(m.tokens)
	default:
		l.next = l.scram(name, image)
	}
	return l
}

// Step answers the client's next token. An error ends the login, and is for the log, not for the client.
func (l *Login) Step(ctx context.Context, token []byte) ([]byte, error) {
	next := l.next
	if l.next = nil; next == nil {
		return nil, errors.New("the exchange is over")
	}
	return next(ctx, token)
}

// admit ends a login. Nobody may act as another.
func (l *Login) admit(user, actingAs string) error {
	if actingAs != "" && actingAs != user {
		return fmt.Errorf("user %.200q may not act as %.200q", user, actingAs)
	}
	l.Principal = userPrefix + user
	return nil
}

// A name that is unknown stays out of the log, since it may be a password in the wrong place.
var errUnknownUser = errors.New("there is no such user")

func wrongPassword(user string) error { return fmt.Errorf("wrong password for user %.200q", user) }

// plain follows RFC 4616.
func (l *Login) plain(users map[string]string) step {
	return func(_ context.Context, token []byte) ([]byte, error) {
		fields := strings.Split(string(token), "\x00")
		if len(fields) != 3 || fields[1] == "" || fields[2] == "" {
			return nil, errors.New("the token lacks a user or a password")
		}
		actingAs, user := fields[0], fields[1]
		password, known := users[user]
		got, want := sha256.Sum256([]byte(fields[2])), sha256.Sum256([]byte(password)) // so that the time hides the length too
		switch right := subtle.ConstantTimeCompare(got[:], want[:]) == 1; {
		case !known:
			return nil, errUnknownUser
		case !right:
			return nil, wrongPassword(user)
		}
		return nil, l.admit(user, actingAs)
	}
}
