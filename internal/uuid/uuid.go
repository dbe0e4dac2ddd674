// Package uuid holds the 16-byte ids of topics, clusters and data folders, in Kafka's text form.
package uuid

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
)

// UUID is an id. Its zero value means "none".
type UUID [16]byte

// New returns a random id. As in Kafka its text never starts with a dash, which tools would take for a flag.
func New() UUID {
	for {
		var id UUID
		_, _ = rand.Read(id[:]) // never fails
		if id.String()[0] != '-' {
			return id
		}
	}
}

// Parse reads the form that String writes.
func Parse(text string) (UUID, error) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != len(UUID{}) {
		return UUID{}, fmt.Errorf("%q is not an id of 22 base64url characters", text)
	}
	return UUID(raw), nil
}

func (id UUID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// MarshalText implements encoding.TextMarshaler.
func (id UUID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *UUID) UnmarshalText(text []byte) (err error) {
	*id, err = Parse(string(text))
	return err
}
