// Package dialect imitates how the container images of Kafka are set up: those of Apache, Confluent, Bitnami and
// wurstmeister. It turns their variables and files into plain settings, so that the broker knows nothing of them.
//
// The folder image holds their scripts, and package tools their commands.
package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/klamm/klamm/internal/config"
)

// Status is what becomes of a setting.
type Status string

// A refused setting stops the start.
const (
	Applied Status = "applied"
	Ignored Status = "ignored"
	Refused Status = "refused"
)

// Setting is a setting or a variable, and where it came from.
type Setting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	From   string `json:"from"`
	Status Status `json:"status"`
	Note   string `json:"note,omitempty"`
}

func (s Setting) isFlag() bool { return strings.HasPrefix(s.From, "--") }

// Sources are where settings come from, the weakest first.
type Sources struct {
	File    string
	Environ []string
	Flags   []Setting
}

// Setup is all that the sources say.
type Setup struct {
	Topics []Topic
	Image  Image

	variables map[string]string  // not yet understood
	settings  map[string]Setting // for the broker
	settled   []Setting          // not for the broker
	bitnami   bool
}

// Read fails only if a settings file cannot be read. Err tells of settings that are refused.
func Read(sources Sources) (*Setup, error) {
	s := &Setup{Image: ImageOf(sources.Environ), variables: variablesOf(sources.Environ), settings: map[string]Setting{}}
	s.bitnami = s.speaksBitnami()
	if file := cmp.Or(sources.File, s.Image.find(mountedSettings...)); file != "" {
		read, err := config.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for name, value := range read {
			s.set(name, value, file)
		}
	}
	bitnami := s.takeBitnami()
	s.takeFormat()
	s.takeJVMOptions()
	s.takeSecrets()
	s.takeTopics()
	s.takeSettings()
	for _, flag := range sources.Flags {
		s.set(flag.Name, flag.Value, flag.From)
	}

	s.fitID()
	s.fitListeners()
	s.fitKRaft()
	s.fitBitnami(bitnami)
	s.fitDataFolder()
	for name, setting := range s.settings {
		s.settings[name] = judge(setting)
	}
	return s, nil
}

func judge(s Setting) Setting {
	applied, err := config.Check(s.Name, s.Value)
	switch s.Status = Applied; {
	case err != nil:
		s.Status, s.Note = Refused, err.Error()
	case !applied:
		s.Status, s.Note = Ignored, "it has no effect in Klamm"
	}
	return s
}

// Settings returns what to start the broker with.
func (s *Setup) Settings() map[string]string {
	settings := map[string]string{}
	for name, setting := range s.settings {
		settings[name] = setting.Value
	}
	return settings
}

// Report lists everything that was given, by name. It leaves out each value that is a secret or may be one.
func (s *Setup) Report() []Setting {
	all := slices.Concat(slices.Collect(maps.Values(s.settings)), s.settled)
	for i, setting := range all {
		if !config.Showable(setting.Name) && !slices.Contains(plainNames, setting.Name) {
			all[i].Value = "(hidden)"
		}
	}
	slices.SortFunc(all, func(a, b Setting) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.From, b.From)) })
	return all
}

// plainNames are those that only this package knows, and that hold no secret.
var plainNames = []string{processRoles, quorumVoters, quorumServers, controllerListeners, createTopics}

// Err gives the reason for the first setting that is refused.
func (s *Setup) Err() error {
	for _, setting := range s.Report() {
		if setting.Status == Refused && setting.isFlag() {
			return errors.New(setting.Note)
		} else if setting.Status == Refused {
			return fmt.Errorf("%s: %s", setting.From, setting.Note)
		}
	}
	return nil
}

// Ignored names what never reaches the broker, which itself names the settings that it ignores.
func (s *Setup) Ignored() (names []string) {
	for _, setting := range s.settled {
		if setting.Status == Ignored {
			names = append(names, setting.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *Setup) set(name, value, from string) {
	s.settings[name] = Setting{Name: name, Value: strings.TrimSpace(value), From: from}
}

// fallBack sets what nobody has set.
func (s *Setup) fallBack(name, value, from string) {
	if !s.has(name) {
		s.set(name, value, from)
	}
}

func (s *Setup) has(name string) bool {
	_, set := s.settings[name]
	return set
}

func (s *Setup) value(name string) string { return s.settings[name].Value }

// settle keeps a setting from the broker, if it is set.
func (s *Setup) settle(name string, status Status, note string) {
	if setting, set := s.settings[name]; set {
		setting.Status, setting.Note = status, note
		s.settled = append(s.settled, setting)
		delete(s.settings, name)
	}
}

func (s *Setup) settleVariable(name, value string, status Status, note string) {
	s.settled = append(s.settled, Setting{Name: name, Value: value, From: name, Status: status, Note: note})
}

// items splits a list, in which people leave spaces and a last comma.
func items(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) })
}
