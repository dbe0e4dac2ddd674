package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const listenerPrefix = "listener.name."

// ForListener returns v with what was set as listener.name.NAME.SETTING on top.
func (v Values) ForListener(name string) Values {
	return v.under(listenerPrefix + strings.ToLower(name) + ".")
}

// ForMechanism returns v with what was set for one SASL mechanism of a listener on top.
func (v Values) ForMechanism(listener, mechanism string) Values {
	return v.ForListener(listener).under(listenerPrefix + strings.ToLower(listener+"."+mechanism) + ".")
}

func (v Values) under(prefix string) Values {
	given := v.Startup
	v.Startup = maps.Clone(given)
	for name, text := range given {
		if len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
			v.Startup[name[len(prefix):]] = text
		}
	}
	return v
}

// SetForListener reports whether a setting was given under that listener's prefix.
func (d *Definition) SetForListener(v Values, listener string) bool {
	v.Startup = maps.Clone(v.Startup)
	delete(v.Startup, d.Name)
	_, set := v.ForListener(listener).Startup[d.Name]
	return set
}

// bare returns a broker setting's name without the prefixes of a listener and a mechanism.
func bare(name string) string {
	rest, prefixed := strings.CutPrefix(name, listenerPrefix)
	if !prefixed {
		return name
	}
	_, rest, _ = strings.Cut(rest, ".")
	if first, after, _ := strings.Cut(rest, "."); slices.Contains(mechanism.choices, strings.ToUpper(first)) {
		return after
	}
	return rest
}

func startsWithAny(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// aboutSecurity reports whether ignoring a setting could let somebody in who should stay out.
func aboutSecurity(name string) bool {
	return startsWithAny(strings.ToLower(bare(name)),
		"ssl.", "sasl.", "security.", "principal.", "authorizer.", "zookeeper.ssl.", "zookeeper.set.acl", "delegation.token.secret.key")
}

// checkHonoured refuses a security setting that Klamm does not know, unless it changes nobody's access.
func checkHonoured(name, text string) error {
	harmless := startsWithAny(bare(name),
		"sasl.kerberos.", "sasl.login.", "sasl.client.", "sasl.mechanism", "sasl.oauthbearer.token.endpoint.", "sasl.oauthbearer.scope.",
		"sasl.oauthbearer.jwks.endpoint.retry.", "security.protocol", "ssl.allow.", "ssl.secure.random.", "ssl.keymanager.", "ssl.protocol",
		"sasl.user", "sasl.password", "ssl.ca.") // a client's, from the same environment
	doneAnyway := slices.ContainsFunc(builtIn[bare(name)], func(value string) bool { return strings.EqualFold(value, text) })
	if text == "" || harmless || doneAnyway || !aboutSecurity(name) {
		return nil
	}
	return fmt.Errorf("the security setting %q cannot be honoured: remove it, or see docs/security.md", name)
}

// builtIn lists the values that name what Klamm does anyway.
var builtIn = map[string][]string{
	"ssl.trustmanager.algorithm": {"PKIX"},
	"zookeeper.ssl.crl.enable":   {"false"},
	"zookeeper.ssl.ocsp.enable":  {"false"},
	"principal.builder.class":    {"org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder"},
	"sasl.server.callback.handler.class": {
		"org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler",
		"org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerValidatorCallbackHandler",
	},
}

// lookUpPrefixed is Lookup for a broker's start, where a listener may have security settings and a connection limit of its own.
func lookUpPrefixed(name string) *Definition {
	if aboutSecurity(name) && bare(name) != Authorizer.Name || bare(name) == MaxSession.Name || bare(name) == MaxConnections.Name {
		name = bare(name)
	}
	return Lookup(Broker, name)
}
