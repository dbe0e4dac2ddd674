package klamm

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"

	"github.com/klamm/klamm/internal/auth"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/wire"
)

// listener is a configured listener, with its sockets open and its port known.
type listener struct {
	config.Listener
	sockets  []net.Listener
	security *auth.Listener
}

func (b *broker) listen() error {
	configured, err := config.Listeners(b.settings)
	if err != nil {
		return err
	}
	if b.peerListener, err = config.PeerListener(b.settings, configured); err != nil {
		return err
	}
	for _, l := range configured {
		if l, err = b.place(l); err != nil {
			return err
		}
		security, err := auth.NewListener(l, b.settings, b.logger)
		if err == nil && l.Name == b.peerListener {
			err = b.dialAs(security)
		}
		if err != nil {
			return err
		}
		sockets, err := wire.Listen(l.Host, l.Port)
		if err != nil {
			return fmt.Errorf("cannot listen on %s: %w", l.Address, err)
		}
		for _, socket := range sockets {
			b.onClose(func() { _ = socket.Close() }) // the server has closed it, if the start got that far
		}
		l.Port = sockets[0].Addr().(*net.TCPAddr).Port
		b.listeners = append(b.listeners, listener{l, sockets, security})
	}
	return nil
}

// dialAs has this broker show others what its own inter-broker listener demands. One that is alone needs no login.
func (b *broker) dialAs(security *auth.Listener) error {
	login, err := security.PeerLogin()
	b.dialer = peer.Dialer{Self: int32(b.id), TLS: security.PeerTLS(), Login: login}
	if len(b.cluster.nodes) == 1 && config.ZooKeeper.Of(b.settings) == "" {
		return nil
	}
	return err
}

// addFirstUsers comes before any other broker has to log in here.
func (b *broker) addFirstUsers(ctx context.Context) error {
	for _, l := range b.listeners {
		if !l.UsesSASL() {
			continue
		}
		if err := b.member.Commit(ctx, l.security.AddFirstUsers); err != nil {
			return fmt.Errorf("creating the SCRAM users of listener %s: %w", l.Name, err)
		}
	}
	return nil
}

// demands is what the listener's clients must do.
func (l listener) demands(v config.Values) wire.Listener {
	return wire.Listener{
		Name: l.Name, TLS: l.security.TLS, Greet: l.security.Greet,
		MaxLoginBytes: config.MaxLoginBytes.Of(v.ForListener(l.Name)), Timeout: config.HandshakeTimeout.Of(v),
	}
}

// place gives a listener this broker's ports, and a host that other machines can use if it is among them.
func (b *broker) place(l config.Listener) (_ config.Listener, err error) {
	shifted := func(port int) int {
		if port == 0 {
			return 0
		}
		return port + b.portShift
	}
	l.Port = cmp.Or(b.ports[l.Name], shifted(l.Port))
	told := config.Address{Host: l.Host}
	if l.Advertised != nil {
		told = config.Address{Host: l.Advertised.Host, Port: shifted(l.Advertised.Port)}
	}
	if told.Wildcard() && config.ZooKeeper.Of(b.settings) != "" {
		told.Host, err = os.Hostname()
	}
	l.Advertised = &told
	return l, err
}

// endpoint is what clients are told. On every interface, that is left to the address that each of them reached.
func (l listener) endpoint() metadata.Endpoint {
	told := config.Address{Host: l.Advertised.Host, Port: cmp.Or(l.Advertised.Port, l.Port)}
	if told.Wildcard() {
		told.Host = ""
	}
	return metadata.Endpoint{Listener: l.Name, Host: told.Host, Port: int32(told.Port)}
}

// bootstrap is an address at which a program on this machine reaches the listener.
func (l listener) bootstrap() string {
	if l.Wildcard() {
		l.Host = "localhost"
	}
	return l.String()
}
