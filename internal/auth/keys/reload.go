package keys

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"os"
	"sync"
)

// Pair is a key store and a trust store, which are read again when their files change.
type Pair struct {
	key, trust Store
	logger     *slog.Logger

	mu          sync.Mutex
	seen        [2]version
	identity    *tls.Certificate
	authorities *x509.CertPool
}

type version struct{ modified, size int64 }

// Open reads the stores. Either may be none.
func Open(key, trust Store, logger *slog.Logger) (*Pair, error) {
	p := &Pair{key: key, trust: trust, logger: logger}
	p.seen = p.versions()
	return p, p.load()
}

func (p *Pair) versions() (versions [2]version) {
	for i, path := range []string{p.key.Path, p.trust.Path} {
		if info, err := os.Stat(path); err == nil {
			versions[i] = version{info.ModTime().UnixNano(), info.Size()}
		}
	}
	return versions
}

func (p *Pair) load() (err error) {
	var identity *tls.Certificate
	if p.key.Given() {
		identity, err = p.key.Identity()
	}
	authorities, trustErr := p.trust.Authorities()
	if err = errors.Join(err, trustErr); err == nil {
		p.identity, p.authorities = identity, authorities
	}
	return err
}

// Current returns what the files hold now, or what they last held while they could be used. Looking at them costs
// little beside a handshake.
func (p *Pair) Current() (*tls.Certificate, *x509.CertPool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now := p.versions(); now != p.seen {
		p.seen = now
		if err := p.load(); err != nil {
			p.logger.Error("keeping the old certificates", "error", err)
		} else {
			p.logger.Info("read the certificates again", "keystore", p.key.Path, "truststore", p.trust.Path)
		}
	}
	return p.identity, p.authorities
}

// ForClient returns the configuration for one connection to a host. An empty host stands for any.
func (p *Pair) ForClient(host string) *tls.Config {
	identity, authorities := p.Current()
	c := &tls.Config{ServerName: host, RootCAs: authorities}
	if identity != nil {
		c.Certificates = []tls.Certificate{*identity}
	}
	if host == "" {
		AcceptAnyHost(c)
	}
	return c
}

// AcceptAnyHost has a client demand only that the server's certificate comes from one of its authorities.
func AcceptAnyHost(c *tls.Config) {
	// Go checks a chain only together with a name, so this does it alone.
	c.InsecureSkipVerify, c.VerifyConnection = true, func(state tls.ConnectionState) error {
		between := x509.NewCertPool()
		for _, cert := range state.PeerCertificates[1:] {
			between.AddCert(cert)
		}
		if _, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: c.RootCAs, Intermediates: between}); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}
