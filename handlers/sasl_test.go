package handlers_test

import (
	"crypto/ecdsa"
	"crypto/x509/pkix"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/auth/jaas"
	"github.com/klamm/klamm/internal/auth/throwaway"
	"github.com/klamm/klamm/internal/brokertest"
)

const alicesPassword = "hunter2"

var passwordUsers = map[string]string{
	"sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
	"sasl.jaas.config": jaas.Format(jaas.Plain, "user_alice", alicesPassword, "user_bob", "bob's") +
		jaas.Format(jaas.Scram, "username", "alice", "password", alicesPassword, "user_alice", alicesPassword),
}

func withPassword(user, password string) []sasl.Mechanism {
	salted := scram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{plain.Auth{User: user, Pass: password}.AsMechanism(), salted.AsSha256Mechanism(), salted.AsSha512Mechanism()}
}

func expectRefusedLogin(t *testing.T, addr string, m sasl.Mechanism, why string) {
	t.Helper()
	if err := getIn(t, addr, kgo.SASL(m)); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("%s with %s: %v", m.Name(), why, err)
	}
}

func TestOnlyTheRightPasswordLogsInAndNoneIsEverShown(t *testing.T) {
	b := brokertest.Start(t, listening("SASL_PLAINTEXT", passwordUsers, map[string]string{"ssl.key.password": alicesPassword}))
	for i, m := range withPassword("alice", alicesPassword) {
		if err := getIn(t, b.Addr, kgo.SASL(m)); err != nil {
			t.Errorf("%s: %v", m.Name(), err)
		}
		expectRefusedLogin(t, b.Addr, withPassword("alice", alicesPassword+"!")[i], "a wrong password")
		expectRefusedLogin(t, b.Addr, withPassword(alicesPassword, alicesPassword)[i], "an unknown user")
	}
	expectRefusedLogin(t, b.Addr, plain.Auth{User: "alice", Pass: alicesPassword, Zid: "bob"}.AsMechanism(), "another's name")
	awaitInLog(t, b.Log, `wrong password for user \"alice\"`)

	c := b.Dial()
	logIn(t, c, "alice", alicesPassword)
	resources := []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}}
	described, _ := json.Marshal(brokertest.Call[*kmsg.DescribeConfigsResponse](c, &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true, Resources: resources}))
	if !strings.Contains(string(described), `"Name":"sasl.jaas.config","Value":null`) || strings.Contains(string(described)+b.Log(), alicesPassword) {
		t.Error("a password is described or logged, or its setting is not")
	}
}

func handshake(c *brokertest.Conn, mechanism string) *kmsg.SASLHandshakeResponse {
	return brokertest.Call[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism})
}

func authenticate(c *brokertest.Conn, user, password string) *kmsg.SASLAuthenticateResponse {
	return brokertest.Call[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("\x00" + user + "\x00" + password)})
}

func logIn(t *testing.T, c *brokertest.Conn, user, password string) (lifetimeMillis int64) {
	t.Helper()
	offered, answer := handshake(c, "PLAIN"), authenticate(c, user, password)
	if offered.ErrorCode != 0 || answer.ErrorCode != 0 {
		t.Fatalf("%+v, %+v", offered, answer)
	}
	return answer.SessionLifetimeMillis
}

func TestALoginOutOfOrderEndsTheConnection(t *testing.T) {
	b := brokertest.Start(t, listening("SASL_PLAINTEXT", passwordUsers))
	for name, c := range map[string]struct {
		steps func(*brokertest.Conn) int16
		want  *kerr.Error
	}{
		"an unknown mechanism": {func(c *brokertest.Conn) int16 { return handshake(c, "GSSAPI").ErrorCode }, kerr.UnsupportedSaslMechanism},
		"no handshake":         {func(c *brokertest.Conn) int16 { return authenticate(c, "alice", alicesPassword).ErrorCode }, kerr.IllegalSaslState},
		"two handshakes": {func(c *brokertest.Conn) int16 {
			handshake(c, "PLAIN")
			return handshake(c, "PLAIN").ErrorCode
		}, kerr.IllegalSaslState},
		"a renewal with another mechanism": {func(c *brokertest.Conn) int16 {
			logIn(t, c, "alice", alicesPassword)
			return handshake(c, "SCRAM-SHA-256").ErrorCode
		}, kerr.IllegalSaslState},
		"a renewal as another user": {func(c *brokertest.Conn) int16 {
			logIn(t, c, "alice", alicesPassword)
			handshake(c, "PLAIN")
			return authenticate(c, "bob", "bob's").ErrorCode
		}, kerr.SaslAuthenticationFailed},
	} {
		conn := b.Dial()
		if code := c.steps(conn); code != c.want.Code {
			t.Errorf("%s gives %v", name, kerr.ErrorForCode(code))
		}
		conn.ExpectHangup()
	}

	large := b.Dial()
	handshake(large, "PLAIN")
	large.Send(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: make([]byte, 64<<10)})
	large.ExpectHangup()
	awaitInLog(t, b.Log, "sasl.server.max.receive.size")
}

func TestAnExpiredLoginMustBeRenewed(t *testing.T) {
	b := brokertest.Start(t, listening("SASL_PLAINTEXT", passwordUsers, map[string]string{"listener.name.sasl_plaintext.plain.connections.max.reauth.ms": "1000"}))
	renewed, lapsed := b.Dial(), b.Dial()
	logIn(t, renewed, "alice", alicesPassword)
	lifetime := logIn(t, lapsed, "alice", alicesPassword)
	if lifetime != 1000 {
		t.Fatalf("the login lasts %d ms", lifetime)
	}
	expiry := time.Now().Add(time.Second)
	brokertest.Await(t, true, func() bool { return time.Now().After(expiry) })
	lapsed.Send(kmsg.NewPtrMetadataRequest())
	lapsed.ExpectHangup()
	logIn(t, renewed, "alice", alicesPassword)
	if len(brokertest.Call[*kmsg.MetadataResponse](renewed, kmsg.NewPtrMetadataRequest()).Brokers) != 1 {
		t.Error("a renewed login is not served")
	}
}

func TestAfterHandshakeV0TokensTravelBare(t *testing.T) {
	path := filepath.Join(t.TempDir(), "jaas.conf")
	file := "KafkaServer { " + jaas.Format(jaas.Plain, "user_alice", "other") + " };\nsasl_plaintext.KafkaServer { " + jaas.Format(jaas.Plain, "user_alice", alicesPassword) + " };"
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	b := brokertest.Start(t, listening("SASL_PLAINTEXT", map[string]string{"sasl.enabled.mechanisms": "plain", "klamm.jaas.file": path}))
	for password, wantFrames := range map[string]int{alicesPassword: 3, "other": 1} {
		socket, err := net.Dial("tcp", b.Addr)
		if err != nil {
			t.Fatal(err)
		}
		token, format := "\x00alice\x00"+password, new(kmsg.RequestFormatter)
		var sizes []uint32
		for _, frame := range [][]byte{
			format.AppendRequest(nil, &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"}, 1),
			append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...),
			format.AppendRequest(nil, kmsg.NewPtrMetadataRequest(), 2),
		} {
			var size uint32
			if _, err := socket.Write(frame); err == nil && binary.Read(socket, binary.BigEndian, &size) == nil {
				_, _ = io.CopyN(io.Discard, socket, int64(size))
				sizes = append(sizes, size)
			}
		}
		if _ = socket.Close(); len(sizes) != wantFrames || wantFrames > 1 && sizes[1] != 0 {
			t.Errorf("with %q, frames of %v bytes came", password, sizes)
		}
	}
}

func TestScramUsersAreChangedThroughTheAPIAndKept(t *testing.T) {
	b := brokertest.Start(t, listening("SASL_PLAINTEXT", passwordUsers))
	alter := func(deletions []kadm.DeleteSCRAM, upsertions ...kadm.UpsertSCRAM) {
		client, _ := kgo.NewClient(kgo.SeedBrokers(b.Addr), kgo.SASL(withPassword("bob", "bob's")[0]))
		defer client.Close()
		if altered, err := kadm.NewClient(client).AlterUserSCRAMs(t.Context(), deletions, upsertions); errors.Join(err, altered.Error()) != nil {
			t.Fatal(err, altered.Error())
		}
	}
	alter(nil, kadm.UpsertSCRAM{User: "alice", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "new"},
		kadm.UpsertSCRAM{User: "carol", Mechanism: kadm.ScramSha512, Iterations: 8192, Password: "carol's"})
	b.Restart()
	if err := errors.Join(getIn(t, b.Addr, kgo.SASL(withPassword("alice", "new")[1])), getIn(t, b.Addr, kgo.SASL(withPassword("carol", "carol's")[2]))); err != nil {
		t.Error(err)
	}
	expectRefusedLogin(t, b.Addr, withPassword("alice", alicesPassword)[1], "the password from the settings, since changed")
	expectRefusedLogin(t, b.Addr, withPassword("carol", "carol's")[1], "the password of another mechanism")
	alter([]kadm.DeleteSCRAM{{User: "carol", Mechanism: kadm.ScramSha512}})
	expectRefusedLogin(t, b.Addr, withPassword("carol", "carol's")[2], "a deleted credential")
}

func TestOnlyAValidTokenLogsIn(t *testing.T) {
	first, second := throwaway.NewAuthority().Key, throwaway.NewAuthority().Key
	var published atomic.Pointer[ecdsa.PrivateKey]
	published.Store(first)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		key, _ := json.Marshal(jose.JSONWebKey{Key: published.Load().Public(), KeyID: "k"})
		_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"of the future"},%s]}`, key)
	}))
	defer issuer.Close()
	b := brokertest.Start(t, listening("SASL_PLAINTEXT", map[string]string{
		"sasl.enabled.mechanisms": "OAUTHBEARER", "sasl.oauthbearer.jwks.endpoint.url": issuer.URL, "sasl.oauthbearer.jwks.endpoint.refresh.ms": "1",
		"sasl.oauthbearer.expected.audience": "other,kafka", "sasl.oauthbearer.expected.issuer": "us",
	}))
	token := func(key jose.SigningKey, changed map[string]any) sasl.Mechanism {
		signer, err := jose.NewSigner(key, new(jose.SignerOptions).WithHeader("kid", "k"))
		if err != nil {
			t.Fatal(err)
		}
		text, _ := jwt.Signed(signer).Claims(map[string]any{"sub": "alice", "iss": "us", "aud": "kafka", "exp": time.Now().Unix() + 600}).Claims(changed).Serialize()
		return oauth.Auth{Token: text, Extensions: map[string]string{"a": "b"}}.AsMechanism()
	}
	by := func(key *ecdsa.PrivateKey) jose.SigningKey { return jose.SigningKey{Algorithm: jose.ES256, Key: key} }
	expect := func(why string, m sasl.Mechanism, admitted bool) {
		t.Helper()
		if err := getIn(t, b.Addr, kgo.SASL(m)); (err == nil) != admitted {
			t.Errorf("a token that is %s: %v", why, err)
		}
	}
	none := map[string]any{}
	expect("valid", token(by(first), none), true)
	for why, claims := range map[string]map[string]any{
		"expired": {"exp": time.Now().Unix() - 60}, "for ever": {"exp": nil}, "early": {"nbf": time.Now().Unix() + 300},
		"for others": {"aud": "web"}, "from others": {"iss": "them"}, "for nobody": {"sub": ""},
	} {
		expect(why, token(by(first), claims), false)
	}
	expect("signed by a stranger", token(by(second), none), false)
	expect("signed with a shared secret", token(jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}, none), false)
	expect("not signed", oauth.Auth{Token: "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhbGljZSIsImV4cCI6OTk5OTk5OTk5OX0."}.AsMechanism(), false)
	published.Store(second)
	brokertest.Await(t, true, func() bool { return getIn(t, b.Addr, kgo.SASL(token(by(second), none))) == nil })
	expect("signed by a withdrawn key", token(by(first), none), false)
}

func TestBrokersLogInToEachOtherOverTLS(t *testing.T) {
	ca := throwaway.NewAuthority()
	cluster, err := klamm.Start(t.Context(), klamm.Config{DataDir: t.TempDir(), Brokers: 3, Settings: listening("SASL_SSL", keysFrom(ca), passwordUsers, map[string]string{
		"sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-512", "listener.name.sasl_ssl.ssl.client.auth": "required",
		"default.replication.factor": "3", "min.insync.replicas": "3",
	})})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	login := kgo.SASL(withPassword("alice", alicesPassword)[1])
	writeAndReadBack(t, cluster.Addrs()[0], login, kgo.DialTLSConfig(ca.ClientConfig(ca.Issue(pkix.Name{}))))
	if getIn(t, cluster.Addrs()[0], login, kgo.DialTLSConfig(ca.ClientConfig())) == nil {
		t.Error("a client without a certificate is served")
	}
}
