package handlers

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/auth"
	"github.com/klamm/klamm/internal/auth/acl"
	"github.com/klamm/klamm/internal/metadata"
)

func expectError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s gives %v, want %v", what, got, want)
	}
}

func TestClusterTakes50000ACLs(t *testing.T) {
	t.Parallel()
	d := metadata.Empty().Edit()
	onTopic := func(n int) acl.ACL {
		return decodeACL(kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: fmt.Sprint(n), ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:bob", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		})
	}
	for n := range 50_000 {
		expectError(t, "one that fits", createACL(d, onTopic(n)), nil)
	}
	expectError(t, "one more", createACL(d, onTopic(-1)), kerr.PolicyViolation)
	expectError(t, "one that exists", createACL(d, onTopic(0)), nil)
	d.DeleteACL(onTopic(0))
	expectError(t, "one more after a deletion", createACL(d, onTopic(-1)), nil)
}

func TestClusterTakes50000SCRAMUsersWithShortNamesAndSalts(t *testing.T) {
	t.Parallel()
	d := metadata.Empty().Edit()
	upsert := func(user string, saltBytes int) error {
		return editCredential(d, credentialEdit{user: user, mechanism: 1, upsertion: &kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			Iterations: auth.MinIterations, Salt: make([]byte, saltBytes), SaltedPassword: make([]byte, 32),
		}})
	}
	longest := strings.Repeat("x", 1000)
	expectError(t, "too long a name", upsert(longest+"x", 16), kerr.UnacceptableCredential)
	expectError(t, "too long a salt", upsert("a", 1001), kerr.UnacceptableCredential)
	expectError(t, "the longest of both", upsert(longest, 1000), nil)
	credential := auth.NewCredential(scramMechanisms[0], []byte{1}, []byte{2}, auth.MinIterations)
	for n := range 50_000 - 2 {
		d.PutCredential(fmt.Sprint(n), scramMechanisms[0], credential)
	}
	expectError(t, "the last that fits", upsert("a", 16), nil)
	expectError(t, "one more", upsert("b", 16), kerr.PolicyViolation)
	expectError(t, "a new password", upsert("a", 16), nil)
}

func TestDenialsGet100LinesAMinuteAnd20ForAPrincipal(t *testing.T) {
	var log denialLog
	now := time.Now()
	lines := func(principal string) (lines int) {
		for n := range 60 {
			if _, ok := log.admit(denial{Client: acl.Client{Principal: principal}, name: fmt.Sprint(n / 2)}, now); ok {
				lines++
			}
		}
		return lines
	}
	for i, want := range []int{20, 20, 20, 20, 20, 0} {
		if got := lines(fmt.Sprint(i)); got != want {
			t.Errorf("principal %d got %d lines, want %d", i, got, want)
		}
	}
	if omitted, ok := log.admit(denial{}, now.Add(time.Minute)); !ok || omitted != 21+60 {
		t.Errorf("a minute later: logged %v, with %d omitted", ok, omitted)
	}
}
