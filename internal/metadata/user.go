package metadata

import "maps"

// User is somebody who can log in with SCRAM.
type User struct {
	// Credentials are by the name of their mechanism.
	Credentials map[string]Credential `json:"credentials"`
}

// Credential lets a broker check a password that it never sees (RFC 5802).
type Credential struct {
	Salt       []byte `json:"salt"`
	Iterations int    `json:"iterations"`
	StoredKey  []byte `json:"stored_key"`
	ServerKey  []byte `json:"server_key"`
}

// Credential returns what a user has for a mechanism.
func (im *Image) Credential(user, mechanism string) (c Credential, found bool) {
	if u := im.Users.Get(user); u != nil {
		c, found = u.Credentials[mechanism]
	}
	return c, found
}

// PutCredential replaces one of a user's credentials, or deletes it if c is nil. A user goes with the last one.
func (d *Draft) PutCredential(user, mechanism string, c *Credential) {
	next := &User{Credentials: map[string]Credential{}}
	if old := d.Users.Get(user); old != nil {
		maps.Copy(next.Credentials, old.Credentials)
	}
	if c != nil {
		next.Credentials[mechanism] = *c
	} else if delete(next.Credentials, mechanism); len(next.Credentials) == 0 {
		next = nil
	}
	d.Users.Put(d, user, next)
}
