package auth

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
)

// These are for HTTP, which brings a password or a token without an exchange. They return the principal that would
// get in by SASL with it, or "".

// ByPassword tries each of the listener's mechanisms.
func (s *Listener) ByPassword(ctx context.Context, user, password string, image *metadata.Image) string {
	if l := s.Begin(config.Plain, image); l != nil {
		if _, err := l.Step(ctx, []byte("\x00"+user+"\x00"+password)); err == nil {
			return l.Principal
		}
	}
	for name, h := range scramHashes {
		stored, exists := image.Credential(user, name)
		if !exists || s.mechanisms[name] == nil {
			continue
		}
		salted, err := pbkdf2.Key(h, password, stored.Salt, stored.Iterations, h().Size())
		if err == nil && hmac.Equal(NewCredential(name, stored.Salt, salted, stored.Iterations).StoredKey, stored.StoredKey) {
			return userPrefix + user
		}
	}
	return ""
}

// ByToken takes one for OAUTHBEARER.
func (s *Listener) ByToken(ctx context.Context, token string) string {
	if m := s.mechanisms[config.OAuthBearer]; m != nil {
		if user, _, err := m.tokens.check(ctx, token); err == nil {
			return userPrefix + user
		}
	}
	return ""
}
