package wire

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"time"
)

// Listener says whom a listening socket lets in.
type Listener struct {
	// Name is carried by its calls.
	Name string
	// TLS is nil for none.
	TLS *tls.Config
	// Greet, if set, returns a new client's principal, given its verified certificates. With "" it must log in first.
	Greet func([]*x509.Certificate) (string, error)
	// MaxLoginBytes bounds a frame until the client has logged in.
	MaxLoginBytes int
	// Timeout bounds the time until then. Zero means for ever.
	Timeout time.Duration
}

// greet sets up TLS, and finds out who the client is if it need not log in.
func (c *conn) greet() (err error) {
	l := c.listener
	if l.Timeout > 0 {
		c.loginTimer = time.AfterFunc(l.Timeout, func() { c.close(faultf("the client has not finished TLS and its login within %v", l.Timeout)) })
	}
	var certificates []*x509.Certificate
	if l.TLS != nil {
		secured := tls.Server(c.in.socket, l.TLS)
		if err := secured.Handshake(); errors.Is(err, io.EOF) {
			return err // as from a probe of the port
		} else if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
			return faultf("this port expects TLS, and the client speaks something else")
		} else if err != nil {
			return faultf("the TLS handshake failed: %w", err)
		}
		c.in.socket, c.out.socket, certificates = secured, secured, secured.ConnectionState().PeerCertificates
	}
	if l.Greet != nil {
		if c.call.Principal, err = l.Greet(certificates); err != nil {
			return fault{err}
		}
	}
	return nil
}

// admit refuses what a client may not yet send, or no longer.
func (c *conn) admit(p prefix) error {
	switch {
	case c.loggedOut() && !p.api.BeforeLogin:
		return faultf("the client sent %s before it had logged in with SASL", p.api.Key.Name())
	case c.loggedOut() && p.size-sizeBytes > c.listener.MaxLoginBytes:
		return faultf("oversized frame: before a login the limit is %d bytes (sasl.server.max.receive.size)", c.listener.MaxLoginBytes)
	case !p.api.BeforeLogin && !c.call.Expires.IsZero() && time.Now().After(c.call.Expires):
		return faultf("the login of %.200q has expired, and the client has not renewed it", c.call.Principal)
	}
	return nil
}

func (c *conn) loggedOut() bool { return c.call.Principal == "" && c.listener.Greet != nil }

// noteLogin stops the clock once the client is known.
func (c *conn) noteLogin() {
	if c.loginTimer != nil && (!c.loggedOut() || c.ctx.Err() != nil) {
		c.loginTimer.Stop()
		c.loginTimer = nil
	}
}

// exchangeTokens carries on a login in frames that hold a token and no header.
func (c *conn) exchangeTokens(step func(context.Context, []byte) ([]byte, error)) error {
	for c.loggedOut() {
		raw, err := c.in.peek(sizeBytes)
		if err != nil {
			return err
		}
		size := int(binary.BigEndian.Uint32(raw))
		if size < 0 || size > c.listener.MaxLoginBytes {
			return faultf("oversized SASL token: the limit is %d bytes (sasl.server.max.receive.size)", c.listener.MaxLoginBytes)
		}
		if err := c.exchangeToken(size, step); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) exchangeToken(size int, step func(context.Context, []byte) ([]byte, error)) error {
	defer c.in.release()
	frame, err := c.in.take(c.ctx, sizeBytes+size)
	if err != nil {
		return err
	}
	answer, err := step(c.ctx, frame[sizeBytes:])
	if err != nil {
		return fault{err}
	}
	c.out.writeToken(answer)
	return nil
}
