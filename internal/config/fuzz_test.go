package config

import (
	"slices"
	"strings"
	"testing"
)

// FuzzSettings holds that a value which a start accepts can be resolved, and is accepted again as it was kept.
func FuzzSettings(f *testing.F) {
	all := Definitions(Broker)
	for i, d := range all {
		if d.Default != nil {
			f.Add(uint16(i), *d.Default)
		}
	}
	f.Fuzz(func(t *testing.T, number uint16, text string) {
		d := all[int(number)%len(all)]
		values, err := Startup(map[string]string{d.Name: text})
		if err != nil {
			return
		}
		kept := values.Startup[d.Name]
		if _, err := d.parse(kept); err != nil {
			t.Fatalf("%s=%q is kept as %q: %v", d.Name, text, kept, err)
		}
		if again, err := Startup(values.Startup); err != nil || again.Startup[d.Name] != kept {
			t.Errorf("%s=%q is kept as %q, and then as %q, %v", d.Name, text, kept, again.Startup[d.Name], err)
		}
	})
}

// FuzzListeners holds that listeners which are accepted have distinct names, and mean the same when spelled out.
func FuzzListeners(f *testing.F) {
	f.Add("PLAINTEXT://:9092", "", "PLAINTEXT:PLAINTEXT")
	f.Add("in://[::]:0, out://0.0.0.0:9093", "OUT://example.test:443", "in:plaintext, out : sasl_ssl")
	parse := func(bound, advertised, protocols string) ([]Listener, error) {
		values, err := Startup(map[string]string{listeners.Name: bound, advertisedListeners.Name: advertised, protocolMap.Name: protocols})
		if err != nil {
			return nil, err
		}
		return Listeners(values)
	}
	spell := func(all []Listener) [3]string {
		var bound, advertised, protocols []string
		for _, l := range all {
			bound, protocols = append(bound, l.Name+"://"+l.String()), append(protocols, l.Name+":"+l.Protocol)
			if l.Advertised != nil {
				advertised = append(advertised, l.Name+"://"+l.Advertised.String())
			}
		}
		return [3]string{strings.Join(bound, ","), strings.Join(advertised, ","), strings.Join(protocols, ",")}
	}
	f.Fuzz(func(t *testing.T, bound, advertised, protocols string) {
		all, err := parse(bound, advertised, protocols)
		if err != nil {
			return
		}
		for i, l := range all {
			if slices.ContainsFunc(all[:i], func(other Listener) bool { return other.Name == l.Name }) || !slices.Contains(protocol.choices, l.Protocol) {
				t.Errorf("accepted %+v", all)
			}
		}
		full := spell(all)
		if again, err := parse(full[0], full[1], full[2]); err != nil || spell(again) != full {
			t.Errorf("%q became %q, %v", full, spell(again), err)
		}
	})
}
