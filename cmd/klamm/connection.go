package main

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/remote"
)

// connection is the flags of every command that talks to a broker.
type connection struct {
	bootstrap, file, user, mechanism string
	ca, certificate, key             string
	tls                              bool
	properties                       []string
	timeout                          time.Duration
}

func (c *connection) addFlags(cmd *cobra.Command) *cobra.Command {
	flags := cmd.PersistentFlags()
	flags.StringVarP(&c.bootstrap, "bootstrap-server", "b", "", "start from the brokers at `HOST:PORT,...` (default localhost:9092)")
	flags.StringVar(&c.file, "client-config", "", "read TLS and SASL settings from a `FILE` for Java's client or librdkafka")
	flags.StringArrayVarP(&c.properties, "property", "X", nil, "set such a `key=value`; may be repeated")
	flags.BoolVar(&c.tls, "tls", false, "use TLS")
	flags.StringVar(&c.ca, "ca-file", "", "use TLS, and trust the authorities in this PEM `FILE`")
	flags.StringVar(&c.certificate, "cert-file", "", "use TLS, and show the certificate in this PEM `FILE`")
	flags.StringVar(&c.key, "key-file", "", "the PEM `FILE` with that certificate's key")
	flags.StringVar(&c.user, "user", "", "log in as `NAME:PASSWORD`")
	flags.StringVar(&c.mechanism, "mechanism", "", "log in with this `NAME`: PLAIN (the default), SCRAM-SHA-256 or SCRAM-SHA-512")
	flags.DurationVar(&c.timeout, "timeout", 15*time.Second, "give up on a broker after this `TIME`")
	offer(cmd, "mechanism", config.Plain, config.ScramSHA256, config.ScramSHA512)
	return withJSON(cmd)
}

func (c *connection) target() (t remote.Target, err error) {
	p := map[string]string{}
	if c.file != "" {
		if p, err = config.ReadFile(c.file); err != nil {
			return t, err
		}
	}
	given, err := pairs("--property", c.properties)
	if err != nil {
		return t, err
	}
	maps.Copy(p, given)
	name, password, complete := strings.Cut(c.user, ":")
	if c.user != "" && !complete {
		return t, errors.New("--user takes NAME:PASSWORD")
	}
	for property, value := range map[string]string{
		"bootstrap.servers": c.bootstrap, "sasl.username": name, "sasl.password": password, "sasl.mechanism": c.mechanism,
		"ssl.ca.location": c.ca, "ssl.certificate.location": c.certificate, "ssl.key.location": c.key,
	} {
		if value != "" {
			p[property] = value
		}
	}
	l := config.Listener{Protocol: strings.ToUpper(strings.TrimSpace(p["security.protocol"]))}
	if tls := c.tls || c.ca != "" || c.certificate != ""; tls || c.user != "" {
		p["security.protocol"] = protocolFor(tls || l.UsesTLS(), c.user != "" || l.UsesSASL())
	}
	if p["bootstrap.servers"] == "" {
		p["bootstrap.servers"] = "localhost:9092"
	}
	return remote.Target{Bootstrap: p["bootstrap.servers"], Properties: p, Timeout: c.timeout}, nil
}

func protocolFor(tls, sasl bool) string {
	switch {
	case sasl && tls:
		return config.SASLSSL
	case sasl:
		return config.SASLPlaintext
	case tls:
		return config.SSL
	}
	return config.Plaintext
}

// run makes a command's function of one that needs a client.
func (c *connection) run(do func(*cobra.Command, *remote.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		target, err := c.target()
		if err != nil {
			return err
		}
		client, err := remote.Connect(cmd.Context(), target)
		if err != nil {
			return err
		}
		defer client.Close()
		return do(cmd, client, args)
	}
}

// pairs reads the values of a flag that takes key=value.
func pairs(flag string, texts []string) (map[string]string, error) {
	all := map[string]string{}
	for _, text := range texts {
		name, value, ok := strings.Cut(text, "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return nil, fmt.Errorf("%s takes key=value, not %q", flag, name)
		}
		all[name] = value
	}
	return all, nil
}
