//go:build compat

package parity

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestSASLOnAListenerThatNeedsNone(t *testing.T) {
	s := begin(t)
	stillOpen := &kmsg.HeartbeatRequest{Group: s.name("none")}
	for range s.versions(kmsg.SASLHandshake) {
		for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "GSSAPI", "no such", ""} {
			s.send(&kmsg.SASLHandshakeRequest{Mechanism: mechanism})
			s.send(stillOpen)
			s.hangUp()
		}
	}
	for range s.versions(kmsg.SASLAuthenticate) {
		for _, token := range []string{"", "\x00alice\x00secret"} {
			s.send(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(token)})
			s.send(&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
			s.send(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(token)})
			s.send(stillOpen)
			s.hangUp()
		}
	}
}

type (
	upsertions = []kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	deletions  = []kmsg.AlterUserSCRAMCredentialsRequestDeletion
)

func upsertion(user string, mechanism int8, iterations int32) kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
	return kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		Name: user, Mechanism: mechanism, Iterations: iterations, Salt: []byte("salt"), SaltedPassword: bytes.Repeat([]byte{7}, 32),
	}
}

func describeUsers(names ...string) *kmsg.DescribeUserSCRAMCredentialsRequest {
	req := &kmsg.DescribeUserSCRAMCredentialsRequest{}
	for _, name := range names {
		req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	return req
}

func TestSCRAMCredentials(t *testing.T) {
	s := beginAlone(t)
	const odd = "é ,=/%"
	for _, change := range []kmsg.AlterUserSCRAMCredentialsRequest{
		{},
		{Upsertions: upsertions{upsertion("alice", 1, 4096), upsertion(odd, 2, 16384)}},
		{Upsertions: upsertions{upsertion("alice", 2, 8192)}},
		{Upsertions: upsertions{upsertion("alice", 1, 5000)}},
		{Upsertions: upsertions{upsertion("a", 1, 4095), upsertion("b", 1, 16385), upsertion("c", 1, 0), upsertion("d", 2, -1), upsertion("bob", 1, 4096)}},
		{Upsertions: upsertions{upsertion("a", 0, 4096), upsertion("b", 3, 4096), upsertion("c", -1, 1), upsertion("", 1, 4096)}},
		{Upsertions: upsertions{upsertion("", 0, 4096)}},
		{Upsertions: upsertions{upsertion("carol", 1, 4096), upsertion("carol", 1, 4096)}},
		{Upsertions: upsertions{upsertion("carol", 1, 4096), upsertion("carol", 2, 4096)}},
		{Upsertions: upsertions{upsertion("alice", 1, 6000)}, Deletions: deletions{{Name: "alice", Mechanism: 2}}},
		{Deletions: deletions{{Name: "alice", Mechanism: 1}, {Name: "alice", Mechanism: 2}}},
		{Deletions: deletions{{Name: "bob", Mechanism: 2}, {Name: "nobody", Mechanism: 1}, {Name: "", Mechanism: 1}, {Name: "alice"}, {Name: odd, Mechanism: 3}}},
		{Deletions: deletions{{Name: "alice", Mechanism: 1}, {Name: "bob", Mechanism: 1}}},
		{Deletions: deletions{{Name: "alice", Mechanism: 2}, {Name: odd, Mechanism: 2}}},
	} {
		s.send(&change)
		s.send(describeUsers())
		s.send(&kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{}})
		s.send(describeUsers("alice", "nobody", "", odd))
		s.send(describeUsers("alice", "bob", "alice", "nobody", "nobody"))
	}
}
