// Package keys reads keys and certificates from PEM, PKCS12 and JKS.
package keys

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

// Store is a key store or a trust store. The zero value is none.
type Store struct {
	Type        string // PEM, or else JKS and PKCS12 alike, as in Java
	Path        string
	Text        string // PEM, in place of a file
	Password    string
	KeyPassword string
}

// Given reports whether there is a store to read.
func (s Store) Given() bool { return s.Path != "" || s.Text != "" }

// contents is what a store holds.
type contents struct {
	key     any
	chain   []*x509.Certificate // those that came with the key
	trusted []*x509.Certificate
}

// Identity returns the store's key with its certificates.
func (s Store) Identity() (*tls.Certificate, error) {
	c, err := s.read(true)
	signer, hasKey := c.key.(crypto.Signer)
	if err != nil || !hasKey {
		return nil, s.explain(cmp.Or(err, errors.New("it holds no private key")))
	}
	own := indexOfOwn(c.chain, signer)
	if own < 0 {
		return nil, s.explain(errors.New("it holds no certificate for its key"))
	}
	identity := &tls.Certificate{PrivateKey: signer, Leaf: c.chain[own]}
	for cert := identity.Leaf; cert != nil && len(identity.Certificate) < len(c.chain); cert = issuerOf(cert, c.chain) {
		identity.Certificate = append(identity.Certificate, cert.Raw)
	}
	return identity, nil
}

func indexOfOwn(certs []*x509.Certificate, signer crypto.Signer) int {
	return slices.IndexFunc(certs, func(cert *x509.Certificate) bool {
		key, ok := cert.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && key.Equal(signer.Public())
	})
}

// issuerOf picks a chain from certificates in any order, of which some may be there only to be trusted.
func issuerOf(cert *x509.Certificate, all []*x509.Certificate) *x509.Certificate {
	for _, other := range all {
		if !other.Equal(cert) && bytes.Equal(other.RawSubject, cert.RawIssuer) {
			return other
		}
	}
	return nil
}

// Authorities returns the certificates that the store trusts, or nil for the system's if there is no store.
func (s Store) Authorities() (*x509.CertPool, error) {
	if !s.Given() {
		return nil, nil
	}
	c, err := s.read(false)
	if err != nil || len(c.trusted) == 0 {
		return nil, s.explain(cmp.Or(err, errors.New("it holds no trusted certificate")))
	}
	pool := x509.NewCertPool()
	for _, cert := range c.trusted {
		pool.AddCert(cert)
	}
	return pool, nil
}

func (s Store) explain(err error) error {
	if s.Text != "" {
		return fmt.Errorf("cannot use the PEM text: %w", err)
	}
	return fmt.Errorf("cannot use %s as %s: %w", s.Path, s.Type, err)
}

var jksMagic = []byte{0xfe, 0xed, 0xfe, 0xed}

func (s Store) read(wantKey bool) (c contents, err error) {
	if s.Text != "" {
		return s.readPEM(s.Text, wantKey)
	}
	data, err := os.ReadFile(s.Path)
	switch {
	case err != nil:
	case s.Type == "PEM":
		return s.readPEM(string(data), wantKey)
	case bytes.HasPrefix(data, jksMagic):
		return s.readJKS(data, wantKey)
	case pemBlock.Match(data):
		err = errors.New("it is PEM, so set the store's type to PEM")
	case wantKey:
		var first *x509.Certificate
		c.key, first, c.chain, err = pkcs12.DecodeChain(data, s.Password)
		c.chain = append(c.chain, first)
	default:
		c.trusted, err = trustedInPKCS12(data, s.Password)
	}
	return c, err
}

// pemBlock does without line ends, which a value in a properties file has lost.
var pemBlock = regexp.MustCompile(`-----BEGIN ([A-Z0-9 ]+)-----([^-]*)-----END`)

const convertHint = `"openssl pkcs8 -topk8 -v2 aes256" converts a key with an older encryption`

func (s Store) readPEM(text string, wantKey bool) (c contents, _ error) {
	if wantKey && strings.Contains(text, "Proc-Type: 4,ENCRYPTED") {
		return c, errors.New("its encrypted key is not PKCS #8; " + convertHint)
	}
	for _, block := range pemBlock.FindAllStringSubmatch(text, -1) {
		der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(block[2]), ""))
		switch kind := block[1]; {
		case err != nil:
		case kind == "CERTIFICATE":
			err = add(&c.chain, der)
		case !wantKey:
		case kind == "PRIVATE KEY":
			c.key, err = x509.ParsePKCS8PrivateKey(der)
		case kind == "RSA PRIVATE KEY":
			c.key, err = x509.ParsePKCS1PrivateKey(der)
		case kind == "EC PRIVATE KEY":
			c.key, err = x509.ParseECPrivateKey(der)
		case kind == "ENCRYPTED PRIVATE KEY" && s.KeyPassword == "":
			err = errors.New("it needs the key's password")
		case kind == "ENCRYPTED PRIVATE KEY":
			if c.key, err = pkcs8.ParsePKCS8PrivateKey(der, []byte(s.KeyPassword)); err != nil {
				err = fmt.Errorf("%w; %s", err, convertHint)
			}
		}
		if err != nil {
			return c, fmt.Errorf("its %s: %w", strings.ToLower(block[1]), err)
		}
	}
	c.trusted = c.chain
	return c, nil
}

func (s Store) readJKS(data []byte, wantKey bool) (c contents, err error) {
	if body := len(data) - sha1.Size; !wantKey && s.Password == "" && body > 0 {
		// Java reads a trust store unchecked if it has no password. The library cannot, so it gets the sum that it expects.
		sum := sha1.Sum(append([]byte("Mighty Aphrodite"), data[:body]...))
		copy(data[body:], sum[:])
	}
	store := keystore.New(keystore.WithOrderedAliases())
	if err := store.Load(bytes.NewReader(data), []byte(s.Password)); err != nil {
		return c, fmt.Errorf("the password is wrong or missing, or the file is damaged: %w", err)
	}
	for _, alias := range store.Aliases() {
		if trusted, notOne := store.GetTrustedCertificateEntry(alias); notOne == nil {
			err = errors.Join(err, add(&c.trusted, trusted.Certificate.Content))
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); !wantKey && len(chain) > 0 {
			err = errors.Join(err, add(&c.trusted, chain[0].Content)) // Java trusts a key's own certificate, and not its issuers
		} else if wantKey && c.key == nil {
			entry, keyErr := store.GetPrivateKeyEntry(alias, []byte(cmp.Or(s.KeyPassword, s.Password)))
			if keyErr != nil {
				return c, fmt.Errorf("the key's password is wrong or missing for %q: %w", alias, keyErr)
			}
			c.key, keyErr = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
			for _, cert := range entry.CertificateChain {
				err = errors.Join(err, add(&c.chain, cert.Content))
			}
			if keyErr != nil {
				return c, fmt.Errorf("the key %q: %w", alias, keyErr)
			}
		}
	}
	return c, err
}

func add(to *[]*x509.Certificate, der []byte) error {
	cert, err := x509.ParseCertificate(der)
	if err == nil {
		*to = append(*to, cert)
	}
	return err
}
