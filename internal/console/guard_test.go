package console_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm/klamm/internal/auth"
	"github.com/klamm/klamm/internal/console"
	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/klammtest"
	"github.com/klamm/klamm/wire"
)

func as(user, password string) func(*http.Request) {
	return func(r *http.Request) { r.SetBasicAuth(user, password) }
}

var withLogin = []klammtest.Option{
	klammtest.Setting("listeners", "SASL_PLAINTEXT://127.0.0.1:0"), klammtest.Setting("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256"),
	klammtest.Setting("connection.failed.authentication.delay.ms", "0"),
	klammtest.Setting("sasl.jaas.config", `org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="hunter2";
		org.apache.kafka.common.security.scram.ScramLoginModule required user_bob="hunter3";`),
}

func TestOtherSitesCannotUseThePort(t *testing.T) {
	t.Parallel()
	a := start(t, klammtest.Setting("klamm.http.hosts", "kafka.example"))
	host := func(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }
	origin := func(site string) func(*http.Request) { return func(r *http.Request) { r.Header.Set("Origin", site) } }
	for _, path := range []string{"/", "/metrics", "/api/topics"} {
		a.expect("GET "+path, "^403 .*klamm.http.hosts", host("rebound.example:80"))
		a.expect("GET "+path, "^200", host("Kafka.example:80"))
	}
	a.expect("GET /healthz", "^200", host("rebound.example"))
	for _, site := range []string{"http://other.example", "null", "http://127.0.0.1:1"} {
		a.expect(`POST /api/faults {"action":"disconnect"}`, "^403", origin(site))
	}
	a.expect("GET /api/faults", `^200 .*"rules":\[\]`, origin(a.url))
}

func TestALoginIsNeededWhereAListenerNeedsOne(t *testing.T) {
	t.Parallel()
	a := start(t, withLogin...)
	for _, path := range []string{"/", "/metrics", "/api/topics", "/api/faults"} {
		a.expect("GET "+path, "^401")
		a.expect("GET "+path, "^401", as("alice", "hunter3"))
		a.expect("GET "+path, "^401", as("bob", "hunter2"))
		a.expect("GET "+path, "^200", as("alice", "hunter2"))
		a.expect("GET "+path, "^200", as("bob", "hunter3"))
	}
	a.expect("GET /healthz", "^200")
	a.expect("GET /readyz", "^200")
	a.Crash(1)
	a.expect("POST /api/brokers/1/restart", "^401")
}

func TestWithACLsOnlySuperUsersGetIn(t *testing.T) {
	t.Parallel()
	acls := []klammtest.Option{
		klammtest.Setting("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
		klammtest.Setting("super.users", "User:bob"), klammtest.Setting("allow.everyone.if.no.acl.found", "true"),
	}
	start(t, acls...).expect("GET /api/topics", "^403 .*User:ANONYMOUS", as("bob", "anything"))
	a := start(t, append(acls, withLogin...)...)
	a.expect("GET /api/topics", "^403 .*super.users", as("alice", "hunter2"))
	a.expect("GET /api/topics", "^200", as("bob", "hunter3"))
}

func TestThePortIsNoWayAroundAnAddressOrAClientCertificate(t *testing.T) {
	const passed = http.StatusNotFound
	for _, c := range []struct {
		bound       string
		certificate bool
		perAddress  int
		want        int
	}{
		{"::", false, 1, passed}, {"192.0.2.9", false, 1, passed}, {"127.0.0.1", false, 1, http.StatusForbidden}, {"10.0.0.5", false, 1, http.StatusForbidden},
		{"::", false, 0, http.StatusForbidden}, {"::", true, 1, http.StatusUnauthorized},
	} {
		guard := console.Guard{Brokers: new(local.Registry)}
		guard.Learn(1, console.Terms{
			Listeners: []console.Listener{{Listener: &auth.Listener{NeedsCertificate: c.certificate}, Bound: []netip.Addr{netip.MustParseAddr(c.bound)}}},
			Limits:    wire.ConnectionLimits{PerAddress: c.perAddress},
		})
		// The request is only made up: it comes from another machine, to this address.
		ctx, answer := context.WithValue(t.Context(), http.LocalAddrContextKey, "192.0.2.9:8092"), httptest.NewRecorder()
		guard.Wrap(http.NotFoundHandler()).ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/", nil))
		if answer.Code != c.want {
			t.Errorf("%+v: got %d", c, answer.Code)
		}
	}
}

func TestTimelineShowsRequestsAndNoCredential(t *testing.T) {
	t.Parallel()
	a := start(t, withLogin...)
	client := a.client(kgo.ClientID("shop"), kgo.AllowAutoTopicCreation(), kgo.SASL(plain.Auth{User: "alice", Pass: "hunter2"}.AsMechanism()))
	must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("hunter4")}).FirstErr())
	_, err := kadm.NewClient(client).AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{{Name: "vendor.password", Value: new("hunter5")}})
	must(t, err)
	got := a.expect("GET /api/requests?client=shop", `vendor.password.*"api":"Produce".*Acks=-1.*1 records.*"api":"SASLAuthenticate"`, as("alice", "hunter2"))
	if strings.Contains(got, "hunter") {
		t.Errorf("it shows a secret: %s", got)
	}
	a.expect("GET /api/requests?client=other", `"requests":\[\]`, as("alice", "hunter2"))
}
