package auth

import (
	"crypto/tls"
	"fmt"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm/klamm/internal/config"
)

// PeerTLS returns how a broker secures a connection to this listener of another, or nil if it has no TLS.
func (s *Listener) PeerTLS() func(host string) *tls.Config {
	switch {
	case s.keys == nil:
		return nil
	case config.VerifyHost.Of(s.values) == "":
		return func(string) *tls.Config { return s.keys.ForClient("") }
	}
	return s.keys.ForClient
}

// PeerLogin returns how it logs in there, or nil if it need not.
func (s *Listener) PeerLogin() (sasl.Mechanism, error) {
	if len(s.Mechanisms) == 0 {
		return nil, nil
	}
	name := config.PeerMechanism.Of(s.values)
	m := s.mechanisms[name]
	if m == nil || name == config.OAuthBearer {
		return nil, fmt.Errorf("%s is %s, and must be PLAIN or SCRAM, and enabled on the inter-broker listener", config.PeerMechanism.Name, name)
	}
	user, password := m.entry.Options["username"], m.entry.Options["password"]
	switch {
	case user == "" || password == "":
		return nil, fmt.Errorf("brokers log in to each other with %s, so its JAAS entry needs a username and a password", name)
	case name == config.Plain && m.entry.Users()[user] != password:
		return nil, fmt.Errorf("brokers log in to each other as %q, so PLAIN's JAAS entry needs user_%[1]s with the same password", user)
	case name == config.Plain:
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case name == config.ScramSHA256:
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	}
	return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
}
