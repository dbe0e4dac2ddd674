package config

import (
	"errors"
	"strings"
)

// Authorization. All three of Kafka's classes mean the same here.
var (
	Authorizer = broker("authorizer.class.name",
		oneOf("org.apache.kafka.metadata.authorizer.StandardAuthorizer", "kafka.security.authorizer.AclAuthorizer", "kafka.security.auth.SimpleAclAuthorizer", ""),
		"", "Switches [ACLs](acls.md) on. Empty, it lets every client do everything.")
	SuperUsers   = broker("super.users", principals, unset, "The principals that no ACL binds, as in `User:admin;User:broker`.")
	AllowIfNoACL = broker("allow.everyone.if.no.acl.found", boolean, "false", "Whether a resource that has no ACL is open to everyone.")
)

// principals are parted by semicolons, since a certificate's subject has commas.
var principals = kind[[]string]{typ: String, parse: func(text string) (all []string, _ error) {
	for principal := range strings.SplitSeq(text, ";") {
		if principal = strings.TrimSpace(principal); strings.Contains(principal, ":") {
			all = append(all, principal)
		} else if principal != "" {
			return nil, errors.New("it must look like User:NAME;User:NAME")
		}
	}
	return all, nil
}}
