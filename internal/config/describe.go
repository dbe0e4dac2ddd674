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
	Definition *Definition
	Value      *string
	Source     Source
}

// Describe returns the value in force for every setting of a scope, sorted by name.
func (v Values) Describe(scope Scope) []Described {
	var all []Described
	for _, d := range Definitions(scope) {
		described := Described{Definition: d, Source: FromDefault}
		for origin := range v.Origins(d) {
			described.Value, described.Source = new(origin.textFor(d)), origin.Source
			break
		}
		all = append(all, described)
	}
	return all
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

// ValidateTopic checks a topic's own settings.
func ValidateTopic(settings map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		d := Lookup(Topic, name)
		if d == nil {
			return fmt.Errorf("unknown topic setting %q", name)
		}
		if len(settings[name]) > maxValueBytes {
			return fmt.Errorf("the value for %s is longer than %d bytes", name, maxValueBytes)
		}
		if err := d.Validate(settings[name]); err != nil {
			return err
		}
	}
	values := Values{Topic: settings}
	if MinCompactionLag.Of(values) > MaxCompactionLag.Of(values) {
		return fmt.Errorf("%s is above %s", MinCompactionLag.Name, MaxCompactionLag.Name)
	}
	if remoteStorage.Of(values) {
		return fmt.Errorf("%s must be false: there is no tiered storage", remoteStorage.Name)
	}
	return nil
}

// maxValueBytes is the longest string that every protocol version can carry.
const maxValueBytes = 1<<15 - 1

// IgnoredAmong returns the names that have no effect, sorted.
func IgnoredAmong(scope Scope, settings map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(settings)), func(name string) bool {
		d := Lookup(scope, name)
		return d != nil && !d.Ignored
	})
}
