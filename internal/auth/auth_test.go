package auth

import (
	"crypto/pbkdf2"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/klamm/klamm/internal/auth/throwaway"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
)

func TestSubjectsAreSpelledLastPartFirst(t *testing.T) {
	domain, email := asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}
	subject := pkix.Name{Organization: []string{"A, Inc"}, CommonName: "x=y", ExtraNames: []pkix.AttributeTypeAndValue{{Type: domain, Value: "org"}, {Type: email, Value: "e"}}}
	got := subjectOf(throwaway.NewAuthority().Issue(subject).Certificate)
	if !strings.HasPrefix(got, "1.2.840.113549.1.9.1=#") || !strings.HasSuffix(got, `0165,DC=org,CN=x\=y,O=A\, Inc`) {
		t.Errorf("got %s", got)
	}
}

func TestTheFirstRuleThatMatchesNamesTheUser(t *testing.T) {
	rules, err := parsePrincipalRules(`RULE:^CN=(.*?),OU=Services.*$/$1/L, RULE:CN=(.*?),OU=(.*?)/$1x\/$2/U,` + "\n DEFAULT")
	if err != nil {
		t.Fatal(err)
	}
	for subject, want := range map[string]string{"CN=Billing,OU=Services,O=A": "billing", "CN=a,OU=b": "AX/B", "O=CN=a,OU=b": "O=CN=a,OU=b"} {
		if got, err := rules.apply(subject); got != want || err != nil {
			t.Errorf("%s gives %q, %v; want %q", subject, got, err, want)
		}
	}
	if name, err := rules[:2].apply("O=A"); err == nil {
		t.Errorf("without DEFAULT, a stranger is %q", name)
	}
	for _, bad := range []string{"default", "RULE:a/b", "RULE:(/b/"} {
		if _, err := parsePrincipalRules(bad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func TestScramTakesOnlyItsOwnNonceAndThatOfOldLibrdkafka(t *testing.T) {
	h, salt := scramHashes[config.ScramSHA512], []byte("salt")
	salted, _ := pbkdf2.Key(h, "secret", salt, MinIterations, h().Size())
	draft := metadata.Empty().Edit()
	draft.PutCredential("a,b", config.ScramSHA512, NewCredential(config.ScramSHA512, salt, salted, MinIterations))
	for prefix, admitted := range map[string]bool{"": true, "mine": true, "other": false, "minemine": false} {
		l := &Login{}
		l.next = l.scram(config.ScramSHA512, &draft.Image)
		const first = "n=a=2Cb,r=mine"
		challenge, err := l.Step(t.Context(), []byte("n,,"+first))
		if err != nil {
			t.Fatal(err)
		}
		nonce, _, _ := strings.Cut(strings.TrimPrefix(string(challenge), "r="), ",")
		final, proof := "c=biws,r="+prefix+nonce, h.sign(salted, "Client Key")
		subtle.XORBytes(proof, proof, h.sign(h.sum(proof), first+","+string(challenge)+","+final))
		_, err = l.Step(t.Context(), []byte(final+",p="+base64.StdEncoding.EncodeToString(proof)))
		if (err == nil) != admitted || (l.Principal == "User:a,b") != admitted {
			t.Errorf("with %q in front: principal %q, error %v", prefix, l.Principal, err)
		}
	}
}

func TestVersionsAndSuitesAreRestrictedOrRefused(t *testing.T) {
	const older, newer = "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", "TLS_AES_256_GCM_SHA384"
	for _, c := range []struct {
		versions, suites string
		want             []uint16 // nil for an error
	}{
		{"TLSv1.3", "", []uint16{tls.VersionTLS13, tls.VersionTLS13}},
		{"TLSv1.2,TLSv1.1,TLSv1", "", []uint16{tls.VersionTLS12, tls.VersionTLS12}},
		{"TLSv1.2,TLSv1.3", older, []uint16{tls.VersionTLS12, tls.VersionTLS12, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384}},
		{"TLSv1.2,TLSv1.3", older + "," + newer, nil},
		{"TLSv1.1", "", nil},
		{"TLSv1.2", "TLS_RSA_WITH_RC4_128_SHA", nil},
	} {
		var got tls.Config
		err := restrict(&got, config.Values{Startup: map[string]string{config.TLSVersions.Name: c.versions, config.CipherSuites.Name: c.suites}})
		if (err != nil) != (c.want == nil) || err == nil && !slices.Equal(append([]uint16{got.MinVersion, got.MaxVersion}, got.CipherSuites...), c.want) {
			t.Errorf("%+v gives %x to %x with %x, error %v", c, got.MinVersion, got.MaxVersion, got.CipherSuites, err)
		}
	}
}
