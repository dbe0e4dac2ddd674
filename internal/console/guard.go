package console

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klamm/klamm/internal/auth"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

// Listener is one of a broker's Kafka listeners.
type Listener struct {
	*auth.Listener
	Bound []netip.Addr
}

// reaches reports whether a client that got to the HTTP port at an address could get to this listener too.
func (l Listener) reaches(from, at netip.Addr) bool {
	return from.IsLoopback() || slices.ContainsFunc(l.Bound, func(own netip.Addr) bool { return own.IsUnspecified() || own == at })
}

// Terms are those on which one broker lets clients in.
type Terms struct {
	Listeners []Listener
	Settings  config.Values
	Limits    wire.ConnectionLimits
	// Hosts are the names by which it is known.
	Hosts []string
}

// Guard grants over HTTP no more than every broker of the process does on its listeners.
type Guard struct {
	Brokers *local.Registry
	Logger  *slog.Logger

	checking sync.Mutex // one password at a time, since SCRAM's take a processor
	warned   time.Time

	mu    sync.Mutex
	terms map[int]Terms
}

// Learn notes a broker's terms, which hold while it is stopped too.
func (g *Guard) Learn(broker int, t Terms) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.terms == nil {
		g.terms = map[int]Terms{}
	}
	g.terms[broker] = t
}

// Wrap puts the guard before a handler.
func (g *Guard) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := g.check(r)
		if err == nil {
			next.ServeHTTP(w, r)
			return
		}
		if statusOf(err) == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Basic realm="Klamm", charset="UTF-8"`)
		}
		refuse(w, statusOf(err), err)
	})
}

func forbidden(format string, args ...any) error {
	return failure{http.StatusForbidden, fmt.Errorf(format, args...)}
}

func (g *Guard) check(r *http.Request) error {
	g.mu.Lock()
	all := slices.Collect(maps.Values(g.terms))
	g.mu.Unlock()
	if len(all) == 0 {
		return failure{http.StatusServiceUnavailable, errors.New("the broker is starting")}
	}
	// Another site can point a name of its own at this port, but not one of these.
	host := (&url.URL{Host: r.Host}).Hostname()
	named := func(t Terms) bool {
		return slices.ContainsFunc(t.Hosts, func(own string) bool { return strings.EqualFold(own, host) })
	}
	if net.ParseIP(host) == nil && !strings.EqualFold(host, "localhost") && !slices.ContainsFunc(all, named) {
		return forbidden("this port is not known as %q: add that to %s", host, config.HTTPHosts.Name)
	}
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host {
		return forbidden("pages of %q may not use this port", origin)
	}
	for _, t := range all {
		if err := g.admit(r, t); err != nil {
			return err
		}
	}
	return nil
}

func addressOf(hostPort string) netip.Addr {
	parsed, _ := netip.ParseAddrPort(hostPort) // the zero address is no listener's
	return parsed.Addr().Unmap().WithZone("")
}

func (g *Guard) admit(r *http.Request, t Terms) error {
	from, at := addressOf(r.RemoteAddr), addressOf(fmt.Sprint(r.Context().Value(http.LocalAddrContextKey)))
	reachable := slices.DeleteFunc(slices.Clone(t.Listeners), func(l Listener) bool { return !l.reaches(from, at) })
	if most, listed := t.Limits.ByAddress[from]; len(reachable) == 0 || listed && most == 0 || !listed && t.Limits.PerAddress == 0 {
		return forbidden("no listener of the broker takes a connection from %s to %s, and so this port does not", from, at)
	}
	principal := auth.Anonymous
	if slices.ContainsFunc(reachable, func(l Listener) bool { return len(l.Mechanisms) > 0 || l.NeedsCertificate }) {
		if principal = g.logIn(r, reachable); principal == "" {
			if r.Header.Get("Authorization") != "" {
				time.Sleep(config.FailedLoginDelay.Of(t.Settings)) // slows guessing
			}
			return failure{http.StatusUnauthorized, errors.New("log in with the password or the token of a SASL listener that needs no client certificate")}
		}
	}
	if config.Authorizer.Of(t.Settings) != "" && !slices.Contains(config.SuperUsers.Of(t.Settings), principal) {
		return forbidden("with ACLs on, only super.users get in, and %q is none", principal)
	}
	return nil
}

func (g *Guard) logIn(r *http.Request, listeners []Listener) (principal string) {
	var image *metadata.Image
	g.Brokers.With(func(brokers local.Brokers) { image = brokers.Image() })
	user, password, byPassword := r.BasicAuth()
	token, byToken := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	g.checking.Lock()
	defer g.checking.Unlock()
	for _, l := range listeners {
		switch {
		case l.NeedsCertificate || principal != "":
		case byPassword:
			principal = l.ByPassword(r.Context(), user, password, image)
		case byToken:
			principal = l.ByToken(r.Context(), token)
		}
	}
	if principal == "" && (byPassword || byToken) && time.Since(g.warned) > time.Second {
		g.warned = time.Now()
		g.Logger.Warn("a login over HTTP failed", "client", r.RemoteAddr)
	}
	return principal
}
