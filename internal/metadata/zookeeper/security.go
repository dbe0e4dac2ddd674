package zookeeper

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

// Security is how a session gets in, and whom it keeps out. The zero value is anonymous, and makes open znodes.
type Security struct {
	// TLS is nil for none.
	TLS func(host string) *tls.Config
	// User is empty for no digest login.
	User, Password string
	// SetACL keeps the store's znodes for the user, or without one for the subject of the client's certificate.
	SetACL bool
}

var (
	openACL    = zk.WorldACL(zk.PermAll)
	creatorACL = zk.AuthACL(zk.PermAll) // the server puts in each identity that the session has proved
)

const distrustHint = "it may not trust this broker's certificate (zookeeper.ssl.keystore.location)"

func (s Security) handshake(ctx context.Context, socket net.Conn, server string, patience time.Duration) (net.Conn, error) {
	if s.TLS == nil {
		return socket, nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	host, _, _ := net.SplitHostPort(server) // it has been dialled
	secured := tls.Client(socket, s.TLS(host))
	err := secured.HandshakeContext(ctx)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, fmt.Errorf("the certificate of %s is not trusted (zookeeper.ssl.truststore.location): %w", server, err)
	} else if err != nil {
		return nil, fmt.Errorf("TLS with %s failed: %w; that may not be its secureClientPort, or %s", server, err, distrustHint)
	}
	return secured, nil
}

// whyNoSession guesses, since a server just hangs up. In TLS 1.3 it does so only after the client's handshake.
func (s Security) whyNoSession() string {
	if s.TLS == nil {
		return "it may have no quorum, or expect TLS (zookeeper.ssl.client.enable)"
	}
	return "it may have no quorum, or " + distrustHint
}

func explainDenial(err error) error {
	switch {
	case errors.Is(err, zk.ErrNoAuth):
		return fmt.Errorf("%w: the znodes' ACLs shut this broker out; it needs the username and password, or the certificate's subject, that they were made with", err)
	case errors.Is(err, zk.ErrInvalidACL):
		return fmt.Errorf("%w: zookeeper.set.acl needs a username and a password, as the server has taken no certificate", err)
	}
	return err
}

// secure returns the ACL for new znodes. With SetACL it gives that to the old ones too, at every start: brokers that
// still run without the setting go on making open ones.
func (s *Session) secure(c call) ([]zk.ACL, error) {
	if !s.link.security.SetACL {
		return openACL, s.checkOpen(c)
	}
	acl, err := s.ownACL(c)
	if err != nil {
		return nil, err
	}
	changed, err := protect(c, s.root, acl)
	if changed > 0 {
		s.logger.Info("restricted znodes to the brokers", "root", s.root, "znodes", changed)
	}
	return acl, err
}

// checkOpen keeps a broker from writing open znodes into a store that was protected.
func (s *Session) checkOpen(c call) error {
	acl, _, err := c.GetACL(s.root)
	if err == nil && !slices.ContainsFunc(acl, func(a zk.ACL) bool { return a.Scheme != "digest" && a.Scheme != "x509" }) {
		return errors.New("its znodes are protected, so this broker needs zookeeper.set.acl=true")
	}
	return err
}

// ownACL has the server spell our identity, since it chooses the hash of a digest. A user's leaves the certificate
// out, so that a wrong password never half works.
func (s *Session) ownACL(c call) ([]zk.ACL, error) {
	probe, err := c.Create(s.path(liveNode+"/probe-"+newToken()), nil, zk.FlagEphemeral, creatorACL)
	if err != nil {
		return nil, err
	}
	acl, _, err := c.GetACL(probe)
	if err != nil {
		return nil, err
	}
	if s.link.security.User != "" {
		acl = slices.DeleteFunc(acl, func(a zk.ACL) bool { return a.Scheme != "digest" })
	}
	return acl, c.Delete(probe, -1)
}

// protect gives a tree an ACL, and counts the znodes that had another. A znode is closed before it is listed, so
// that no stranger adds a child unseen.
func protect(c call, root string, acl []zk.ACL) (int64, error) {
	var changed atomic.Int64
	for level := []string{root}; len(level) > 0; {
		children := make([][]string, len(level))
		err := c.each(len(level), func(i int) error {
			had, stat, err := c.GetACL(level[i])
			if err == nil && !slices.Equal(had, acl) {
				if stat, err = c.SetACL(level[i], acl, -1); err == nil {
					changed.Add(1)
				}
			}
			if err == nil && stat.NumChildren > 0 {
				children[i], _, err = c.Children(level[i])
			}
			if err != nil && !errors.Is(err, zk.ErrNoNode) {
				return fmt.Errorf("protecting %s: %w", level[i], err)
			}
			return nil
		})
		if err != nil {
			return changed.Load(), err
		}
		var below []string
		for i, path := range level {
			for _, name := range children[i] {
				below = append(below, path+"/"+name)
			}
		}
		level = below
	}
	return changed.Load(), nil
}
