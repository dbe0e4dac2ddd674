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
			described.Value, described.Source = new(origin.textFor(d)), origin.Source
			break
		}
		byName[name] = described
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Described) int { return strings.Compare(a.Name, b.Name) })
}

// Synonyms lists the origins of a setting as Kafka does: by source, from the first that has the broker's main name.
func (v Values) Synonyms(d *Definition) []Origin {
	origins := slices.SortedStableFunc(v.Origins(d), func(a, b Origin) int { return int(a.Source - b.Source) })
	main := d
	if d.Scope == Topic && len(d.Synonyms) > 0 {
		main = d.Synonyms[0]
	}
	reached := false
	return slices.DeleteFunc(origins, func(o Origin) bool {
		if o.Definition.Scope == Topic {
			return o.Source != FromTopic
		}
		reached = reached || o.Definition == main
		return !reached
	})
}

// textFor spells a value the way Kafka reports it for d, whose unit may differ from the synonym's that was set.
func (o Origin) textFor(d *Definition) string {
	text := strings.TrimSpace(o.Text)
	parsed, _ := o.Definition.parse(text)
	switch value := parsed.(type) {
	case time.Duration:
		if o.Definition.Type != d.Type && value < 0 {
			return "-1"
		} else if o.Definition.Type != d.Type {
			return strconv.FormatInt(value.Milliseconds(), 10)
		}
	case bool, int, int16, int32, int64:
		return fmt.Sprint(value)
	case []string:
		return strings.Join(value, ",")
	}
	return text
}
