//go:build compat

package zookeeper

import (
	"crypto/x509/pkix"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/klamm/klamm/internal/auth"
	"github.com/klamm/klamm/internal/auth/throwaway"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/zktest"
)

const password = "zookeeper-secret"

var (
	loggedIn  = Security{User: "klamm", Password: password}
	protected = Security{User: "klamm", Password: password, SetACL: true}
)

func secured(connect string, security Security) Options {
	return Options{Connect: connect, SessionTimeout: zktest.MaxSessionTimeout, Security: security}
}

// refused wants Open to fail for that reason, and to give no password away.
func refused(t *testing.T, o Options, reason string) {
	t.Helper()
	var log logbook
	o.Logger = log.logger()
	s, err := Open(t.Context(), o)
	if err == nil {
		s.Close()
		t.Fatalf("got in, want %q", reason)
	}
	if !strings.Contains(err.Error(), reason) || strings.Contains(err.Error()+log.String(), "-secret") {
		t.Errorf("got %v, want %q and no password; the log:\n%s", err, reason, &log)
	}
}

// shutOut checks that a stranger can do nothing to any of the owner's znodes.
func shutOut(t *testing.T, stranger, owner *Session) {
	t.Helper()
	c, before := plain(t, stranger), znodes(t, plain(t, owner), owner.root)
	for path := range before {
		errs := map[string]error{}
		_, _, errs["read"] = c.Get(path)
		_, _, errs["list"] = c.Children(path)
		_, errs["write"] = c.Set(path, nil, -1)
		_, errs["add to"] = c.Create(path+"/new", nil, 0, openACL)
		_, errs["open up"] = c.SetACL(path, openACL, -1)
		if path != owner.root { // whose parent is open, but which is never empty
			errs["delete"] = c.Delete(path, -1)
		}
		for what, err := range errs {
			if !errors.Is(err, zk.ErrNoAuth) {
				t.Errorf("a stranger tries to %s %s, and gets %v", what, path, err)
			}
		}
	}
	if after := znodes(t, plain(t, owner), owner.root); !maps.Equal(before, after) {
		t.Errorf("the znodes were %v, and are %v", before, after)
	}
}

// fill makes znodes of every kind.
func fill(t *testing.T, s *Session, revision int64) {
	t.Helper()
	commit(t, s, revision, put("config/users/"+newToken(), "credential"))
	_, err := s.Renew(t.Context(), theRun)
	must(t, err)
}

func TestProtectedZnodesAreForTheUserAndPasswordAlone(t *testing.T) {
	t.Parallel()
	connect := shared + newChroot()
	owner := openWith(t, secured(connect, protected))
	fill(t, owner, 1)
	guess := Security{User: "klamm", Password: "wrong-secret", SetACL: true}
	for _, stranger := range []Security{{}, guess} {
		shutOut(t, openWith(t, secured(shared+newChroot(), stranger)), owner)
		refused(t, secured(connect, stranger), "the znodes' ACLs shut this broker out")
	}
	refused(t, secured(connect, loggedIn), "needs zookeeper.set.acl=true")
	commit(t, openWith(t, secured(connect, protected)), 2, put("a", "b"))
}

func TestARunningClusterIsProtectedByRestarts(t *testing.T) {
	t.Parallel()
	connect := shared + newChroot()
	old := openWith(t, secured(connect, loggedIn))
	fill(t, old, 1)
	first := openWith(t, secured(connect, protected))
	stranger := open(t, shared+newChroot())
	shutOut(t, stranger, first)

	fill(t, old, 2) // it still works, and makes open znodes
	must(t, old.Close())
	shutOut(t, stranger, openWith(t, secured(connect, protected)))
}

func TestTLS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := func(name, text string) string {
		path := filepath.Join(dir, name+".pem")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	keyStore := func(by throwaway.Identity, name string) string {
		id := by.Issue(pkix.Name{CommonName: name})
		return file(name, id.KeyPEM()+id.CertificatePEM())
	}
	authority, unknown := throwaway.NewAuthority(), throwaway.NewAuthority()
	trust, broker := file("trust", authority.CertificatePEM()), keyStore(authority, "broker")
	ensemble, err := zktest.StartTLS(1, &zktest.TLS{KeyStore: keyStore(authority, "zookeeper"), TrustStore: trust})
	must(t, err)
	t.Cleanup(func() { must(t, ensemble.Close()) })
	server := ensemble.Servers[0]

	// with takes a broker's settings, as pairs of name and value.
	with := func(connect string, more ...string) Options {
		settings := map[string]string{
			"zookeeper.ssl.client.enable": "true", "zookeeper.ssl.keystore.location": broker, "zookeeper.ssl.truststore.location": trust,
		}
		for i := 0; i < len(more); i += 2 {
			settings[more[i]] = more[i+1]
		}
		client, err := auth.NewZooKeeperClient(config.Values{Startup: settings}, new(logbook).logger())
		must(t, err)
		return secured(connect, Security(client))
	}
	login := []string{"zookeeper.set.acl", "true", "klamm.zookeeper.username", "klamm", "klamm.zookeeper.password", password}

	t.Run("a certificate's subject owns the znodes", func(t *testing.T) {
		owner := openWith(t, with(server.TLSAddr+newChroot(), "zookeeper.set.acl", "true"))
		fill(t, owner, 1)
		shutOut(t, open(t, server.Addr+newChroot()), owner)
		shutOut(t, openWith(t, with(server.TLSAddr+newChroot(), "zookeeper.ssl.keystore.location", keyStore(authority, "other"))), owner)
	})
	t.Run("the certificate does not stand in for a password", func(t *testing.T) {
		owner := openWith(t, with(server.TLSAddr+newChroot(), login...))
		fill(t, owner, 1)
		shutOut(t, openWith(t, with(server.TLSAddr+newChroot())), owner)
	})
	t.Run("a mismatch is named", func(t *testing.T) {
		distrust := []string{"zookeeper.ssl.truststore.location", file("unknown", unknown.CertificatePEM())}
		for name, c := range map[string]struct {
			options Options
			reason  string
		}{
			"untrusted server":             {with(server.TLSAddr, append(distrust, login...)...), "is not trusted (zookeeper.ssl.truststore.location)"},
			"untrusted server of any name": {with(server.TLSAddr, append(distrust, "zookeeper.ssl.endpoint.identification.algorithm", "")...), "is not trusted"},
			"untrusted broker":             {with(server.TLSAddr, "zookeeper.ssl.keystore.location", keyStore(unknown, "stray")), distrustHint},
			"port without TLS":             {with(server.Addr), "secureClientPort"},
			"broker without TLS":           {secured(server.TLSAddr, Security{}), "expect TLS (zookeeper.ssl.client.enable)"},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				c.options.ConnectTimeout = 2 * time.Second
				refused(t, c.options, c.reason)
			})
		}
	})
	t.Run("the login is given again after a restart", func(t *testing.T) {
		var log logbook
		o := with(server.TLSAddr+newChroot(), login...)
		o.Logger = log.logger()
		s := openWith(t, o)
		fill(t, s, 1)
		ensemble.Kill()
		must(t, ensemble.Start())
		eventually(t, "it is back", func() bool { return strings.Contains(log.String(), "ZooKeeper is back") })
		fill(t, s, 2)
		shutOut(t, open(t, server.Addr+newChroot()), s)
		if strings.Contains(log.String(), password) {
			t.Errorf("the log holds the password:\n%s", &log)
		}
	})
}
