// Package auth finds out who a client is, from its certificate or its SASL login, as a listener's settings say.
//
// A client is known by its principal, "User:NAME". No error here holds a password, a key or a token.
package auth

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/klamm/klamm/internal/auth/jaas"
	"github.com/klamm/klamm/internal/auth/keys"
	"github.com/klamm/klamm/internal/config"
)

// Anonymous is the principal of a client that has not said who it is, where it need not.
const Anonymous = userPrefix + "ANONYMOUS"

const userPrefix = "User:"

// Listener is what one listener demands of its clients.
type Listener struct {
	// TLS is nil for none.
	TLS *tls.Config
	// Mechanisms are the names of those that it offers. It has none unless it demands a SASL login.
	Mechanisms []string
	// NeedsCertificate says that no client gets in without one.
	NeedsCertificate bool

	values     config.Values
	keys       *keys.Pair
	rules      principalRules
	mechanisms map[string]*mechanism
}

// mechanism is one way to log in to one listener.
type mechanism struct {
	entry      jaas.Entry
	maxSession time.Duration
	tokens     *tokenChecker // for OAUTHBEARER
}

// NewListener reads the files that a listener's settings name.
func NewListener(l config.Listener, v config.Values, logger *slog.Logger) (*Listener, error) {
	s := &Listener{values: v.ForListener(l.Name), mechanisms: map[string]*mechanism{}}
	var err error
	if l.UsesTLS() {
		err = s.setUpTLS(!l.UsesSASL() || config.ClientAuth.SetForListener(v, l.Name), logger)
	}
	if l.UsesSASL() && err == nil {
		err = s.setUpSASL(l.Name, v, logger)
	}
	if err != nil {
		return nil, fmt.Errorf("listener %s: %w", l.Name, err)
	}
	return s, nil
}

// Greet returns the principal of a new connection, or "" if it has yet to log in. The certificates are verified.
func (s *Listener) Greet(certificates []*x509.Certificate) (string, error) {
	switch {
	case len(s.Mechanisms) > 0:
		return "", nil
	case len(certificates) == 0:
		return Anonymous, nil
	}
	name, err := s.rules.apply(subjectOf(certificates[0]))
	return userPrefix + name, err
}

var loginModules = map[string]string{
	config.Plain: "PlainLoginModule", config.ScramSHA256: "ScramLoginModule", config.ScramSHA512: "ScramLoginModule",
	config.OAuthBearer: "OAuthBearerLoginModule",
}

func (s *Listener) setUpSASL(listener string, v config.Values, logger *slog.Logger) error {
	s.Mechanisms = config.Mechanisms.Of(s.values)
	if len(s.Mechanisms) == 0 || slices.Contains(s.Mechanisms, "GSSAPI") {
		return fmt.Errorf("%s must name some of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER, and there is no GSSAPI", config.Mechanisms.Name)
	}
	for _, name := range s.Mechanisms {
		values := v.ForMechanism(listener, name)
		m := &mechanism{maxSession: config.MaxSession.Of(values)}
		var err error
		switch m.entry, err = loginEntry(values, listener, loginModules[name]); {
		case err != nil:
		case name == config.Plain && len(m.entry.Users()) == 0:
			err = fmt.Errorf(`there are no users: give user_NAME="PASSWORD" in %s or in %s`, config.JAASText.Name, config.JAASFile.Name)
		case name == config.OAuthBearer:
			m.tokens, err = newTokenChecker(values, logger)
		case name != config.Plain:
			err = m.addScramUsers(values)
		}
		if s.mechanisms[name] = m; err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (m *mechanism) addScramUsers(v config.Values) error {
	entries, err := jaas.ParseEntries(config.ScramUsers.Of(v))
	if err != nil {
		return fmt.Errorf("%s: %w", config.ScramUsers.Name, err)
	}
	for _, entry := range entries {
		maps.Copy(entry.Options, m.entry.Options)
		m.entry.Options = entry.Options
	}
	return nil
}

// loginEntry finds a module's options where Kafka does. Without them the entry is empty.
func loginEntry(v config.Values, listener, module string) (jaas.Entry, error) {
	entries, err := jaas.ParseEntries(config.JAASText.Of(v))
	where := config.JAASText.Name
	if path := config.JAASFile.Of(v); config.JAASText.Of(v) == "" && path != "" {
		entries, err = serverSection(path, listener)
		where = path
	}
	if err != nil {
		return jaas.Entry{}, fmt.Errorf("%s: %w", where, err)
	}
	var found jaas.Entry
	for _, entry := range slices.Backward(entries) {
		if entry.Module == module {
			found = entry
		} else if !slices.Contains(slices.Collect(maps.Values(loginModules)), entry.Module) {
			return jaas.Entry{}, fmt.Errorf("%s: the login modules are those of PLAIN, SCRAM and OAUTHBEARER, and it names another", where)
		}
	}
	return found, nil
}

func serverSection(path, listener string) ([]jaas.Entry, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	sections, err := jaas.ParseFile(string(text))
	for _, name := range []string{strings.ToLower(listener) + ".KafkaServer", "KafkaServer"} {
		if entries, found := sections[name]; found {
			return entries, err
		}
	}
	return nil, cmp.Or(err, errors.New("it has no section KafkaServer"))
}
