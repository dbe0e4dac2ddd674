package metadata

import (
	"crypto/sha256"
	"encoding/json"

	"github.com/klamm/klamm/internal/auth/acl"
)

// aclName is a hash, so that an ACL exists only once and its path is short.
func aclName(a acl.ACL) string {
	encoded, _ := json.Marshal(a) // never fails for strings
	sum := sha256.Sum256(encoded)
	return string(sum[:15])
}

// HasACL reports whether exactly that ACL exists.
func (im *Image) HasACL(a acl.ACL) bool { return im.ACLs.Get(aclName(a)) != nil }

// PutACL adds an ACL.
func (d *Draft) PutACL(a acl.ACL) { d.ACLs.Put(d, aclName(a), &a) }

// DeleteACL removes an ACL, if it exists.
func (d *Draft) DeleteACL(a acl.ACL) {
	if d.HasACL(a) {
		d.ACLs.Put(d, aclName(a), nil)
	}
}
