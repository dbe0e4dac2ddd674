package scenario

import (
	"fmt"
	"slices"
	"time"

	"github.com/klamm/klamm/internal/auth/throwaway"
	"github.com/klamm/klamm/internal/compat/protocol"
)

const (
	loginLifetime = 3 * time.Second
	giveUpMs      = 5000
)

func loggingIn() []Scenario {
	const both = "produce " + reading
	return []Scenario{
		{"login/tls", "Records are written and read over TLS", both + " tls", getIn(listener{tls: true})},
		{"login/client-certificate", "The same where the broker demands a certificate", both + " tls client_certificate",
			getIn(listener{tls: true, certificate: true})},
		{"login/plain", "The same after a login with PLAIN, without TLS", both + " PLAIN", getIn(listener{mechanism: protocol.Plain})},
		{"login/plain-over-tls", "The same with PLAIN over TLS", both + " tls PLAIN", getIn(overTLS(protocol.Plain))},
		{"login/scram-sha-256", "The same with SCRAM-SHA-256 over TLS", both + " tls SCRAM-SHA-256", getIn(overTLS(protocol.ScramSHA256))},
		{"login/scram-sha-512", "The same with SCRAM-SHA-512 over TLS", both + " tls SCRAM-SHA-512", getIn(overTLS(protocol.ScramSHA512))},
		{"login/oauthbearer", "The same with a signed token over TLS", both + " tls OAUTHBEARER", getIn(overTLS(protocol.OAuthBearer))},
		{"login/reauthentication", "Clients outlast their logins, and the producer renews its own without being thrown out",
			both + " tls SCRAM-SHA-256 reauthentication", renewLogins},
		{"login/wrong-password", "A wrong password for PLAIN gives an error, and nothing is stored", "produce PLAIN",
			stayOut(listener{mechanism: protocol.Plain}, "the password is wrong", mistype)},
		{"login/wrong-scram-password", "The same for SCRAM", "produce SCRAM-SHA-256",
			stayOut(listener{mechanism: protocol.ScramSHA256}, "the password is wrong", mistype)},
		{"login/expired-token", "An expired token gives an error, and nothing is stored", "produce tls OAUTHBEARER",
			stayOut(overTLS(protocol.OAuthBearer), "the token has expired", func(g *gate, s *settings) { s.Token = g.token(writer, -time.Hour) })},
		{"login/untrusted-broker", "A broker that another authority vouches for gives an error, and nothing is stored", "produce tls",
			stayOut(listener{tls: true}, "the broker's certificate is not trusted", func(g *gate, s *settings) {
				s.CAFile = g.file("other-ca.pem", throwaway.NewAuthority().CertificatePEM())
			})},
		{"login/untrusted-client", "The same for a client certificate from another authority", "produce tls client_certificate",
			stayOut(listener{tls: true, certificate: true}, "the client's certificate is not trusted", func(g *gate, s *settings) {
				g.certify(s, "stranger", throwaway.NewAuthority())
			})},
	}
}

func overTLS(mechanism string) listener { return listener{tls: true, mechanism: mechanism} }

func mistype(_ *gate, s *settings) { s.Password += "x" }

func getIn(l listener) func(*trial) {
	return func(t *trial) {
		g := t.secure(l)
		topic := t.topic(1)
		sent := numbered(topic, "n", 100)
		t.produce(g.pass(writer), sent)
		stored := plain(t.expectStored(sent))
		t.consume(g.pass(reader), 1, topic).expect(stored)
	}
}

// stayOut first has a client get in, which shows that it is the spoilt setting that keeps the next one out.
func stayOut(l listener, why string, spoil func(*gate, *settings)) func(*trial) {
	return func(t *trial) {
		g := t.secure(l)
		topic := t.topic(1)
		s, welcome := g.pass(writer), numbered(topic, "welcome", 1)
		t.produce(s, welcome)

		spoil(g, &s)
		s.GiveUpMs = giveUpMs
		c, err := t.tryOpen(protocol.Producer, s)
		if err == nil {
			_, err = c.try(request{Op: protocol.Produce, Records: numbered(topic, "unwelcome", 1)})
		}
		if err == nil {
			t.fail("an error from open or produce, since "+why, "success")
		}
		t.note("%.200s", err)
		// A record that is still on its way to the followers would lie before this one.
		t.expectStored(slices.Concat(welcome, t.write(numbered(topic, "last", 1))))
	}
}

// renewLogins lets the producer idle until its login has run out, so that its next request finds it expired for
// certain. A busy consumer may miss the deadline by a hair through no fault of its own, so only its records count.
func renewLogins(t *trial) {
	g := t.secure(listener{tls: true, mechanism: protocol.ScramSHA256, lifetime: loginLifetime})
	topic := t.topic(1)
	consumer := t.consume(g.pass(reader), 1, topic)
	producer := t.open(protocol.Producer, g.pass(writer))
	var sent []protocol.Record
	for round := range 3 {
		if round > 0 {
			select {
			case <-time.After(loginLifetime):
			case <-t.ctx.Done():
			}
		}
		records := numbered(topic, fmt.Sprint("round", round), 10)
		producer.produce(records)
		if t.private.OutlivedLogin(writer) {
			t.fail("the producer to log in again before its next request", "the broker closed its connection, since the login had expired")
		}
		sent = append(sent, records...)
		consumer.expect(plain(t.expectStored(sent)))
	}
}
