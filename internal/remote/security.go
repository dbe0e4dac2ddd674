package remote

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm/klamm/internal/auth/jaas"
	"github.com/klamm/klamm/internal/auth/keys"
	"github.com/klamm/klamm/internal/config"
)

// Token is the property with a token for OAUTHBEARER. Other clients have none: they call a function for it.
const Token = "klamm.sasl.token"

func security(properties map[string]string) (options []kgo.Opt, err error) {
	get := func(name string) string { return strings.TrimSpace(properties[name]) }
	l := config.Listener{Protocol: strings.ToUpper(cmp.Or(get("security.protocol"), config.Plaintext))}
	if !l.UsesTLS() && !l.UsesSASL() && l.Protocol != config.Plaintext {
		return nil, fmt.Errorf("security.protocol is %q, and must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", l.Protocol)
	}
	if l.UsesTLS() {
		c, err := tlsConfig(get)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(c))
		if host, set := properties["ssl.endpoint.identification.algorithm"]; set && !strings.EqualFold(strings.TrimSpace(host), "https") {
			keys.AcceptAnyHost(c)
		}
	}
	if l.UsesSASL() {
		m, err := mechanism(get)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(m))
	}
	return options, nil
}

func tlsConfig(get func(string) string) (c *tls.Config, err error) {
	store := func(name string) keys.Store {
		return keys.Store{
			Type: strings.ToUpper(cmp.Or(get(name+".type"), "JKS")), Path: get(name + ".location"),
			Password: get(name + ".password"), KeyPassword: get("ssl.key.password"),
		}
	}
	trust, own := store("ssl.truststore"), store("ssl.keystore")
	trust.Text, own.Text = get("ssl.truststore.certificates"), get("ssl.keystore.key")+get("ssl.keystore.certificate.chain")
	if file := get("ssl.ca.location"); file != "" {
		trust = keys.Store{Type: "PEM", Path: file}
	}

	c = &tls.Config{}
	if c.RootCAs, err = trust.Authorities(); err != nil {
		return nil, err
	}
	if file := get("ssl.certificate.location"); file != "" {
		pair, err := tls.LoadX509KeyPair(file, cmp.Or(get("ssl.key.location"), file))
		if err != nil {
			return nil, fmt.Errorf("the client certificate: %w", err)
		}
		c.Certificates = append(c.Certificates, pair)
	} else if own.Given() {
		pair, err := own.Identity()
		if err != nil {
			return nil, err
		}
		c.Certificates = append(c.Certificates, *pair)
	}
	return c, nil
}

func mechanism(get func(string) string) (sasl.Mechanism, error) {
	user, password := get("sasl.username"), get("sasl.password")
	entries, err := jaas.ParseEntries(get("sasl.jaas.config"))
	if err != nil {
		return nil, fmt.Errorf("sasl.jaas.config: %w", err)
	} else if user == "" && len(entries) > 0 {
		user, password = entries[0].Options["username"], entries[0].Options["password"]
	}
	switch name := strings.ToUpper(cmp.Or(get("sasl.mechanism"), get("sasl.mechanisms"), config.Plain)); {
	case get(Token) != "":
		return oauth.Auth{Token: get(Token)}.AsMechanism(), nil
	case name == config.OAuthBearer:
		return nil, errors.New("OAUTHBEARER needs a token, in " + Token)
	case user == "":
		return nil, errors.New("a login needs a user: give --user, sasl.username or sasl.jaas.config")
	case name == config.Plain:
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case name == config.ScramSHA256:
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	case name == config.ScramSHA512:
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
	default:
		return nil, fmt.Errorf("the mechanism is %q, and must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER", name)
	}
}
