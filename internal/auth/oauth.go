package auth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/klamm/klamm/internal/config"
)

// bearerToken is the first message of RFC 7628. Extensions are ignored.
var bearerToken = regexp.MustCompile(`^n,(?:a=([^,]*))?,\x01(?:[^\x01]*\x01)*?auth=(?i:bearer) +([^\x01]+)\x01`)

// Refusal is a failed login whose mechanism has words of its own for the client.
type Refusal struct {
	Message string
	error
}

func (l *Login) bearer(tokens *tokenChecker) step {
	return func(ctx context.Context, token []byte) ([]byte, error) {
		first := bearerToken.FindStringSubmatch(string(token))
		if first == nil {
			return nil, errors.New("the token is not OAUTHBEARER")
		}
		user, expiry, err := tokens.check(ctx, first[2])
		if err != nil {
			// The client is told, and must answer before the login fails.
			const status = `{"status":"invalid_token"}`
			l.next = func(context.Context, []byte) ([]byte, error) { return nil, Refusal{status, err} }
			return []byte(status), nil
		}
		// As in Kafka, a session never outlasts its token.
		if left := max(time.Until(expiry), time.Millisecond); l.Lifetime == 0 || left < l.Lifetime {
			l.Lifetime = left
		}
		return nil, l.admit(user, unescape(first[1]))
	}
}

// tokenChecker checks JSON web tokens.
type tokenChecker struct {
	keys     *keySet
	expected jwt.Expected
	subject  string
	skew     time.Duration
}

func newTokenChecker(v config.Values, logger *slog.Logger) (*tokenChecker, error) {
	if config.KeySetURL.Of(v) == "" {
		return nil, fmt.Errorf("%s is needed, since tokens without a signature are never accepted", config.KeySetURL.Name)
	}
	keys, err := openKeySet(config.KeySetURL.Of(v), config.KeySetRefresh.Of(v), logger)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", config.KeySetURL.Name, err)
	}
	expected := jwt.Expected{Issuer: config.TokenIssuer.Of(v), AnyAudience: config.TokenAudience.Of(v)}
	return &tokenChecker{keys: keys, expected: expected, subject: config.TokenSubject.Of(v), skew: config.TokenSkew.Of(v)}, nil
}

// signatures leaves out the symmetric ones, for which a public key would do as the secret.
var signatures = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

func (c *tokenChecker) check(ctx context.Context, text string) (user string, expiry time.Time, _ error) {
	token, err := jwt.ParseSigned(text, signatures)
	if err != nil {
		return "", expiry, errors.New("the token is no JSON web token with a public key's signature")
	}
	var claims jwt.Claims
	var all map[string]any
	signed := slices.ContainsFunc(c.keys.named(ctx, token.Headers[0].KeyID), func(key jose.JSONWebKey) bool {
		return token.Claims(key.Key, &claims, &all) == nil
	})
	user, _ = all[c.subject].(string)
	switch {
	case !signed:
		err = errors.New("no key of the JWKS has signed the token")
	case claims.Expiry == nil || user == "":
		err = fmt.Errorf("the token lacks the claim exp or %s", c.subject)
	case len(c.expected.AnyAudience) == 0 && len(claims.Audience) > 0:
		err = fmt.Errorf("the token has an audience, and %s is not set", config.TokenAudience.Name)
	default:
		err = claims.ValidateWithLeeway(c.expected, c.skew)
	}
	return user, claims.Expiry.Time(), err
}
