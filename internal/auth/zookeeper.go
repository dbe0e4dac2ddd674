package auth

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/klamm/klamm/internal/auth/jaas"
	"github.com/klamm/klamm/internal/auth/keys"
	"github.com/klamm/klamm/internal/config"
)

// ZooKeeperClient is how a broker gets into ZooKeeper. It converts to zookeeper.Security, which explains the fields.
type ZooKeeperClient struct {
	TLS            func(host string) *tls.Config
	User, Password string
	SetACL         bool
}

// NewZooKeeperClient reads the files that the settings name.
func NewZooKeeperClient(v config.Values, logger *slog.Logger) (c ZooKeeperClient, err error) {
	if c.User, c.Password, err = zooKeeperLogin(v); err != nil {
		return c, err
	}
	if config.ZooKeeperTLS.Of(v) {
		if c.TLS, err = zooKeeperTLS(v, logger); err != nil {
			return c, fmt.Errorf("TLS for ZooKeeper: %w", err)
		}
	} else if c.User != "" {
		logger.Warn("the password for ZooKeeper travels in the clear; set " + config.ZooKeeperTLS.Name)
	}
	c.SetACL = config.ZooKeeperSetACL.Of(v)
	if certified := c.TLS != nil && config.ZooKeeperKeyStore.Location.Of(v) != ""; c.SetACL && c.User == "" && !certified {
		return c, fmt.Errorf("%s needs an identity: give %s, a section Client in %s, or TLS with %s",
			config.ZooKeeperSetACL.Name, config.ZooKeeperUser.Name, config.JAASFile.Name, config.ZooKeeperKeyStore.Location.Name)
	}
	return c, nil
}

func zooKeeperLogin(v config.Values) (user, password string, err error) {
	user, password = config.ZooKeeperUser.Of(v), config.ZooKeeperPassword.Of(v)
	switch path := config.JAASFile.Of(v); {
	case (user == "") != (password == ""):
		err = fmt.Errorf("%s and %s go together", config.ZooKeeperUser.Name, config.ZooKeeperPassword.Name)
	case user == "" && path != "":
		if user, password, err = clientSection(path); err != nil {
			err = fmt.Errorf("%s: %w", path, err)
		}
	}
	return user, password, err
}

// clientSection returns no user if the file has no such section.
func clientSection(path string) (user, password string, _ error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", "", err
	}
	sections, err := jaas.ParseFile(string(text))
	entries := sections["Client"]
	if err != nil || len(entries) == 0 {
		return "", "", err
	}
	// Many files name PLAIN's module here, of which ZooKeeper's own client takes the same two options.
	user, password = entries[0].Options["username"], entries[0].Options["password"]
	if module := entries[0].Module; len(entries) > 1 || module != "DigestLoginModule" && module != loginModules[config.Plain] || user == "" || password == "" {
		return "", "", errors.New("the section Client must be one DigestLoginModule with a username and a password; there is no Kerberos")
	}
	return user, password, nil
}

func zooKeeperTLS(v config.Values, logger *slog.Logger) (func(host string) *tls.Config, error) {
	pair, err := keys.Open(zooKeeperStore(config.ZooKeeperKeyStore, v), zooKeeperStore(config.ZooKeeperTrustStore, v), logger)
	var limits tls.Config
	if err := cmp.Or(err, restrict(&limits, v, config.ZooKeeperTLSVersions, config.ZooKeeperSuites)); err != nil {
		return nil, err
	}
	if config.ZooKeeperOldestTLS.Of(v) == "TLSv1.3" {
		limits.MinVersion = limits.MaxVersion // as in Kafka, the list of versions has the last word
	}
	anyHost := config.ZooKeeperVerifyHost.Of(v) == ""
	return func(host string) *tls.Config {
		if anyHost {
			host = ""
		}
		c := pair.ForClient(host)
		c.MinVersion, c.MaxVersion, c.CipherSuites = limits.MinVersion, limits.MaxVersion, limits.CipherSuites
		return c
	}, nil
}

// zooKeeperStore follows ZooKeeper's client, which goes by a file's name and has no password for the key alone.
func zooKeeperStore(settings config.StoreSettings, v config.Values) keys.Store {
	s := storeOf(settings, v)
	if s.Type == "" && strings.HasSuffix(strings.ToLower(s.Path), ".pem") {
		s.Type = "PEM"
	}
	s.Type, s.KeyPassword = cmp.Or(s.Type, "JKS or PKCS12"), s.Password
	return s
}
