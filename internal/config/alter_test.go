package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

type settings = map[string]string

func TestEditsMakeACopyAndListsStartFromTheirDefault(t *testing.T) {
	const policy = "cleanup.policy"
	for _, c := range []struct {
		before settings
		edit   Edit
		want   settings
	}{
		{nil, Edit{Set, "retention.ms", "5"}, settings{"retention.ms": "5"}},
		{settings{"retention.ms": "5", policy: "compact"}, Edit{Delete, "retention.ms", ""}, settings{policy: "compact"}},
		{nil, Edit{Append, policy, "compact"}, settings{policy: "delete,compact"}},
		{settings{policy: "compact"}, Edit{Append, policy, " compact , delete"}, settings{policy: "compact,delete"}},
		{settings{policy: "compact, delete"}, Edit{Subtract, policy, "delete"}, settings{policy: "compact"}},
		{nil, Edit{Subtract, policy, "delete"}, settings{policy: ""}},
	} {
		before := maps.Clone(c.before)
		if got, err := Edited(Topic, before, []Edit{c.edit}); err != nil || !maps.Equal(got, c.want) || !maps.Equal(before, c.before) {
			t.Errorf("%+v on %v: got %v (%v) and left %v, want %v", c.edit, c.before, got, err, before, c.want)
		}
	}
	_, err := Edited(Topic, nil, []Edit{{Append, "retention.ms", "5"}})
	expectVerdict(t, "appending to a number", err, "is not a list")
}

// expectVerdict expects an error that names the cause or, if that is empty, none.
func expectVerdict(t *testing.T, what string, err error, cause string) {
	t.Helper()
	if (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
		t.Errorf("%.80s: got %.200v, want %q", what, err, cause)
	}
}

func pairs(words string) settings {
	s := settings{}
	for word := range strings.FieldsSeq(words) {
		name, value, _ := strings.Cut(word, "=")
		s[name] = value
	}
	return s
}

func TestTopicSettingsAreCheckedAloneAndTogether(t *testing.T) {
	for words, cause := range map[string]string{
		"retention.ms=-1 cleanup.policy=compact,delete segment.bytes=1048576": "",
		"min.compaction.lag.ms=5 max.compaction.lag.ms=5":                     "",
		"leader.replication.throttled.replicas=0:1,1:2":                       "",
		"min.compaction.lag.ms=6 max.compaction.lag.ms=5":                     "is above max.compaction.lag.ms",
		"leader.replication.throttled.replicas=0":                             "PARTITION:BROKER",
		"log.retention.ms=5":            `unknown topic setting "log.retention.ms"`,
		"retention.ms=-2":               "at least -1",
		"segment.bytes=2147483648":      "at most 2147483647",
		"cleanup.policy=compact,shred":  "one of compact, delete",
		"min.cleanable.dirty.ratio=NaN": "from 0 to 1",
		"compression.gzip.level=0":      "from 1 to 9",
		"remote.storage.enable=true":    "no tiered storage",
	} {
		expectVerdict(t, words, ValidateTopic(pairs(words)), cause)
	}
}

func TestOnlyDynamicAndUnknownBrokerSettingsCanChangeAtRunTime(t *testing.T) {
	for words, cause := range map[string]string{
		"log.retention.ms=5 message.max.bytes=1 colour=red": "",
		"log.retention.hours=5":                             "cannot be changed while the broker runs",
		"log.dirs=elsewhere":                                "cannot be changed while the broker runs",
		"log.segment.bytes=5":                               "at least 1048576",
		"colour=" + strings.Repeat("x", maxTextBytes):       "",
		"colour=" + strings.Repeat("x", maxTextBytes+1):     "longer than 32767 bytes",
	} {
		expectVerdict(t, words, ValidateDynamic(pairs(words)), cause)
	}
	many := settings{}
	for i := range maxDynamicSettings {
		many[fmt.Sprint(i)] = ""
	}
	expectVerdict(t, "as many as fit", ValidateDynamic(many), "")
	many["more"] = ""
	expectVerdict(t, "one more", ValidateDynamic(many), "at most 500")
}

func TestSynonymsRunFromTheValueInForceToTheDefault(t *testing.T) {
	values := Values{Startup: pairs("message.max.bytes=4")}.
		WithDynamic(pairs("message.max.bytes=2"), pairs("message.max.bytes=3")).ForTopic(pairs("max.message.bytes=1"))
	var got []string
	for _, o := range values.Synonyms(MaxMessageBytes.Definition) {
		got = append(got, fmt.Sprintf("%d %s=%s", o.Source, o.Definition.Name, o.Text))
	}
	want := []string{"1 max.message.bytes=1", "2 message.max.bytes=2", "3 message.max.bytes=3", "4 message.max.bytes=4", "5 message.max.bytes=1048588"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
