//go:build compat

package keys

import (
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const password, keyPassword = "store-secret", "key-secret"

// script makes stores as guides to Kafka do. The broker's chain is broker, middle, root; "other" is unrelated.
const script = `
store=` + password + ` key=` + keyPassword + `
kt() { keytool -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -noprompt "$@"; }
ec='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
openssl req -x509 $ec -keyout root.key -out root.crt -subj /CN=root
openssl req -x509 $ec -keyout other.key -out other.crt -subj /CN=other
openssl req -x509 $ec -keyout middle.key -out middle.crt -subj /CN=middle -CA root.crt -CAkey root.key
openssl req -x509 -newkey rsa:2048 -nodes -keyout broker.key -out broker.crt -subj /CN=broker -CA middle.crt -CAkey middle.key
cat broker.crt middle.crt root.crt > chain.crt
cat root.crt other.crt > trust.pem

export='openssl pkcs12 -export -in chain.crt -inkey broker.key'
$export -passout pass:$store -out openssl.p12
$export -passout pass:$store -out 3des.p12 -keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES -macalg sha1
$export -passout pass: -out open.p12
openssl pkcs12 -export -nokeys -in root.crt -passout pass:$store -out unmarked.p12
openssl pkcs12 -in openssl.p12 -passin pass:$store -passout pass:$key -out dumped.pem

cat root.crt broker.key middle.crt broker.crt > shuffled.pem
cat other.key chain.crt > mismatched.pem
pem() { name=$1; shift; openssl "$@" -in broker.key | cat - chain.crt > $name; }
pem pkcs1.pem rsa -traditional
pem encrypted.pem pkcs8 -topk8 -passout pass:$key
pem pbes1.pem pkcs8 -topk8 -v1 PBE-SHA1-3DES -passout pass:$key
pem proc-type.pem rsa -traditional -aes256 -passout pass:$key
openssl ec -in other.key | cat - other.crt > sec1.pem

for type in PKCS12 JKS; do (
	own=$store; [ $type = PKCS12 ] || own=$key
	at="-keystore keytool.$type -storetype $type -storepass $store -keypass $own"
	kt -genkeypair $at -alias broker -keyalg RSA -keysize 2048 -dname CN=broker
	kt -certreq $at -alias broker | openssl x509 -req -CA middle.crt -CAkey middle.key | cat - middle.crt root.crt > $type.crt
	kt -importcert $at -alias broker -file $type.crt
	kt -importcert $at -alias other -file other.crt
	kt -importcert -keystore trust.$type -storetype $type -storepass $store -alias root -file root.crt
) done
`

func TestStoresThatKeytoolAndOpenSSLMake(t *testing.T) {
	shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
	shell.Dir = t.TempDir()
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	t.Chdir(shell.Dir)
	t.Run("give their key with its chain in order", givesKeys)
	t.Run("trust what Java trusts", givesTrust)
	t.Run("are refused with the cause", refusals)
	t.Run("are refused when cut short", truncations)
}

func givesKeys(t *testing.T) {
	encrypted, err := os.ReadFile("encrypted.pem")
	if err != nil {
		t.Fatal(err)
	}
	const chain = "broker middle root"
	for s, want := range map[Store]string{
		{Path: "keytool.PKCS12", Password: password}:                                       chain,
		{Path: "keytool.JKS", Password: password, KeyPassword: keyPassword}:                chain,
		{Path: "openssl.p12", Password: password}:                                          chain,
		{Path: "3des.p12", Password: password}:                                             chain,
		{Path: "open.p12"}:                                                                 chain,
		{Type: "PEM", Path: "shuffled.pem"}:                                                chain,
		{Type: "PEM", Path: "pkcs1.pem"}:                                                   chain,
		{Type: "PEM", Path: "sec1.pem"}:                                                    "other",
		{Type: "PEM", Path: "encrypted.pem", KeyPassword: keyPassword}:                     chain,
		{Type: "PEM", Path: "dumped.pem", KeyPassword: keyPassword}:                        chain,
		{Text: strings.ReplaceAll(string(encrypted), "\n", " "), KeyPassword: keyPassword}: chain,
	} {
		identity, err := s.Identity()
		if err != nil {
			t.Error(err)
			continue
		}
		certs, err := x509.ParseCertificates(slices.Concat(identity.Certificate...))
		if got := strings.Join(names(certs), " "); err != nil || got != want {
			t.Errorf("%q shows %q, %v; want %q", s.Path, got, err, want)
		}
	}
}

func names(certs []*x509.Certificate) (all []string) {
	for _, cert := range certs {
		all = append(all, cert.Subject.CommonName)
	}
	return all
}

func givesTrust(t *testing.T) {
	for s, want := range map[Store]string{
		{Path: "trust.PKCS12", Password: password}: "root",
		{Path: "trust.JKS", Password: password}:    "root",
		{Path: "trust.JKS"}:                        "root",
		{Type: "PEM", Path: "trust.pem"}:           "other root",

		// A key store may serve as a trust store. The issuers that came with its key are not trusted.
		{Path: "keytool.PKCS12", Password: password}: "broker other",
		{Path: "keytool.JKS", Password: password}:    "broker other",
		{Path: "openssl.p12", Password: password}:    "broker",
	} {
		c, err := s.read(false)
		if got := strings.Join(slices.Sorted(slices.Values(names(c.trusted))), " "); err != nil || got != want {
			t.Errorf("%s trusts %q, %v; want %q", s.Path, got, err, want)
		}
	}
}

func refusals(t *testing.T) {
	const wrong = "wrong-secret"
	check := func(s Store, err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), s.Path) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "-secret") {
			t.Errorf("%s: got %v, want the file's name, %q and no password", s.Path, err, want)
		}
	}
	for s, want := range map[Store]string{
		{Path: "keytool.PKCS12", Password: wrong}:                      "password",
		{Path: "keytool.JKS", Password: wrong}:                         "password",
		{Path: "keytool.JKS", Password: password, KeyPassword: wrong}:  "the key's password is wrong",
		{Path: "trust.JKS", Password: password}:                        "no private key",
		{Path: "trust.PKCS12", Password: password}:                     "private key missing",
		{Path: "shuffled.pem"}:                                         "set the store's type to PEM",
		{Type: "PEM", Path: "mismatched.pem"}:                          "no certificate for its key",
		{Type: "PEM", Path: "encrypted.pem"}:                           "needs the key's password",
		{Type: "PEM", Path: "encrypted.pem", KeyPassword: wrong}:       "password",
		{Type: "PEM", Path: "pbes1.pem", KeyPassword: keyPassword}:     "openssl pkcs8 -topk8",
		{Type: "PEM", Path: "proc-type.pem", KeyPassword: keyPassword}: "openssl pkcs8 -topk8",
	} {
		_, err := s.Identity()
		check(s, err, want)
	}
	for s, want := range map[Store]string{
		{Path: "trust.PKCS12", Password: wrong}:    "password",
		{Path: "trust.JKS", Password: wrong}:       "password",
		{Path: "keytool.PKCS12", Password: wrong}:  "password",
		{Path: "unmarked.p12", Password: password}: "not marked as trusted",
		{Path: "3des.p12", Password: password}:     "a store of their own",
		{Type: "PEM", Path: "broker.key"}:          "no trusted certificate",
	} {
		_, err := s.Authorities()
		check(s, err, want)
	}
}

// A store is read again when it changes, which may be while it is being written.
func truncations(t *testing.T) {
	for name, password := range map[string]string{"keytool.PKCS12": password, "keytool.JKS": password, "trust.JKS": ""} {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		s := Store{Path: filepath.Join(t.TempDir(), name), Password: password, KeyPassword: keyPassword}
		for size := 0; size < len(data); size += 37 {
			if err := os.WriteFile(s.Path, data[:size], 0o600); err != nil {
				t.Fatal(err)
			}
			_, keyErr := s.Identity()
			if _, trustErr := s.Authorities(); keyErr == nil || trustErr == nil {
				t.Errorf("%d of the %d bytes of %s give %v and %v", size, len(data), name, keyErr, trustErr)
			}
		}
	}
}
