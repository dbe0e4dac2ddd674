package auth

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/klamm/klamm/internal/auth/keys"
	"github.com/klamm/klamm/internal/config"
)

var clientAuth = map[string]tls.ClientAuthType{"requested": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert}

func (s *Listener) setUpTLS(withClientAuth bool, logger *slog.Logger) (err error) {
	v := s.values
	key, trust := storeOf(config.KeyStore, v), storeOf(config.TrustStore, v)
	key.KeyPassword, key.Text, trust.Text = config.KeyPassword.Of(v), config.KeyText.Of(v)+config.ChainText.Of(v), config.TrustText.Of(v)
	if !key.Given() {
		return fmt.Errorf("TLS needs %s, or %s", config.KeyStore.Location.Name, config.KeyText.Name)
	}
	if s.keys, err = keys.Open(key, trust, logger); err != nil {
		return err
	}
	if s.rules, err = parsePrincipalRules(config.PrincipalRules.Of(v)); err != nil {
		return fmt.Errorf("%s: %w", config.PrincipalRules.Name, err)
	}
	// Without tickets, a certificate that is no longer trusted cannot come back through an old session.
	base := &tls.Config{SessionTicketsDisabled: true}
	if withClientAuth {
		base.ClientAuth = clientAuth[config.ClientAuth.Of(v)]
		s.NeedsCertificate = base.ClientAuth == tls.RequireAndVerifyClientCert
	}
	s.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		identity, authorities := s.keys.Current()
		c := base.Clone()
		c.Certificates, c.ClientCAs = []tls.Certificate{*identity}, authorities
		return c, nil
	}}
	return restrict(base, v, config.TLSVersions, config.CipherSuites)
}

func storeOf(settings config.StoreSettings, v config.Values) keys.Store {
	return keys.Store{Type: settings.Type.Of(v), Path: settings.Location.Of(v), Password: settings.Password.Of(v)}
}

// restrict applies the settings for versions and cipher suites. Go cannot pick among the suites of TLS 1.3.
func restrict(c *tls.Config, v config.Values, enabled, suites config.Setting[[]string]) error {
	versions, names := enabled.Of(v), suites.Of(v)
	older, newer := slices.Contains(versions, "TLSv1.2"), slices.Contains(versions, "TLSv1.3")
	if len(names) > 0 {
		named, offered := 0, 0 // of TLS 1.3
		for _, suite := range tls.CipherSuites() {
			ofNewer := suite.SupportedVersions[0] == tls.VersionTLS13
			if ofNewer {
				offered++
			}
			if slices.Contains(names, suite.Name) && ofNewer {
				named++
			} else if slices.Contains(names, suite.Name) {
				c.CipherSuites = append(c.CipherSuites, suite.ID)
			}
		}
		if older, newer = older && len(c.CipherSuites) > 0, newer && named > 0; newer && named < offered {
			return fmt.Errorf("%s must name all %d suites of TLS 1.3, or none", suites.Name, offered)
		}
	}
	c.MinVersion, c.MaxVersion = tls.VersionTLS12, tls.VersionTLS13
	switch {
	case !older && !newer:
		return errors.New(enabled.Name + " and " + suites.Name + " leave nothing that is safe to use")
	case !older:
		c.MinVersion = tls.VersionTLS13
	case !newer:
		c.MaxVersion = tls.VersionTLS12
	}
	return nil
}
