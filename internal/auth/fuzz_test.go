package auth

import (
	"crypto/pbkdf2"
	"crypto/subtle"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
)

// FuzzPlain holds that only two tokens let a user in.
func FuzzPlain(f *testing.F) {
	right := []string{"\x00alice\x00secret", "alice\x00alice\x00secret"}
	for _, token := range append([]string{"bob\x00alice\x00secret", "\x00nobody\x00", "\x00alice\x00secret\x00"}, right...) {
		f.Add(token)
	}
	f.Fuzz(func(t *testing.T, token string) {
		l := &Login{}
		l.next = l.plain(map[string]string{"alice": "secret", "nobody": ""})
		if _, err := l.Step(t.Context(), []byte(token)); (err == nil) != slices.Contains(right, token) || (err == nil) != (l.Principal != "") {
			t.Errorf("principal %q, error %v", l.Principal, err)
		}
	})
}

// FuzzScram holds that whatever a client sends, it gets in only with the proof of that very exchange, and as that user.
func FuzzScram(f *testing.F) {
	h, salt := scramHashes[config.ScramSHA256], []byte("salt")
	salted, _ := pbkdf2.Key(h, "secret", salt, MinIterations, h().Size())
	draft := metadata.Empty().Edit()
	draft.PutCredential("a,b", config.ScramSHA256, NewCredential(config.ScramSHA256, salt, salted, MinIterations))
	f.Add("n,,", "n=a=2Cb,r=mine", "c=biws,r=NONCE", "PROOF")
	f.Add("y,a=a=2Cb,", "n=a=2Cb,r=mine,x=1", "c=eSxhPWE9MkNiLA==,r=NONCE,x=2", "PROOF")
	f.Add("n,,", "n=a=2Cb,r=mine", "c=biws,r=NONCE", "AAAA")
	f.Fuzz(func(t *testing.T, header, first, final, sentProof string) {
		l := &Login{}
		l.next = l.scram(config.ScramSHA256, &draft.Image)
		challenge, err := l.Step(t.Context(), []byte(header+first))
		if l.Principal != "" {
			t.Fatalf("the first token lets %q in", l.Principal)
		} else if err != nil {
			return
		}
		nonce, _, _ := strings.Cut(strings.TrimPrefix(string(challenge), "r="), ",")
		final = strings.ReplaceAll(final, "NONCE", nonce)
		proof := h.sign(salted, "Client Key")
		subtle.XORBytes(proof, proof, h.sign(h.sum(proof), first+","+string(challenge)+","+final))
		_, err = l.Step(t.Context(), []byte(final+",p="+strings.ReplaceAll(sentProof, "PROOF", encode(proof))))
		if (err == nil) != (l.Principal != "") || err == nil && (l.Principal != "User:a,b" || !strings.Contains(sentProof, "PROOF") || !strings.Contains(final, nonce)) {
			t.Errorf("principal %q, error %v", l.Principal, err)
		}
	})
}

// FuzzSubjects holds that no name in a certificate can pass for two, and that the rules take any subject.
func FuzzSubjects(f *testing.F) {
	f.Add("a,O=b", " x\\", `RULE:^CN=(.*?),O=(.*)$/$1\/$2/L, DEFAULT`)
	f.Add("a\x00", "#", "DEFAULT")
	f.Fuzz(func(t *testing.T, name, organization, rulesText string) {
		raw, err := asn1.Marshal(pkix.Name{CommonName: name, Organization: []string{organization}}.ToRDNSequence())
		if err != nil || name == "" || !utf8.ValidString(name+" "+organization) {
			return
		}
		subject := subjectOf(&x509.Certificate{RawSubject: raw})
		if got := partsOf(subject); !slices.Equal(got, []string{"CN", name, "O", organization}) {
			t.Errorf("%q reads as %q", subject, got)
		}
		if rules, err := parsePrincipalRules(rulesText + ",DEFAULT"); err == nil {
			if _, err := rules.apply(subject); err != nil {
				t.Errorf("in spite of DEFAULT: %v", err)
			}
		}
	})
}

// partsOf splits a subject at its bare signs, and takes the escapes out.
func partsOf(subject string) []string {
	parts := []string{""}
	for i := 0; i < len(subject); i++ {
		switch last := &parts[len(parts)-1]; {
		case strings.HasPrefix(subject[i:], `\00`):
			*last, i = *last+"\x00", i+2
		case subject[i] == '\\':
			*last, i = *last+subject[i+1:i+2], i+1
		case strings.IndexByte(",=+", subject[i]) >= 0:
			parts = append(parts, "")
		default:
			*last += subject[i : i+1]
		}
	}
	return parts
}
