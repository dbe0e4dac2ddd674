package config

import (
	"iter"
	"strings"
)

// Source is where a value was set, numbered as in DescribeConfigs.
type Source int8

// The sources of a value, strongest first.
const (
	FromTopic   Source = 1
	FromGroup   Source = 8
	FromBroker  Source = 2 // set at run time, for one broker
	FromCluster Source = 3 // set at run time, for every broker
	FromStartup Source = 4
	FromDefault Source = 5
)

// Values holds validated settings from each source. The zero value gives the defaults.
type Values struct {
	Topic   map[string]string
	Group   map[string]string
	Broker  map[string]string
	Cluster map[string]string
	Startup map[string]string
}

// WithDynamic returns v with the broker settings that were made at run time on top.
func (v Values) WithDynamic(broker, cluster map[string]string) Values {
	v.Broker, v.Cluster = broker, cluster
	return v
}

func (v Values) from(source Source) map[string]string {
	return [...]map[string]string{FromTopic: v.Topic, FromGroup: v.Group, FromBroker: v.Broker, FromCluster: v.Cluster, FromStartup: v.Startup}[source]
}

var sources = [...][]Source{Topic: {FromTopic}, Group: {FromGroup}, Broker: {FromBroker, FromCluster, FromStartup}}

// ForTopic returns v with a topic's own settings on top.
func (v Values) ForTopic(overrides map[string]string) Values {
	v.Topic = overrides
	return v
}

// ForGroup returns v with a group's own settings on top.
func (v Values) ForGroup(overrides map[string]string) Values {
	v.Group = overrides
	return v
}

// Origin is one place that gives a setting a value.
type Origin struct {
	Definition *Definition
	Source     Source
	Text       string
}

// Origins yields every place that gives d a value. The first one is in force.
func (v Values) Origins(d *Definition) iter.Seq[Origin] {
	return func(yield func(Origin) bool) {
		names := append([]*Definition{d}, d.Synonyms...)
		for _, name := range names {
			for _, source := range sources[name.Scope] {
				if text, ok := v.from(source)[name.Name]; ok && !yield(Origin{name, source, text}) {
					return
				}
			}
		}
		for _, name := range names {
			if name.Default != nil && !yield(Origin{name, FromDefault, *name.Default}) {
				return
			}
		}
	}
}

// Of returns the value in force, or the zero value if the setting has none.
func (s Setting[T]) Of(v Values) (value T) {
	for origin := range v.Origins(s.Definition) {
		if parsed, err := origin.Definition.parse(strings.TrimSpace(origin.Text)); err == nil {
			return parsed.(T)
		}
	}
	return value
}
