package handlers_test

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/auth/throwaway"
	"github.com/klamm/klamm/internal/brokertest"
)

// listening returns the settings of one listener of that protocol, and more.
func listening(protocol string, more ...map[string]string) map[string]string {
	settings := map[string]string{"listeners": protocol + "://127.0.0.1:0", "connection.failed.authentication.delay.ms": "0"}
	for _, m := range more {
		maps.Copy(settings, m)
	}
	return settings
}

func keysFrom(ca throwaway.Identity) map[string]string {
	own := ca.Issue(pkix.Name{CommonName: "broker"})
	oneLine := strings.ReplaceAll(own.KeyPEM(), "\n", " ") // as a properties file gives it
	return map[string]string{"ssl.keystore.key": oneLine, "ssl.keystore.certificate.chain": own.CertificatePEM(), "ssl.truststore.certificates": ca.CertificatePEM()}
}

// getIn reports why a client is not served.
func getIn(t *testing.T, addr string, options ...kgo.Opt) error {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(addr), kgo.RequestRetries(0))...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	return client.Ping(t.Context())
}

func awaitInLog(t *testing.T, log func() string, text string) {
	t.Helper()
	brokertest.Await(t, true, func() bool { return strings.Contains(log(), text) })
}

func TestRecordsOfAnySizeTravelOverTLS(t *testing.T) {
	ca := throwaway.NewAuthority()
	b := brokertest.Start(t, listening("SSL", keysFrom(ca)))
	writeAndReadBack(t, b.Addr, kgo.DialTLSConfig(ca.ClientConfig()))
}

func writeAndReadBack(t *testing.T, addr string, options ...kgo.Opt) {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(addr), kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("t"),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(10*time.Millisecond))...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, value := range []string{"small", strings.Repeat("large", 150_000)} {
		if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: []byte(value)}).FirstErr(); err != nil {
			t.Fatal(err)
		}
		if fetches := client.PollFetches(t.Context()); fetches.NumRecords() != 1 || string(fetches.Records()[0].Value) != value {
			t.Fatalf("read %d records, with errors %v", fetches.NumRecords(), fetches.Errors())
		}
	}
}

func TestOnlyATrustedCertificateThatARuleNamesGetsIn(t *testing.T) {
	ca, other := throwaway.NewAuthority(), throwaway.NewAuthority()
	alice := pkix.Name{CommonName: "alice"}
	for demand, withoutOne := range map[string]bool{"required": false, "requested": true} {
		b := brokertest.Start(t, listening("SSL", keysFrom(ca), map[string]string{"ssl.client.auth": demand, "ssl.principal.mapping.rules": "RULE:CN=(a.*)/$1/"}))
		for name, c := range map[string]struct {
			config   *tls.Config
			admitted bool
		}{
			"trusted":      {ca.ClientConfig(ca.Issue(alice)), true},
			"untrusted":    {ca.ClientConfig(other.Issue(alice)), false},
			"without rule": {ca.ClientConfig(ca.Issue(pkix.Name{CommonName: "bob"})), false},
			"none":         {ca.ClientConfig(), withoutOne},
		} {
			if err := getIn(t, b.Addr, kgo.DialTLSConfig(c.config)); (err == nil) != c.admitted {
				t.Errorf("%s, certificate %s: %v", demand, name, err)
			}
		}
		awaitInLog(t, b.Log, "unknown authority")
		awaitInLog(t, b.Log, "no rule of ssl.principal.mapping.rules matches")
	}
}

func TestAPlaintextOrSilentClientOfATLSPortIsClosedWithTheCause(t *testing.T) {
	b := brokertest.Start(t, listening("SSL", keysFrom(throwaway.NewAuthority()), map[string]string{"klamm.handshake.timeout.ms": "500"}))
	if getIn(t, b.Addr) == nil {
		t.Error("a plaintext client is served")
	}
	awaitInLog(t, b.Log, "this port expects TLS")
	b.Dial().ExpectHangup()
	awaitInLog(t, b.Log, "has not finished TLS and its login within 500ms")
}

func TestAChangedKeyStoreIsUsedWithoutARestartUnlessItIsBroken(t *testing.T) {
	ca, path := throwaway.NewAuthority(), filepath.Join(t.TempDir(), "broker.pem")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	issue := func(name string) {
		id := ca.Issue(pkix.Name{CommonName: name})
		write(ca.CertificatePEM() + id.KeyPEM() + id.CertificatePEM())
	}
	issue("first")
	b := brokertest.Start(t, listening("SSL", map[string]string{"listener.name.ssl.ssl.keystore.type": "pem", "ssl.keystore.location": path}))
	expect := func(name string) {
		t.Helper()
		conn, err := tls.DialWithDialer(new(net.Dialer), "tcp", b.Addr, ca.ClientConfig())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != name {
			t.Errorf("the broker is %q, want %q", got, name)
		}
	}
	expect("first")
	issue("the second, of another size")
	expect("the second, of another size")
	write("half written")
	expect("the second, of another size")
	awaitInLog(t, b.Log, "keeping the old certificates")
}

func TestSecurityThatCannotBeHonouredStopsTheStart(t *testing.T) {
	plain := func(entry string) map[string]string {
		return map[string]string{"sasl.enabled.mechanisms": "PLAIN", "sasl.mechanism.inter.broker.protocol": "PLAIN", "sasl.jaas.config": entry}
	}
	for want, settings := range map[string]map[string]string{
		"TLS needs ssl.keystore.location":     listening("SSL"),
		"no such file":                        listening("SSL", map[string]string{"ssl.keystore.location": "missing.jks", "ssl.keystore.password": "hunter2"}),
		"no private key":                      listening("SSL", map[string]string{"ssl.keystore.key": "hunter2"}),
		"there is no GSSAPI":                  listening("SASL_PLAINTEXT"),
		"there are no users":                  listening("SASL_PLAINTEXT", plain(`PlainLoginModule required password="hunter2";`)),
		"line 1, column 43":                   listening("SASL_PLAINTEXT", plain(`PlainLoginModule required user_a="hunter2"`)),
		"it names another":                    listening("SASL_PLAINTEXT", plain(`LdapLoginModule required user_a="hunter2";`)),
		"needs a username and a password":     listening("SASL_PLAINTEXT", plain(`PlainLoginModule required user_a="hunter2";`)),
		"needs user_a with the same password": listening("SASL_PLAINTEXT", plain(`PlainLoginModule required username=a password=hunter2 user_a=b;`)),
		"tokens without a signature":          listening("SASL_PLAINTEXT", map[string]string{"sasl.enabled.mechanisms": "OAUTHBEARER"}),
		"cannot be honoured":                  listening("PLAINTEXT", map[string]string{"ssl.engine.factory.class": "hunter2"}),
	} {
		cluster, err := klamm.Start(t.Context(), klamm.Config{DataDir: t.TempDir(), Brokers: 2, Settings: settings})
		if err == nil {
			t.Errorf("it starts, and stops with %v; want %q", cluster.Close(), want)
		} else if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %q, want %q and no secret", err, want)
		}
	}
}
