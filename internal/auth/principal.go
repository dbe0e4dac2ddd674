package auth

import (
	"cmp"
	"crypto/x509"
	"encoding/asn1"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// keywords are the attributes that Java writes by name.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeSET is named as encoding/asn1 demands of a set.
type attributeSET []attribute

// subjectOf spells a subject as Java does (RFC 2253), since that is how ACLs name it.
func subjectOf(cert *x509.Certificate) string {
	var sets []attributeSET
	_, _ = asn1.Unmarshal(cert.RawSubject, &sets) // it has been parsed before
	var parts []string
	for _, set := range slices.Backward(sets) {
		var pairs []string
		for _, a := range set {
			pairs = append(pairs, a.String())
		}
		parts = append(parts, strings.Join(pairs, "+"))
	}
	return strings.Join(parts, ",")
}

func (a attribute) String() string {
	var text string
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil || keywords[a.Type.String()] == "" {
		return fmt.Sprintf("%s=#%x", cmp.Or(keywords[a.Type.String()], a.Type.String()), a.Value.FullBytes)
	}
	return keywords[a.Type.String()] + "=" + special.ReplaceAllStringFunc(text, func(signs string) string {
		return strings.ReplaceAll(`\`+strings.Join(strings.Split(signs, ""), `\`), "\x00", "00")
	})
}

// special is what Java escapes, which is more than the RFC asks for.
var special = regexp.MustCompile(`[,=+<>#;"\\\x00]|^[ \r]+|[ \r]+$`)

// principalRules is ssl.principal.mapping.rules. The first rule that matches a whole subject gives the name.
type principalRules []principalRule

type principalRule struct {
	pattern     *regexp.Regexp
	replacement string
	letterCase  string // L, U or empty
}

var (
	ruleSyntax     = regexp.MustCompile(`^\s*(?:DEFAULT|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?)/?)\s*(?:,|$)`)
	javaReferences = regexp.MustCompile(`\\.|\$\d`)
)

func parsePrincipalRules(text string) (rules principalRules, _ error) {
	for strings.TrimSpace(text) != "" {
		match := ruleSyntax.FindStringSubmatch(text)
		if match == nil {
			return nil, fmt.Errorf("%q is neither DEFAULT nor RULE:PATTERN/REPLACEMENT/[L|U]", text)
		}
		if text = text[len(match[0]):]; !strings.Contains(match[0], "RULE:") {
			match[1], match[2] = "(?s:.*)", "$0"
		}
		pattern, err := regexp.Compile("^(?:" + match[1] + ")$")
		if err != nil {
			return nil, err
		}
		rules = append(rules, principalRule{pattern, javaReferences.ReplaceAllStringFunc(match[2], goReference), match[3]})
	}
	return rules, nil
}

func goReference(java string) string {
	if java[0] == '$' {
		return "${" + java[1:] + "}"
	}
	return strings.ReplaceAll(java[1:], "$", "$$")
}

func (rules principalRules) apply(subject string) (string, error) {
	for _, rule := range rules {
		if !rule.pattern.MatchString(subject) {
			continue
		}
		name := rule.pattern.ReplaceAllString(subject, rule.replacement)
		switch rule.letterCase {
		case "L":
			return strings.ToLower(name), nil
		case "U":
			return strings.ToUpper(name), nil
		}
		return name, nil
	}
	return "", fmt.Errorf("no rule of ssl.principal.mapping.rules matches %.300q", subject)
}
