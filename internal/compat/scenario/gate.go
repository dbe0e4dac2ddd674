package scenario

import (
	"crypto/rand"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/klamm/klamm/internal/auth/throwaway"
	"github.com/klamm/klamm/internal/compat/protocol"
)

// The users of a secured listener.
const writer, reader = "writer", "reader"

const tokenIssuer, tokenAudience = "klamm-compat", "kafka"

// listener is what a secured listener demands. It offers one way in, so a client that gets in has taken that.
type listener struct {
	tls, certificate bool
	mechanism        string
	lifetime         time.Duration // of a login
}

// gate is a secured listener, and the secrets that open it.
type gate struct {
	listener
	t          *trial
	authority  throwaway.Identity
	signingKey jose.JSONWebKey
	password   string
}

// secure must be a scenario's first step. Its clients then reach only that listener, and the runner an open one.
func (t *trial) secure(l listener) *gate {
	t.needOwnCluster()
	folder, err := os.MkdirTemp("", "klamm-compat-")
	t.must("make a folder for certificates", err)
	t.folder = folder
	g := &gate{
		listener: l, t: t, authority: throwaway.NewAuthority(), password: rand.Text(),
		signingKey: jose.JSONWebKey{Key: throwaway.NewAuthority().Key, KeyID: "only", Algorithm: string(jose.ES256), Use: "sig"},
	}
	t.startCluster(g.brokerSettings())
	t.target.Addrs = nil
	for pair := range slices.Chunk(t.private.Addrs(), 2) {
		t.target.Addrs, t.secured = append(t.target.Addrs, pair[0]), append(t.secured, pair[1])
	}
	return g
}

func (g *gate) brokerSettings() map[string]string {
	all := map[string]string{"listeners": "PLAINTEXT://127.0.0.1:0,SECURED://127.0.0.1:0"}
	security := "PLAINTEXT"
	if g.tls {
		security = "SSL"
		broker := g.authority.Issue(pkix.Name{CommonName: "broker"})
		all["ssl.keystore.type"], all["ssl.keystore.location"] = "PEM", g.file("broker.pem", broker.KeyPEM()+broker.CertificatePEM())
		all["ssl.truststore.type"], all["ssl.truststore.location"] = "PEM", g.file("clients-ca.pem", g.authority.CertificatePEM())
	}
	if g.certificate {
		all["ssl.client.auth"] = "required"
	}
	if g.mechanism != "" {
		security = "SASL_" + security
		maps.Copy(all, g.saslSettings())
	}
	all["listener.security.protocol.map"] = "PLAINTEXT:PLAINTEXT,SECURED:" + security
	return all
}

func (g *gate) saslSettings() map[string]string {
	all := map[string]string{"sasl.enabled.mechanisms": g.mechanism, "connections.max.reauth.ms": fmt.Sprint(g.lifetime.Milliseconds())}
	module := "scram.ScramLoginModule"
	switch g.mechanism {
	case protocol.Plain:
		module = "plain.PlainLoginModule"
	case protocol.OAuthBearer:
		keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{g.signingKey.Public()}})
		g.t.must("write the JWKS", err)
		all["sasl.oauthbearer.jwks.endpoint.url"] = "file:" + filepath.ToSlash(g.file("jwks.json", string(keys)))
		all["sasl.oauthbearer.expected.issuer"], all["sasl.oauthbearer.expected.audience"] = tokenIssuer, tokenAudience
		return all
	}
	all["listener.name.secured."+strings.ToLower(g.mechanism)+".sasl.jaas.config"] = fmt.Sprintf(
		"org.apache.kafka.common.security.%s required user_%s=%q user_%s=%[3]q;", module, writer, g.password, reader)
	return all
}

// pass returns the settings with which a user gets in.
func (g *gate) pass(user string) (s settings) {
	if g.tls {
		s.CAFile = g.file(user+"-ca.pem", g.authority.CertificatePEM())
	}
	if g.certificate {
		g.certify(&s, user, g.authority)
	}
	if s.SASLMechanism = g.mechanism; g.mechanism == protocol.OAuthBearer {
		s.Token = g.token(user, time.Hour)
	} else if g.mechanism != "" {
		s.Username, s.Password = user, g.password
	}
	return s
}

func (g *gate) certify(s *settings, user string, by throwaway.Identity) {
	own := by.Issue(pkix.Name{CommonName: user})
	s.CertificateFile, s.KeyFile = g.file(user+".pem", own.CertificatePEM()), g.file(user+"-key.pem", own.KeyPEM())
}

// token returns a signed one that expires that long from now.
func (g *gate) token(user string, left time.Duration) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: g.signingKey}, nil)
	g.t.must("make a signer", err)
	expiry := time.Now().Add(left)
	token, err := jwt.Signed(signer).Claims(jwt.Claims{
		Subject: user, Issuer: tokenIssuer, Audience: jwt.Audience{tokenAudience},
		IssuedAt: jwt.NewNumericDate(expiry.Add(-2 * time.Hour)), Expiry: jwt.NewNumericDate(expiry),
	}).Serialize()
	g.t.must("sign a token", err)
	return token
}

func (g *gate) file(name, text string) string {
	path := filepath.Join(g.t.folder, name)
	g.t.must("write "+name, os.WriteFile(path, []byte(text), 0o600))
	return path
}
