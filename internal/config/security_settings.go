package config

import "time"

// secret is text that is never shown.
var secret = kind[string]{typ: Password, parse: text.parse}

// The protocols of listeners.
const (
	Plaintext     = "PLAINTEXT"
	SSL           = "SSL"
	SASLPlaintext = "SASL_PLAINTEXT"
	SASLSSL       = "SASL_SSL"
)

// The SASL mechanisms that are served.
const (
	Plain       = "PLAIN"
	ScramSHA256 = "SCRAM-SHA-256"
	ScramSHA512 = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
)

var (
	protocol  = oneOf(Plaintext, SSL, SASLPlaintext, SASLSSL)
	storeType = oneOf("JKS", "PKCS12", "PEM")
	// GSSAPI is Kafka's default, so it is refused only on a listener that would use it.
	mechanism = oneOf(Plain, ScramSHA256, ScramSHA512, OAuthBearer, "GSSAPI")
)

// StoreSettings name a key store or a trust store.
type StoreSettings struct{ Type, Location, Password Setting[string] }

// TLS. These, and those of SASL, can be set for one listener as listener.name.NAME.SETTING.
var (
	KeyStore = StoreSettings{
		broker("ssl.keystore.type", storeType, "JKS", "The key store's format. As in Java, JKS and PKCS12 each read both."),
		broker("ssl.keystore.location", text, unset, "The file with the broker's key and certificates. It is read again when it changes."),
		broker("ssl.keystore.password", secret, unset, "The key store's password."),
	}
	KeyPassword = broker("ssl.key.password", secret, unset, "The password of the key itself, if that is another, or if a PEM key is encrypted.")
	KeyText     = broker("ssl.keystore.key", secret, unset, "The key as PEM text, in place of a file.")
	ChainText   = broker("ssl.keystore.certificate.chain", secret, unset, "The certificates for ssl.keystore.key, as PEM text.")
	TrustStore  = StoreSettings{
		broker("ssl.truststore.type", storeType, "JKS", "The trust store's format."),
		broker("ssl.truststore.location", text, unset,
			"The file with the authorities that vouch for clients and other brokers; by default the system's. It is read again when it changes."),
		broker("ssl.truststore.password", secret, unset, "The trust store's password."),
	}
	TrustText = broker("ssl.truststore.certificates", secret, unset, "The authorities as PEM text, in place of a file.")

	ClientAuth = broker("ssl.client.auth", oneOf("none", "requested", "required"), "none",
		"Whether clients show a certificate. As in Kafka, a SASL_SSL listener heeds it only under its own prefix.")
	PrincipalRules = broker("ssl.principal.mapping.rules", text, "DEFAULT", "How a certificate's subject becomes a user's name.")
	TLSVersions    = broker("ssl.enabled.protocols", listOf(oneOf("TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3")), "TLSv1.2,TLSv1.3",
		"The versions of TLS. As in Java, those before 1.2 stay off.")
	CipherSuites = broker("ssl.cipher.suites", listOf(text), "", "The cipher suites; by default all that Go finds safe. Name all three of TLS 1.3, or none.")
	VerifyHost   = broker("ssl.endpoint.identification.algorithm", oneOf("https", ""), "https", "Empty, it lets another broker's certificate name any host.")
)

// SASL.
var (
	Mechanisms = broker("sasl.enabled.mechanisms", listOf(mechanism), "GSSAPI",
		"Some of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER. A SASL listener needs it set, since there is no GSSAPI.")
	JAASText   = broker("sasl.jaas.config", secret, unset, "A mechanism's users, as listener.name.NAME.MECHANISM.sasl.jaas.config.")
	JAASFile   = broker("klamm.jaas.file", text, unset, "A JAAS file, for the mechanisms that have no sasl.jaas.config. It stands for java.security.auth.login.config.")
	ScramUsers = broker("klamm.scram.users", secret, unset, "A JAAS entry whose user_NAME options are first users of SCRAM, whatever else names some.")

	MaxSession       = broker("connections.max.reauth.ms", millis(0), "0", "How long a login lasts; 0 for ever.")
	MaxLoginBytes    = broker("sasl.server.max.receive.size", intFrom(1024), "65536", "The largest request before a login.")
	FailedLoginDelay = broker("connection.failed.authentication.delay.ms", intMillis(0), "100", "How long the answer to a failed login is held back.")
	HandshakeTimeout = broker("klamm.handshake.timeout.ms", intMillis(1), "10000", "How long a new connection has for TLS and its login.")

	KeySetURL     = broker("sasl.oauthbearer.jwks.endpoint.url", text, unset, "Where the keys that sign tokens are: an https, http or file URL.")
	KeySetRefresh = broker("sasl.oauthbearer.jwks.endpoint.refresh.ms", millis(1), "3600000", "How long the keys that sign tokens are kept before they are read again.")
	TokenAudience = broker("sasl.oauthbearer.expected.audience", listOf(text), "", "A token must be for one of these. If there is none, it must be for nobody in particular.")
	TokenIssuer   = broker("sasl.oauthbearer.expected.issuer", text, unset, "Who must have issued a token.")
	TokenSubject  = broker("sasl.oauthbearer.sub.claim.name", text, "sub", "The claim that names the user.")
	TokenSkew     = broker("sasl.oauthbearer.clock.skew.seconds", duration(Int, time.Second, 0), "30", "How far the issuer's clock may be off.")

	peerProtocol  = broker("security.inter.broker.protocol", protocol, Plaintext, "Names the inter-broker listener, if inter.broker.listener.name does not.")
	PeerMechanism = broker("sasl.mechanism.inter.broker.protocol", mechanism, "GSSAPI", "How brokers log in to each other: PLAIN or SCRAM.")
)
