package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadFile reads a server.properties file.
func ReadFile(path string) (map[string]string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading settings: %w", err)
	}
	content, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))) // the library continues no line over CRLF
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return parsed.Map(), nil
}

// Startup checks the settings that a broker starts with. Kafka's files hold many that mean nothing here, so an
// unknown name is kept for IgnoredAmong to report, unless it is a slip in one of ours or promises security.
func Startup(settings map[string]string) (Values, error) {
	values := Values{Startup: make(map[string]string, len(settings))}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		text := strings.TrimSpace(settings[name])
		if _, err := Check(name, text); err != nil {
			return Values{}, err
		} else if d := lookUpPrefixed(name); d != nil {
			text = d.tidy(text)
		}
		values.Startup[name] = text
	}
	id := strconv.Itoa(int(NodeID.Of(values)))
	values.Startup[NodeID.Name], values.Startup[NodeID.Synonyms[0].Name] = id, id // tools read either
	if _, set := values.Startup[GroupInitialDelay.Name]; !set && ZooKeeper.Of(values) != "" {
		values.Startup[GroupInitialDelay.Name] = "3000"
	}
	if ReplicaFetchWait.Of(values) > ReplicaLag.Of(values) {
		return Values{}, fmt.Errorf("%s is above %s, so idle followers would leave the ISR", ReplicaFetchWait.Name, ReplicaLag.Name)
	}
	if GroupMinSession.Of(values) > GroupMaxSession.Of(values) {
		return Values{}, fmt.Errorf("%s is above %s", GroupMinSession.Name, GroupMaxSession.Name)
	}
	if MaxConnectionsPerIP.Of(values) == 0 && len(ConnectionOverrides.Of(values)) == 0 {
		return Values{}, fmt.Errorf("%s is 0 and %s is empty, so nobody could connect", MaxConnectionsPerIP.Name, ConnectionOverrides.Name)
	}
	if err := validateTiming(values); err != nil {
		return Values{}, err
	}
	return values, nil
}

// Check judges one of a broker's settings by itself, and reports whether it has an effect.
func Check(name, text string) (applied bool, err error) {
	switch d := lookUpPrefixed(name); {
	case d != nil:
		return !d.Ignored, d.Validate(d.tidy(text))
	case strings.HasPrefix(name, "klamm."):
		return false, fmt.Errorf("unknown setting %q", name)
	}
	return false, checkHonoured(name, text)
}

// Showable reports whether the value of a broker's setting is known to be no secret.
func Showable(name string) bool {
	d := lookUpPrefixed(name)
	return d != nil && d.Type != Password
}

// tidy forgives what people do by hand: another letter case, and commas at the end of a list.
func (d *Definition) tidy(text string) string {
	parts := []string{text}
	if d.Type == List {
		parts = splitList(text)
		for len(parts) > 0 && parts[len(parts)-1] == "" {
			parts = parts[:len(parts)-1]
		}
	}
	for i, part := range parts {
		if at := slices.IndexFunc(d.choices, func(choice string) bool { return strings.EqualFold(choice, part) }); at >= 0 {
			parts[i] = d.choices[at]
		}
	}
	return strings.Join(parts, ",")
}

var oneFolder = kind[string]{typ: List, parse: func(text string) (string, error) {
	if text == "" || strings.Contains(text, ",") {
		return "", errors.New("it must name exactly one folder, with no comma in its path")
	}
	return text, nil
}}

var clusterID = kind[string]{typ: String, parse: func(text string) (string, error) {
	if !regexp.MustCompile(`^[\w.+/=-]{1,255}$`).MatchString(text) {
		return "", errors.New("it must be 1 to 255 letters, digits and any of _.+/=-")
	}
	return text, nil
}}
