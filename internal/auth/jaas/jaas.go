// Package jaas reads Java's login configuration, in which Kafka's users keep names and passwords:
//
//	KafkaServer {
//	    org.apache.kafka.common.security.plain.PlainLoginModule required username="admin" user_alice="secret";
//	};
//
// Its errors say where the text is wrong, and never quote it.
package jaas

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kafka's login modules.
const (
	Plain       = "org.apache.kafka.common.security.plain.PlainLoginModule"
	Scram       = "org.apache.kafka.common.security.scram.ScramLoginModule"
	OAuthBearer = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
)

// Format writes an entry, given each option's name and then its value.
func Format(module string, options ...string) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace
	text := module + " required"
	for pair := range slices.Chunk(options, 2) {
		name := pair[0]
		if !bareName.MatchString(name) {
			name = `"` + quote(name) + `"`
		}
		text += fmt.Sprintf(` %s="%s"`, name, quote(pair[1]))
	}
	return text + ";"
}

// Entry is one login module.
type Entry struct {
	Module  string // without its package
	Options map[string]string
}

// Users returns the passwords of the options named user_NAME.
func (e Entry) Users() map[string]string {
	users := map[string]string{}
	for option, password := range e.Options {
		if name, ok := strings.CutPrefix(option, "user_"); ok {
			users[name] = password
		}
	}
	return users
}

// ParseEntries reads the value of sasl.jaas.config.
func ParseEntries(text string) ([]Entry, error) {
	p := newParser(text)
	var entries []Entry
	for p.token != "" {
		entries = append(entries, p.entry())
	}
	return entries, p.err
}

// ParseFile reads a file's sections, by their names.
func ParseFile(text string) (map[string][]Entry, error) {
	p, sections := newParser(text), map[string][]Entry{}
	for p.token != "" {
		name := p.word("a section's name")
		for p.expect("{"); p.token != "}" && p.err == nil; {
			sections[name] = append(sections[name], p.entry())
		}
		p.expect("}")
		p.expect(";")
	}
	return sections, p.err
}

var (
	blank    = regexp.MustCompile(`^(?:[\s\x{feff}]+|//.*|/\*(?s:.*?)\*/)*`)
	token    = regexp.MustCompile(`^(?:[{};=]|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[^\s{};="']+)`)
	bareName = regexp.MustCompile(`^[\w-]+$`)
	escaped  = regexp.MustCompile(`\\.`)
)

// parser has no token at the end of the text, and after an error.
type parser struct {
	text, token string
	at          int // where the token starts
	err         error
}

func newParser(text string) *parser {
	p := &parser{text: text}
	p.advance()
	return p
}

func (p *parser) advance() {
	p.at += len(p.token)
	p.at += len(blank.FindString(p.text[p.at:]))
	if p.token = token.FindString(p.text[p.at:]); p.token == "" && p.at < len(p.text) {
		p.fail("a closing quote")
	}
}

func (p *parser) fail(wanted string) {
	if p.err == nil {
		before := p.text[:p.at]
		p.err = fmt.Errorf("line %d, column %d: expected %s", 1+strings.Count(before, "\n"), p.at-strings.LastIndexByte(before, '\n'), wanted)
	}
	p.token, p.at = "", len(p.text)
}

func (p *parser) expect(sign string) {
	if p.token != sign {
		p.fail(strconv.Quote(sign))
	}
	p.advance()
}

func (p *parser) word(what string) string {
	word := p.token
	if word == "" || strings.ContainsAny(word[:1], "{};=") {
		p.fail(what)
		return ""
	}
	if p.advance(); word[0] != '"' && word[0] != '\'' {
		return word
	}
	return escaped.ReplaceAllStringFunc(word[1:len(word)-1], func(escape string) string {
		if control, err := strconv.Unquote(`"` + escape + `"`); err == nil {
			return control
		}
		return escape[1:]
	})
}

func (p *parser) entry() Entry {
	class := p.word("a login module")
	if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(p.token)) {
		p.fail(`"required" after the login module`)
	}
	p.advance()
	e := Entry{Module: class[strings.LastIndexByte(class, '.')+1:], Options: map[string]string{}}
	for p.token != ";" && p.err == nil {
		name := p.word(`an option or ";"`)
		p.expect("=")
		e.Options[name] = p.word("a value")
	}
	p.advance()
	return e
}
