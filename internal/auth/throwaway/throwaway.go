// Package throwaway makes certificates for development and tests. Its authority's key is never written down.
package throwaway

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Identity is a key and its certificate.
type Identity struct {
	Key         *ecdsa.PrivateKey
	Certificate *x509.Certificate
}

// NewAuthority makes an identity that can issue others.
func NewAuthority() Identity {
	return sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Klamm throwaway authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
}

// Issue makes an identity for a client or a broker, which is good for this machine and for the hosts.
func (id Identity) Issue(subject pkix.Name, hosts ...string) Identity {
	template := &x509.Certificate{
		Subject: subject, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range append(hosts, "localhost", "127.0.0.1", "::1") {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return sign(template, &id)
}

func sign(template *x509.Certificate, by *Identity) Identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if by == nil {
		by = &Identity{key, template}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	der := must(x509.CreateCertificate(rand.Reader, template, by.Certificate, key.Public(), by.Key))
	return Identity{key, must(x509.ParseCertificate(der))}
}

// CertificatePEM returns the certificate alone.
func (id Identity) CertificatePEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.Certificate.Raw}))
}

// KeyPEM returns the key, in PKCS #8.
func (id Identity) KeyPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(id.Key))}))
}

// ClientConfig trusts this authority alone, and shows the identities.
func (id Identity) ClientConfig(shown ...Identity) *tls.Config {
	c := &tls.Config{RootCAs: x509.NewCertPool()}
	c.RootCAs.AddCert(id.Certificate)
	for _, own := range shown {
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{own.Certificate.Raw}, PrivateKey: own.Key}, nil
		}
	}
	return c
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err) // the inputs are the program's own
	}
	return v
}
