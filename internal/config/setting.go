// Package config defines every setting once and resolves its value.
//
// A setting is a package variable, typed by its value: NumPartitions.Of(values). Validation, the answers to
// clients and the reference page all come from those definitions. Values travel as text, the way Kafka keeps them,
// and are validated where they enter; resolving one parses it, so hot paths keep the result.
package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Type is the type of a setting, numbered as in DescribeConfigs.
type Type int8

// The types of settings.
const (
	Boolean Type = 1
	String  Type = 2
	Int     Type = 3
	Short   Type = 4
	Long    Type = 5
	Double  Type = 6
	List    Type = 7
	// Password is a string that clients are never told.
	Password Type = 9
)

func (t Type) String() string {
	return [...]string{Boolean: "boolean", String: "string", Int: "int", Short: "short", Long: "long", Double: "double", List: "list", Password: "password"}[t]
}

// Scope says what a setting applies to.
type Scope int8

// The scopes of settings. A name may exist in several.
const (
	Broker Scope = iota
	Topic
	Group
)

// Definition describes one setting.
type Definition struct {
	Name    string
	Scope   Scope
	Type    Type
	Default *string
	Help    string
	// Ignored marks a setting that is accepted and validated, but has no effect.
	Ignored bool
	// Dynamic marks a broker setting that can be changed while the broker runs. Every topic and group setting can.
	Dynamic bool
	// Synonyms are the broker settings that supply the value when this one is not set, strongest first.
	Synonyms []*Definition

	choices []string
	parse   func(string) (any, error)
}

// Setting is a definition whose value has type T.
type Setting[T any] struct{ *Definition }

var definitions = [...]map[string]*Definition{Broker: {}, Topic: {}, Group: {}}

// Lookup returns the definition with that name, or nil.
func Lookup(scope Scope, name string) *Definition { return definitions[scope][name] }

// Definitions returns a scope's settings, sorted by name.
func Definitions(scope Scope) []*Definition {
	all := make([]*Definition, 0, len(definitions[scope]))
	for _, d := range definitions[scope] {
		all = append(all, d)
	}
	slices.SortFunc(all, func(a, b *Definition) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// Validate says why text is no value for the setting.
func (d *Definition) Validate(text string) error {
	if _, err := d.parse(strings.TrimSpace(text)); err != nil {
		return fmt.Errorf("invalid value %q for %s: %w", text, d.Name, err)
	}
	return nil
}

// kind is a type together with the values that it allows.
type kind[T any] struct {
	typ     Type
	choices []string
	parse   func(string) (T, error)
}

// unset stands in the table for a setting that has no default.
const unset = "\x00"

func define[T any](scope Scope, name string, k kind[T], byDefault, help string) Setting[T] {
	d := &Definition{
		Name: name, Scope: scope, Type: k.typ, Help: help, choices: k.choices,
		parse: func(text string) (any, error) { return k.parse(text) },
	}
	if byDefault != unset {
		d.Default = &byDefault
	}
	definitions[scope][name] = d
	return Setting[T]{d}
}

// or adds settings to fall back on.
func (s Setting[T]) or(synonyms ...Setting[T]) Setting[T] {
	for _, synonym := range synonyms {
		s.Synonyms = append(s.Synonyms, synonym.Definition)
	}
	return s
}

// withBrokerDefault defines the broker setting that gives this topic setting to every topic.
func (s Setting[T]) withBrokerDefault(name string) Setting[T] {
	twin := *s.Definition
	twin.Name, twin.Scope, twin.Help = name, Broker, "The default for "+s.Name+"."
	definitions[Broker][name] = &twin
	return s.or(Setting[T]{&twin}.dynamic())
}

func (s Setting[T]) dynamic() Setting[T] {
	s.Dynamic = true
	return s
}

func (s Setting[T]) ignored() Setting[T] {
	s.Ignored = true
	for _, synonym := range s.Synonyms {
		synonym.Ignored = true
	}
	return s
}

func whole[T int16 | int32 | int64 | int](typ Type, least, most T) kind[T] {
	return kind[T]{typ: typ, parse: func(text string) (T, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		switch {
		case err != nil:
			return 0, errors.New("it must be a whole number")
		case n < int64(least):
			return 0, fmt.Errorf("it must be at least %d", least)
		case n > int64(most):
			return 0, fmt.Errorf("it must be at most %d", most)
		}
		return T(n), nil
	}}
}

func intFrom(least int) kind[int]       { return whole(Int, least, math.MaxInt32) }
func int32From(least int32) kind[int32] { return whole(Int, least, math.MaxInt32) }
func shortFrom(least int16) kind[int16] { return whole(Short, least, math.MaxInt16) }
func longFrom(least int64) kind[int64]  { return whole(Long, least, math.MaxInt64) }

// Forever is what a duration too long for time.Duration becomes.
const Forever = time.Duration(math.MaxInt64)

// duration is a count of units. Any negative count comes out as a negative duration.
func duration(typ Type, unit time.Duration, least int64) kind[time.Duration] {
	count := longFrom(least)
	if typ == Int {
		count = whole(Int, max(least, math.MinInt32), math.MaxInt32)
	}
	return kind[time.Duration]{typ: typ, parse: func(text string) (time.Duration, error) {
		n, err := count.parse(text)
		if n > int64(Forever/unit) {
			return Forever, err
		}
		return time.Duration(max(n, -1)) * unit, err
	}}
}

func millis(least int64) kind[time.Duration]    { return duration(Long, time.Millisecond, least) }
func intMillis(least int64) kind[time.Duration] { return duration(Int, time.Millisecond, least) }

var (
	text = kind[string]{typ: String, parse: func(text string) (string, error) { return text, nil }}

	boolean = kind[bool]{typ: Boolean, choices: []string{"true", "false"}, parse: func(text string) (bool, error) {
		if !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
			return false, errors.New("it must be true or false")
		}
		return strings.EqualFold(text, "true"), nil
	}}

	ratio = kind[float64]{typ: Double, parse: func(text string) (float64, error) {
		if n, err := strconv.ParseFloat(text, 64); err == nil && n >= 0 && n <= 1 {
			return n, nil
		}
		return 0, errors.New("it must be a number from 0 to 1")
	}}
)

func oneOf(choices ...string) kind[string] {
	return kind[string]{typ: String, choices: choices, parse: func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("it must be one of %s", strings.Join(choices, ", "))
		}
		return text, nil
	}}
}

func listOf[T any](item kind[T]) kind[[]T] {
	return kind[[]T]{typ: List, choices: item.choices, parse: func(text string) ([]T, error) {
		var items []T
		for _, part := range splitList(text) {
			value, err := item.parse(part)
			if err != nil {
				return nil, err
			}
			items = append(items, value)
		}
		return items, nil
	}}
}

func splitList(text string) []string {
	if text == "" {
		return nil
	}
	parts := strings.Split(text, ",")
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
	}
	return parts
}
