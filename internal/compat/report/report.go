// Package report holds the results of "klamm compat", and writes them as a table, JSON, JUnit XML, HTML and Markdown.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Status is how a scenario ended.
type Status string

// The statuses. Only Passed counts as a pass.
const (
	Passed      Status = "passed"
	Failed      Status = "failed"
	Unsupported Status = "unsupported" // by the client or the broker
	LeftOut     Status = "left out"    // since it needs control of the cluster
)

// Report is a whole run.
type Report struct {
	Target    string     `json:"target"`
	Seconds   float64    `json:"seconds"`
	Scenarios []Scenario `json:"scenarios"`
	Clients   []Client   `json:"clients"`
}

// Scenario is a row of the matrix.
type Scenario struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
}

// Client is a column of the matrix.
type Client struct {
	Name    string   `json:"name"`
	Results []Result `json:"results"`
	APIs    []API    `json:"apis"`
}

// Result is one scenario with one client.
type Result struct {
	Scenario string  `json:"scenario"`
	Status   Status  `json:"status"`
	Seconds  float64 `json:"seconds"`
	// Note is what the scenario found out, or why it did not run.
	Note     string `json:"note,omitempty"`
	Expected string `json:"expected,omitempty"`
	Actual   string `json:"actual,omitempty"`
	Stderr   string `json:"stderr,omitempty"`
}

// Result returns nil if the scenario is not for this kind of client.
func (c Client) Result(scenario string) *Result {
	if i := slices.IndexFunc(c.Results, func(r Result) bool { return r.Scenario == scenario }); i >= 0 {
		return &c.Results[i]
	}
	return nil
}

// With returns the results that have a status.
func (c Client) With(status Status) []Result {
	return slices.DeleteFunc(slices.Clone(c.Results), func(r Result) bool { return r.Status != status })
}

// Tally is such as "50 passed, 2 failed".
func (c Client) Tally() string {
	var parts []string
	for _, status := range []Status{Passed, Failed, Unsupported, LeftOut} {
		if n := len(c.With(status)); n > 0 || status == Passed {
			parts = append(parts, fmt.Sprint(n, " ", status))
		}
	}
	return strings.Join(parts, ", ")
}

// Count returns how many results of all clients have a status.
func (r *Report) Count(status Status) (n int) {
	for _, c := range r.Clients {
		n += len(c.With(status))
	}
	return n
}

// WriteJSON writes all that the report holds.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
