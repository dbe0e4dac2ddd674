package keys

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/klamm/klamm/internal/auth/throwaway"
)

// FuzzMarksOfTrust holds that the marks which are read from a PKCS12 file are those that the library reads, where it can.
func FuzzMarksOfTrust(f *testing.F) {
	authority := throwaway.NewAuthority()
	own := authority.Issue(pkix.Name{CommonName: "own"})
	for password, encoder := range map[string]*pkcs12.Encoder{"": pkcs12.Passwordless, "secret": pkcs12.Modern2023.WithIterations(1)} {
		trust, err := encoder.EncodeTrustStore([]*x509.Certificate{authority.Certificate, own.Certificate}, password)
		identity, keyErr := encoder.Encode(own.Key, own.Certificate, []*x509.Certificate{authority.Certificate}, password)
		if err != nil || keyErr != nil {
			f.Fatal(err, keyErr)
		}
		f.Add(trust, password)
		f.Add(identity, password)
	}
	f.Fuzz(func(t *testing.T, file []byte, password string) {
		got, err := marked(file, password)
		if err != nil {
			return
		}
		if want, err := pkcs12.DecodeTrustStore(file, password); err == nil && !slices.EqualFunc(got, want, (*x509.Certificate).Equal) {
			t.Errorf("%d certificates are marked, and for the library %d", len(got), len(want))
		}
	})
}

// FuzzPEM holds that a text gives only an identity whose key is that of its first certificate.
func FuzzPEM(f *testing.F) {
	authority := throwaway.NewAuthority()
	own := authority.Issue(pkix.Name{CommonName: "own"})
	f.Add(authority.CertificatePEM() + own.KeyPEM() + own.CertificatePEM())
	f.Fuzz(func(t *testing.T, text string) {
		identity, err := Store{Text: text + "\n"}.Identity()
		if err != nil {
			return
		}
		if !bytes.Equal(identity.Certificate[0], identity.Leaf.Raw) || indexOfOwn([]*x509.Certificate{identity.Leaf}, identity.PrivateKey.(crypto.Signer)) < 0 {
			t.Errorf("the key is not that of %v", identity.Leaf.Subject)
		}
	})
}
