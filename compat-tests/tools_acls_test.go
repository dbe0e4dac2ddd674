//go:build compat && slow

package compat

import (
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestToolAddsListsAndRemovesACLs(t *testing.T) {
	t.Parallel()
	acls := tool{t, harness.Serve(t, settings{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found": "true",
	}), "AclCommand"}
	acls.fill("orders", 1)
	acls.fill("public", 1)
	acls.run("--add --allow-principal User:alice --consumer --topic orders --group billing").has("Adding ACLs for resource …name=orders…")
	acls.run("--add --deny-principal User:bob --deny-host 10.0.0.1 --operation Write --topic ord --resource-pattern-type prefixed")
	acls.run("--list --topic orders --resource-pattern-type match").is(
		"Current ACLs for resource `ResourcePattern(resourceType=TOPIC, name=orders, patternType=LITERAL)`:",
		"(principal=User:alice, host=*, operation=READ, permissionType=ALLOW)",
		"(principal=User:alice, host=*, operation=DESCRIBE, permissionType=ALLOW)",
		"Current ACLs for resource `ResourcePattern(resourceType=TOPIC, name=ord, patternType=PREFIXED)`:",
		"(principal=User:bob, host=10.0.0.1, operation=WRITE, permissionType=DENY)")
	acls.other("TopicCommand").run("--list").is("public")
	acls.run("--remove --force --topic orders --resource-pattern-type match")
	acls.run("--list").is(
		"Current ACLs for resource `ResourcePattern(resourceType=GROUP, name=billing, patternType=LITERAL)`:",
		"(principal=User:alice, host=*, operation=READ, permissionType=ALLOW)")
	acls.other("TopicCommand").run("--list").is("orders", "public")
}
