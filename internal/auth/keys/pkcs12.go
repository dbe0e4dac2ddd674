package keys

import (
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"software.sslmate.com/src/go-pkcs12"
)

// trustedInPKCS12 returns what Java trusts: the certificates that keytool has marked, and a key's own. The issuers
// that merely came with the key are not among them.
func trustedInPKCS12(data []byte, password string) ([]*x509.Certificate, error) {
	trusted, err := pkcs12.DecodeTrustStore(data, password)
	if err == nil {
		return trusted, nil
	}
	key, first, rest, keyErr := pkcs12.DecodeChain(data, password)
	signer, hasKey := key.(crypto.Signer)
	if keyErr != nil || !hasKey {
		return nil, err
	}
	if trusted, err = marked(data, password); err != nil {
		return nil, fmt.Errorf("it holds a key too, and %w: import its authorities into a store of their own", err)
	}
	all := append([]*x509.Certificate{first}, rest...)
	if own := indexOfOwn(all, signer); own >= 0 {
		trusted = append(trusted, all[own])
	}
	return trusted, nil
}

const (
	oidEncryptedData = "1.2.840.113549.1.7.6"
	oidHMACSHA256    = "1.2.840.113549.2.9"
	oidAES256CBC     = "2.16.840.1.101.3.4.1.42"
	oidJavaTrusts    = "2.16.840.1.113894.746875.1.1"
)

// typed has the shape of a ContentInfo, a SafeBag and a CertBag (RFC 7292).
type typed struct {
	Type       asn1.ObjectIdentifier
	Content    asn1.RawValue  `asn1:"tag:0,explicit"`
	Attributes []bagAttribute `asn1:"set,optional"`
}

type bagAttribute struct{ Type asn1.ObjectIdentifier }

// unwrap parses the octets that it holds.
func (t typed) unwrap(into any) error {
	var octets []byte
	if err := parse(t.Content.Bytes, &octets); err != nil {
		return err
	}
	return parse(octets, into)
}

func parse(der []byte, into any) error {
	_, err := asn1.Unmarshal(der, into)
	return err
}

// marked reads the marks of trust, which the library does not tell in a store with a key. The library has already
// checked the file's password and integrity.
func marked(data []byte, password string) (certs []*x509.Certificate, err error) {
	var file struct {
		Version int
		Safes   typed
	}
	var safes []typed
	if err := errors.Join(parse(data, &file), file.Safes.unwrap(&safes)); err != nil {
		return nil, err
	}
	for _, safe := range safes {
		var bags []typed
		if safe.Type.String() == oidEncryptedData {
			err = decrypt(safe.Content.Bytes, password, &bags)
		} else {
			err = safe.unwrap(&bags)
		}
		if err != nil {
			return nil, err
		}
		for _, bag := range bags {
			if !slices.ContainsFunc(bag.Attributes, func(a bagAttribute) bool { return a.Type.String() == oidJavaTrusts }) {
				continue
			}
			var holder typed
			var cert asn1.RawValue
			if err := errors.Join(parse(bag.Content.Bytes, &holder), holder.unwrap(&cert), add(&certs, cert.FullBytes)); err != nil {
				return nil, err
			}
		}
	}
	return certs, nil
}

// decrypt knows the one scheme that keytool and OpenSSL use today: PBKDF2 with SHA-256, and AES-256 (RFC 8018).
func decrypt(der []byte, password string, into any) error {
	type derivation struct {
		Salt       []byte
		Iterations int
		KeyLength  int `asn1:"optional"`
		Hash       pkix.AlgorithmIdentifier
	}
	var sealed struct {
		Version int
		Info    struct {
			Type      asn1.ObjectIdentifier
			Algorithm pkix.AlgorithmIdentifier
			Content   []byte `asn1:"tag:0"`
		}
	}
	var scheme struct{ Derivation, Cipher pkix.AlgorithmIdentifier }
	var from derivation
	var iv []byte
	err := errors.Join(parse(der, &sealed), parse(sealed.Info.Algorithm.Parameters.FullBytes, &scheme),
		parse(scheme.Derivation.Parameters.FullBytes, &from), parse(scheme.Cipher.Parameters.FullBytes, &iv))
	content := sealed.Info.Content
	if err != nil || from.Hash.Algorithm.String() != oidHMACSHA256 || scheme.Cipher.Algorithm.String() != oidAES256CBC ||
		len(iv) != aes.BlockSize || len(content)%aes.BlockSize != 0 {
		return errors.New("its encryption is not AES-256 with SHA-256")
	}
	key, err := pbkdf2.Key(sha256.New, password, from.Salt, from.Iterations, 32)
	if err != nil {
		return err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return err
	}
	plain := make([]byte, len(content))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, content)
	return parse(plain, into) // stops before the padding
}
