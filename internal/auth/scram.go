package auth

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"regexp"
	"strings"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
)

// The bounds that Kafka puts on a credential.
const (
	MinIterations = 4096
	MaxIterations = 16384
)

// scramHash is a SCRAM mechanism (RFC 5802). Kafka's differs from that of libraries: it leaves names and passwords as
// they are, and its clients need a nonce forgiven.
type scramHash func() hash.Hash

var scramHashes = map[string]scramHash{config.ScramSHA256: sha256.New, config.ScramSHA512: sha512.New}

func (h scramHash) sum(data []byte) []byte {
	digest := h()
	digest.Write(data)
	return digest.Sum(nil)
}

func (h scramHash) sign(key []byte, message string) []byte {
	mac := hmac.New(h, key)
	mac.Write([]byte(message))
	return mac.Sum(nil)
}

// NewCredential derives what is stored from a password that the client has salted.
func NewCredential(mechanism string, salt, salted []byte, iterations int) *metadata.Credential {
	h := scramHashes[mechanism]
	return &metadata.Credential{Salt: salt, Iterations: iterations, StoredKey: h.sum(h.sign(salted, "Client Key")), ServerKey: h.sign(salted, "Server Key")}
}

// AddFirstUsers gives a SCRAM credential to each user that the listener's JAAS entries name and that has none.
func (s *Listener) AddFirstUsers(d *metadata.Draft) error {
	for name, m := range s.mechanisms {
		h := scramHashes[name]
		for user, password := range m.entry.Users() {
			if _, exists := d.Credential(user, name); exists || h == nil {
				continue
			} else if d.Full() {
				return metadata.ErrUnfinished
			}
			salt := []byte(rand.Text())
			salted, err := pbkdf2.Key(h, password, salt, MinIterations, h().Size())
			if err != nil {
				return err
			}
			d.PutCredential(user, name, NewCredential(name, salt, salted, MinIterations))
		}
	}
	return nil
}

var (
	clientFirst = regexp.MustCompile(`^([ny],(?:a=([^,]*))?,)(n=([^,]+),r=([^,]+)(?:,.*)?)$`)
	clientFinal = regexp.MustCompile(`^(c=([^,]+),r=([^,]+)(?:,.*)?),p=([^,]+)$`)
	unescape    = strings.NewReplacer("=2C", ",", "=3D", "=").Replace
	encode      = base64.StdEncoding.EncodeToString

	errMalformedScram = errors.New("the token is not SCRAM")
)

func (l *Login) scram(mechanism string, image *metadata.Image) step {
	h := scramHashes[mechanism]
	return func(_ context.Context, token []byte) ([]byte, error) {
		first := clientFirst.FindStringSubmatch(string(token))
		if first == nil {
			return nil, errMalformedScram
		}
		header, actingAs, bare, user, clientNonce := first[1], unescape(first[2]), first[3], unescape(first[4]), first[5]
		credential, known := image.Credential(user, mechanism)
		if !known {
			return nil, errUnknownUser
		}
		nonce := clientNonce + rand.Text()
		challenge := fmt.Sprintf("r=%s,s=%s,i=%d", nonce, encode(credential.Salt), credential.Iterations)

		l.next = func(_ context.Context, token []byte) ([]byte, error) {
			final := clientFinal.FindStringSubmatch(string(token))
			// Before 2.6.1, librdkafka puts its own nonce in front again.
			if final == nil || final[2] != encode([]byte(header)) || final[3] != nonce && final[3] != clientNonce+nonce {
				return nil, errMalformedScram
			}
			transcript := bare + "," + challenge + "," + final[1]
			clientKey, _ := base64.StdEncoding.DecodeString(final[4]) // a garbled proof is a wrong one
			subtle.XORBytes(clientKey, clientKey, h.sign(credential.StoredKey, transcript))
			if !hmac.Equal(h.sum(clientKey), credential.StoredKey) {
				return nil, wrongPassword(user)
			}
			return []byte("v=" + encode(h.sign(credential.ServerKey, transcript))), l.admit(user, actingAs)
		}
		return []byte(challenge), nil
	}
}
