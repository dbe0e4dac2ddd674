package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// WriteTable writes the matrix for a terminal, then each client's notes, API versions and failures.
func (r *Report) WriteTable(w io.Writer) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range r.rows("SCENARIO", func(result Result) string {
		if result.Status == Failed {
			return "FAILED"
		}
		return string(result.Status)
	}) {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, c := range r.Clients {
		fmt.Fprintf(&text, "\n%s on %s: %s\n", c.Name, r.Target, c.Tally())
		for _, result := range c.Results {
			if result.Note != "" {
				fmt.Fprintf(&text, "  %s: %s\n", result.Scenario, result.Note)
			}
		}
		if len(c.APIs) > 0 {
			fmt.Fprintf(&text, "  Requests: %s\n  %s\n", c.requests(), c.Kafka4())
		}
	}
	for _, c := range r.Clients {
		for _, result := range c.With(Failed) {
			fmt.Fprintf(&text, "\nFAILED %s with %s\n  %s\n", result.Scenario, c.Name, strings.ReplaceAll(result.explain(), "\n", "\n  "))
		}
	}
	_, err := io.WriteString(w, printable(text.String()))
	return err
}

// Markdown returns the matrix and each client's verdict, with nothing that varies from run to run.
func (r *Report) Markdown() string {
	marks := map[Status]string{Passed: "✓", Failed: "**failed**", Unsupported: "–", LeftOut: "left out"}
	var text strings.Builder
	for i, row := range r.rows("Scenario", func(result Result) string { return marks[result.Status] }) {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&text, "|%s\n", strings.Repeat("---|", len(row)))
		}
	}
	text.WriteString("\n| Client | Results | API versions |\n|---|---|---|\n")
	for _, c := range r.Clients {
		fmt.Fprintf(&text, "| %s | %s | %s |\n", c.Name, c.Tally(), c.Kafka4())
	}
	return text.String()
}

func (r *Report) rows(corner string, cell func(Result) string) [][]string {
	rows := [][]string{{corner}}
	for _, c := range r.Clients {
		rows[0] = append(rows[0], c.Name)
	}
	for _, s := range r.Scenarios {
		row := []string{s.Name}
		for _, c := range r.Clients {
			text := ""
			if result := c.Result(s.Name); result != nil {
				text = cell(*result)
			}
			row = append(row, text)
		}
		rows = append(rows, row)
	}
	return rows
}

// requests is such as "Produce v7 v9, Metadata v12".
func (c Client) requests() string {
	var text strings.Builder
	for i, api := range c.APIs {
		if i > 0 && c.APIs[i-1].Key == api.Key {
			fmt.Fprintf(&text, " v%d", api.Version)
		} else {
			fmt.Fprint(&text, ", ", api)
		}
	}
	return strings.TrimPrefix(text.String(), ", ")
}

func (r Result) explain() string {
	text := fmt.Sprintf("expected: %s\nactual:   %s", r.Expected, r.Actual)
	if r.Stderr != "" {
		text += "\n" + r.Stderr
	}
	return text
}

// printable keeps a driver's output from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}
