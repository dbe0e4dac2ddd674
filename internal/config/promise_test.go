package config

import (
	"testing"

	"github.com/klamm/klamm/internal/promise"
)

func TestPromisedSettings(t *testing.T) {
	var lines []string
	for scope, label := range map[Scope]string{Broker: "broker ", Topic: "topic ", Group: "group "} {
		for _, d := range Definitions(scope) {
			note := func(fact string) { lines = append(lines, label+d.Name+" "+fact) }
			note("has type " + d.Type.String())
			if !d.Ignored {
				note("has an effect")
			}
			if d.Dynamic {
				note("is dynamic")
			}
			for _, synonym := range d.Synonyms {
				note("falls back on " + synonym.Name)
			}
			for _, choice := range d.choices {
				if d.Type != Boolean {
					note("takes \"" + choice + "\"")
				}
			}
		}
	}
	promise.Keep(t, "../promise/settings.txt", lines)
}
