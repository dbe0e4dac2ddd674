package main

import (
	"crypto/rand"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm/klamm/internal/auth/jaas"
	"github.com/klamm/klamm/internal/auth/throwaway"
	"github.com/klamm/klamm/internal/config"
)

// brokerUser is who the brokers of a dev cluster are to each other.
const brokerUser = "klamm-broker"

// devSecurity is the flags --tls and --user.
type devSecurity struct {
	tls   bool
	users []string

	authority string // the path of its certificate
}

func (s *devSecurity) protocol() string { return protocolFor(s.tls, len(s.users) > 0) }

// apply adds to a broker's settings. Only the authority's certificate is written, and no key.
func (s *devSecurity) apply(settings map[string]string, dataDir string) (err error) {
	if s.tls {
		ca := throwaway.NewAuthority()
		broker := ca.Issue(pkix.Name{CommonName: brokerUser})
		settings[config.KeyText.Name], settings[config.ChainText.Name] = broker.KeyPEM(), broker.CertificatePEM()
		settings[config.TrustText.Name] = ca.CertificatePEM()
		if s.authority, err = filepath.Abs(filepath.Join(dataDir, "ca.pem")); err == nil {
			err = errors.Join(os.MkdirAll(dataDir, 0o755), os.WriteFile(s.authority, []byte(ca.CertificatePEM()), 0o644))
		}
	}
	if len(s.users) == 0 || err != nil {
		return err
	}
	var users []string
	for _, text := range s.users {
		name, password, _ := strings.Cut(text, ":")
		if name == "" || name == brokerUser || password == "" {
			return errors.New("--user takes NAME:PASSWORD, with any name but " + brokerUser)
		}
		users = append(users, "user_"+name, password)
	}
	secret := rand.Text()
	settings[config.JAASText.Name] = jaas.Format(jaas.Plain, append(users, "username", brokerUser, "password", secret, "user_"+brokerUser, secret)...) +
		jaas.Format(jaas.Scram, users...)
	settings[config.PeerMechanism.Name] = config.Plain
	if _, set := settings[config.Mechanisms.Name]; !set {
		settings[config.Mechanisms.Name] = strings.Join([]string{config.Plain, config.ScramSHA256, config.ScramSHA512}, ",")
	}
	if settings["authorizer.class.name"] != "" {
		settings["super.users"] = strings.TrimPrefix(settings["super.users"]+";User:"+brokerUser, ";")
	}
	return nil
}

// clientSettings tells how to get in as the first user.
func (s *devSecurity) clientSettings(addrs []string) string {
	if s.protocol() == config.Plaintext {
		return ""
	}
	common := []string{"bootstrap.servers", strings.Join(addrs, ","), "security.protocol", s.protocol()}
	var librdkafka, java []string
	if s.tls {
		librdkafka = []string{"ssl.ca.location", s.authority}
		java = []string{"ssl.truststore.type", "PEM", "ssl.truststore.location", s.authority}
	}
	if len(s.users) > 0 {
		name, password, _ := strings.Cut(s.users[0], ":")
		librdkafka = append(librdkafka, "sasl.mechanism", config.Plain, "sasl.username", name, "sasl.password", password)
		java = append(java, "sasl.mechanism", config.Plain, "sasl.jaas.config", jaas.Format(jaas.Plain, "username", name, "password", password))
	}

	var kcat, plain, escaped strings.Builder
	for pair := range slices.Chunk(slices.Concat(common, librdkafka), 2) {
		fmt.Fprintf(&kcat, " -X %s", shellWord(pair[0]+"="+pair[1]))
		fmt.Fprintf(&plain, "%s=%s\n", pair[0], pair[1])
	}
	for pair := range slices.Chunk(slices.Concat(common, java), 2) {
		quoted := strconv.QuoteToASCII(pair[1]) // Java reads properties as Latin-1, with these escapes
		fmt.Fprintf(&escaped, "%s=%s\n", pair[0], strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`))
	}
	return fmt.Sprintf("\n# kcat\nkcat -L%s\n\n# librdkafka\n%s\n# Java\n%s\n", &kcat, &plain, &escaped)
}

var plainWord = regexp.MustCompile(`^[\w./:=,-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
