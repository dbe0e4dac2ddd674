package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	// maxTextBytes is the longest string that every protocol version can carry.
	maxTextBytes = 1<<15 - 1
	// maxDynamicSettings bounds the settings made for a broker at run time, which may have any name.
	maxDynamicSettings = 500
)

// Operation is a way to edit a setting, numbered as in IncrementalAlterConfigs.
type Operation int8

// The operations. The last two are for lists.
const (
	Set Operation = iota
	Delete
	Append
	Subtract
)

// Edit is one change to one setting.
type Edit struct {
	Operation Operation
	Name      string
	Value     string
}

// Edited returns a copy of settings with the edits made. A list that is not set starts from its default.
func Edited(scope Scope, settings map[string]string, edits []Edit) (map[string]string, error) {
	next := map[string]string{}
	maps.Copy(next, settings)
	for _, edit := range edits {
		switch d := Lookup(scope, edit.Name); {
		case edit.Operation == Set:
			next[edit.Name] = edit.Value
		case edit.Operation == Delete:
			delete(next, edit.Name)
		case d == nil || d.Type != List:
			return nil, fmt.Errorf("%q is not a list, so nothing can be appended to it or subtracted from it", edit.Name)
		default:
			current, ok := next[edit.Name]
			if !ok && d.Default != nil {
				current = *d.Default
			}
			next[edit.Name] = editedList(current, edit)
		}
	}
	return next, nil
}

func editedList(current string, edit Edit) string {
	items := splitList(strings.TrimSpace(current))
	for item := range strings.SplitSeq(edit.Value, ",") {
		if item = strings.TrimSpace(item); edit.Operation == Subtract {
			items = slices.DeleteFunc(items, func(other string) bool { return other == item })
		} else if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return strings.Join(items, ",")
}

// ValidateTopic checks a topic's own settings.
func ValidateTopic(settings map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if Lookup(Topic, name) == nil {
			return fmt.Errorf("unknown topic setting %q", name)
		}
		if err := validate(Topic, name, settings[name]); err != nil {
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

// ValidateDynamic checks broker settings that are made at run time. As in Kafka, an unknown name is let through.
func ValidateDynamic(settings map[string]string) error {
	if len(settings) > maxDynamicSettings {
		return fmt.Errorf("a broker has at most %d dynamic settings", maxDynamicSettings)
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if d := lookUpPrefixed(name); d != nil && !d.Dynamic || aboutSecurity(name) {
			return fmt.Errorf("%s cannot be changed while the broker runs", name)
		}
		if err := validate(Broker, name, settings[name]); err != nil {
			return err
		}
	}
	return nil
}

func validate(scope Scope, name, text string) error {
	if max(len(name), len(text)) > maxTextBytes {
		return fmt.Errorf("the name or the value of %.100q is longer than %d bytes", name, maxTextBytes)
	}
	if d := Lookup(scope, name); d != nil {
		return d.Validate(text)
	}
	return nil
}

// IgnoredAmong returns the names that have no effect, sorted.
func IgnoredAmong(scope Scope, settings map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(settings)), func(name string) bool {
		d := Lookup(scope, name)
		if scope == Broker {
			d = lookUpPrefixed(name)
		}
		return d != nil && !d.Ignored
	})
}
