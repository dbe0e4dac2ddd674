package report

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"reflect"
	"strings"
	"testing"
)

const markup = "<script>alert(1)</script>\x1b[2J"

var sample = &Report{
	Target:    "a broker",
	Scenarios: []Scenario{{Name: "a/good"}, {Name: "a/bad"}, {Name: "b/lacking"}, {Name: "b/other"}},
	Clients: []Client{{
		Name: "old" + markup,
		APIs: []API{NewAPI(0, 2), NewAPI(0, 3), NewAPI(3, 0)},
		Results: []Result{
			{Scenario: "a/good", Status: Passed},
			{Scenario: "a/bad", Status: Failed, Expected: "this", Actual: "that" + markup, Stderr: "oops" + markup},
			{Scenario: "b/lacking", Status: Unsupported, Note: "why" + markup},
		},
	}},
}

func written(t *testing.T, write func(io.Writer) error, want ...string) string {
	t.Helper()
	var text strings.Builder
	if err := write(&text); err != nil {
		t.Fatal(err)
	}
	for _, part := range want {
		if !strings.Contains(text.String(), part) {
			t.Errorf("no %q in:\n%s", part, &text)
		}
	}
	return text.String()
}

func TestTheTableExplainsFailuresAndOldVersions(t *testing.T) {
	text := written(t, sample.WriteTable, "1 passed, 1 failed, 1 unsupported", "expected: this", "actual:   that", "oops",
		"Produce v2 v3, Metadata v0\n", "Kafka 4 refuses Produce v2\n")
	if strings.Contains(text, "\x1b") {
		t.Error("a driver's escape sequence reaches the terminal")
	}
}

func TestADriversTextStaysTextInHTML(t *testing.T) {
	text := written(t, sample.WriteHTML, "old&lt;script&gt;", "that&lt;script&gt;", "oops&lt;script&gt;", "why&lt;script&gt;",
		`href="#failure-0-1"`, `id="failure-0-1"`)
	if strings.Contains(text, "<script") {
		t.Error("a driver's markup reaches the page")
	}
}

func TestJUnitCountsUnsupportedAsSkipped(t *testing.T) {
	var parsed junitSuites
	if err := xml.Unmarshal([]byte(written(t, sample.WriteJUnit, `tests="3" failures="1" skipped="1"`)), &parsed); err != nil {
		t.Fatal(err)
	}
	cases := parsed.Suites[0].Cases
	if cases[0].Failure != nil || cases[0].Skipped != nil || cases[1].Failure == nil || cases[2].Skipped == nil {
		t.Errorf("got %+v", cases)
	}
}

func TestJSONHoldsTheWholeReport(t *testing.T) {
	var parsed *Report
	if err := json.Unmarshal([]byte(written(t, sample.WriteJSON, `"accepted_by_kafka_4": false`)), &parsed); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(parsed, sample) {
		t.Errorf("got %+v", parsed)
	}
}
