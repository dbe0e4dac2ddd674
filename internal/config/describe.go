package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Described is a setting as clients are told of it.
type Described struct {
	Name string
	// Definition is nil for a setting that Klamm does not know. Its Value is nil too, since it may be a password.
	Definition *Definition
	Value      *string
	Source     Source
}

// Describe returns the value in force for every setting of a scope, sorted by name.
func (v Values) Describe(scope Scope) []Described {
	byName := map[string]Described{}
	for _, source := range slices.Backward(sources[scope]) {
		for name := range v.from(source) {
			byName[name] = Described{Name: name, Source: source}
		}
	}
	for name, d := range definitions[scope] {
		described := Described{Name: name, Definition: d, Source: FromDefault}
		for origin := range v.Origins(d) {
			if described.Source = origin.Source; d.Type != Password {
				described.Value = new(origin.textFor(d))
			}
			break
		}
		byName[name] = described
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Described) int { return strings.Compare(a.Name, b.Name) })
}

// BrokerSources lists where a broker setting has been given by this name, strongest first. It need not be known.
func (v Values) BrokerSources(name string) []Source {
	return slices.DeleteFunc(slices.Clone(sources[Broker]), func(source Source) bool {
		_, given := v.from(source)[name]
		return !given
	})
}

// Synonyms lists the origins of a setting as Kafka does: by source, from the first that has the broker's main name.
// A topic's own value is in its plain spelling, and a broker's as it was given.
func (v Values) Synonyms(d *Definition) []Origin {
	if d.Scope == Group {
		return v.groupSynonyms(d)
	}
	main, family := d, d.family()
	if d.Scope == Topic && len(d.Synonyms) > 0 {
		main = d.Synonyms[0]
	}
	var origins []Origin
	reached := false
	for _, o := range slices.SortedStableFunc(v.Origins(family), func(a, b Origin) int { return int(a.Source - b.Source) }) {
		switch reached = reached || o.Definition == main && main.Scope == Broker; {
		case o.Source == FromTopic:
			origins = append(origins, Origin{d, FromTopic, o.textFor(d)})
		case reached && o.Definition.Scope == Broker && (family.Scope == Topic || o.Definition == d):
			origins = append(origins, o)
		}
	}
	return origins
}

// family returns the definition whose origins Kafka lists for d: the topic setting that d is or gives a default to,
// or else d.
func (d *Definition) family() *Definition {
	for _, t := range definitions[Topic] {
		if t == d || slices.Contains(t.Synonyms, d) {
			return t
		}
	}
	return d
}

// textFor spells a value the way Kafka reports it for d, whose unit may differ from the synonym's that was set.
func (o Origin) textFor(d *Definition) string {
	text := strings.TrimSpace(o.Text)
	parsed, _ := o.Definition.parse(text)
	switch value := parsed.(type) {
	case time.Duration:
		count, _ := strconv.ParseInt(text, 10, 64)
		if o.Definition.Type != d.Type && value < 0 {
			count = -1
		} else if o.Definition.Type != d.Type {
			count = value.Milliseconds()
		}
		return strconv.FormatInt(count, 10)
	case float64:
		return javaRatio(value)
	case bool, int, int16, int32, int64:
		return fmt.Sprint(value)
	case []string:
		return strings.Join(value, ",")
	}
	return text
}

// javaRatio spells a number from 0 to 1 as Java does: "1.0", "0.25", "1.0E-4".
func javaRatio(n float64) string {
	digits, exponent := strconv.FormatFloat(n, 'f', -1, 64), ""
	if n > 0 && n < 1e-3 {
		digits, exponent, _ = strings.Cut(strconv.FormatFloat(n, 'e', -1, 64), "e-")
		exponent = "E-" + strings.TrimLeft(exponent, "0")
	}
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return digits + exponent
}
