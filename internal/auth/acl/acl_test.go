package acl

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

var alice = Client{"User:alice", netip.MustParseAddr("10.1.2.3")}

// parse reads "PERMISSION PRINCIPAL HOST OPERATION TYPE NAME", where a name that ends with "+" is a prefix.
func parse(text string) *ACL {
	words := strings.Split(text, " ")
	a := &ACL{Pattern{ResourceType(words[4]), Literal, words[5]}, words[1], words[2], Operation(words[3]), Permission(words[0])}
	if prefix, ok := strings.CutSuffix(a.Name, "+"); ok {
		a.PatternType, a.Name = Prefixed, prefix
	}
	return a
}

func authorizer(policy Policy, texts string) *Authorizer {
	var all []*ACL
	for text := range strings.FieldsFuncSeq(texts, func(c rune) bool { return c == ';' }) {
		all = append(all, parse(strings.TrimSpace(text)))
	}
	return New(policy, slices.Values(all))
}

func TestWhichACLsLetAliceReadOrders(t *testing.T) {
	for acls, want := range map[string]bool{
		"":                                       false,
		"Allow User:alice * Read Topic orders":   true,
		"Allow User:alice * Read Topic order":    false,
		"Allow User:alice * Read Topic Orders":   false,
		"Allow User:alice * Read Group orders":   false,
		"Allow User:alice * Write Topic orders":  false,
		"Allow User:alice * All Topic orders":    true,
		"Allow User:alice * Read Topic *":        true,
		"Allow User:alice * Read Topic ord*":     false,
		"Allow User:alice * Read Topic *+":       false,
		"Allow User:alice * Read Topic ord+":     true,
		"Allow User:alice * Read Topic orders+":  true,
		"Allow User:alice * Read Topic orders2+": false,

		"Allow User:* * Read Topic orders":               true,
		"Allow User:bob * Read Topic orders":             false,
		"Allow Group:alice * Read Topic orders":          false,
		"Allow User:alice 10.1.2.3 Read Topic orders":    true,
		"Allow User:alice 10.1.2.4 Read Topic orders":    false,
		"Allow User:alice 10.0.0.0/8 Read Topic orders":  true,
		"Allow User:alice 10.0.0.0/16 Read Topic orders": false,
		"Allow User:alice a.invalid Read Topic orders":   false,

		"Allow User:alice * Read Topic orders; Deny User:alice * Read Topic orders": false,
		"Allow User:alice * Read Topic orders; Deny User:* * All Topic *":           false,
		"Allow User:alice * Read Topic orde+; Deny User:alice * Read Topic o+":      false,
		"Allow User:alice * Read Topic o+; Deny User:alice * Read Topic orde+":      false,
		"Allow User:alice * Read Topic o+; Deny User:alice * Read Topic ot+":        true,
		"Allow User:* * Read Topic *; Deny User:bob * Read Topic *":                 true,
		"Allow User:* * Read Topic *; Deny User:* 10.9.9.9 Read Topic *":            true,
		"Allow User:* * Read Topic *; Deny User:* * Describe Topic *":               true,
	} {
		if got := authorizer(Policy{}, acls).Allows(alice, Read, Topic, "orders"); got != want {
			t.Errorf("%q gives %v", acls, got)
		}
	}
}

func TestOnlyAllowedOperationsImplyOthers(t *testing.T) {
	implied := map[Operation]Operation{Read: Describe, Write: Describe, Delete: Describe, Alter: Describe, AlterConfigs: DescribeConfigs}
	operations := Operations[Operations.Code(Read):]
	for _, named := range operations {
		allowing := authorizer(Policy{}, "Allow User:alice * "+string(named)+" Topic t")
		denying := authorizer(Policy{}, "Allow User:alice * All Topic t; Deny User:alice * "+string(named)+" Topic t")
		for _, op := range operations {
			if got := allowing.Allows(alice, op, Topic, "t"); got != (op == named || op == implied[named]) {
				t.Errorf("with %s allowed, %s gives %v", named, op, got)
			}
			if got := denying.Allows(alice, op, Topic, "t"); got != (op != named) {
				t.Errorf("with %s denied, %s gives %v", named, op, got)
			}
		}
	}
}

func TestNoDenialBindsASuperUser(t *testing.T) {
	z := authorizer(Policy{SuperUsers: []string{alice.Principal}}, "Deny User:* * All Topic *")
	if !z.Allows(alice, Read, Topic, "t") || !z.AllowsSome(alice, Write, Topic) || z.Allows(Client{Principal: "User:bob"}, Read, Group, "g") {
		t.Error("alice is refused, or bob is not")
	}
}

func TestAnybodysACLClosesAResourceThatWasOpen(t *testing.T) {
	for acls, want := range map[string]bool{
		"":                                    true,
		"Deny User:alice * All Topic other":   true,
		"Deny User:alice * All Group *":       true,
		"Allow User:bob * Write Topic orders": false,
		"Deny User:bob * Write Topic ord+":    false,
		"Allow User:bob 10.9.9.9 All Topic *": false,
	} {
		if got := authorizer(Policy{AllowIfNone: true}, acls).Allows(alice, Read, Topic, "orders"); got != want {
			t.Errorf("%q gives %v", acls, got)
		}
	}
}

func TestWhetherAliceMayWriteToSomeTopic(t *testing.T) {
	for acls, want := range map[string]bool{
		"":                                 false,
		"Allow User:alice * Write Topic t": true,
		"Allow User:alice * Read Topic t":  false,
		"Allow User:alice * Write Group t": false,
		"Allow User:alice * Write Topic t; Deny User:alice * Write Topic t":    false,
		"Allow User:alice * Write Topic t+; Deny User:alice * Write Topic t":   true,
		"Allow User:alice * Write Topic to+; Deny User:alice * Write Topic t+": false,
		"Allow User:alice * Write Topic *; Deny User:alice * Write Topic t+":   true,
		"Allow User:alice * Write Topic t+; Deny User:* * All Topic *":         false,
	} {
		if got := authorizer(Policy{}, acls).AllowsSome(alice, Write, Topic); got != want {
			t.Errorf("%q gives %v", acls, got)
		}
	}
}

func TestAnAnswerAllocatesNothing(t *testing.T) {
	z := authorizer(Policy{}, "Allow User:* 10.0.0.0/8 Read Topic o+; Deny User:alice * Write Topic orders")
	if n := testing.AllocsPerRun(10, func() { z.Allows(alice, Read, Topic, "orders") }); n != 0 {
		t.Errorf("it allocates %v times", n)
	}
}

func TestAMalformedACLIsToldWhy(t *testing.T) {
	for text, want := range map[string]string{
		"Allow User:a * Any Topic t":                             "one operation",
		"Allow User:a * Read Topic ":                             "cannot be empty",
		"Allow User:a * Read Cluster mine":                       "kafka-cluster",
		"Allow a * Read Topic t":                                 "User:NAME",
		"Allow User:a 10.0.0.0/33 Read Topic t":                  "no range",
		"Allow User:a * Read Topic \xff":                         "UTF-8",
		"Allow User:a * Read Topic " + strings.Repeat("x", 1001): "1000 bytes",
	} {
		if err := parse(text).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q gives %v", text, err)
		}
	}
}

func TestOnlyAMatchFilterLooksBeyondTheName(t *testing.T) {
	for patternType, want := range map[PatternType]string{Literal: "orders", Prefixed: "orders+", Any: "orders orders+", Match: "orders orders+ ord+ *"} {
		filter := Filter{Type: Any, PatternType: patternType, Name: new("orders"), Operation: Any, Permission: Any}
		found := slices.DeleteFunc(strings.Fields("orders orders+ ord ord+ * *+ other"), func(name string) bool {
			return !filter.Finds(parse("Allow User:a * Read Topic " + name))
		})
		if got := strings.Join(found, " "); got != want {
			t.Errorf("%s finds %s", patternType, got)
		}
	}
}
