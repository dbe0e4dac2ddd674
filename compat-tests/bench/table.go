//go:build compat

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

var titles = map[harness.Kind]string{klamm: "Klamm", kafka: "Kafka", kfake: "kfake", floor: "floor"}

func (r *report) writeTable(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Median (lowest to highest) on %s\n\n", r.Machine)
	for i, line := range cells(r.Rows) {
		first := "Workload"
		if i > 0 {
			first = r.Rows[i-1].Workload
		}
		fmt.Fprintf(table, "%s\t%s\n", first, strings.Join(line, "\t"))
	}
	return table.Flush()
}

func markdown(rows []row) string {
	var text strings.Builder
	for i, line := range cells(rows) {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(line, " | "))
		if i == 0 {
			fmt.Fprintf(&text, "|%s\n", strings.Repeat("---|", len(line)))
		}
	}
	return text.String()
}

// cells returns a line of headings, and one for each row.
func cells(rows []row) [][]string {
	kinds := slices.DeleteFunc(slices.Clone(brokers), func(kind harness.Kind) bool {
		return !slices.ContainsFunc(rows, func(row row) bool { return len(row.Brokers[kind].Samples) > 0 })
	})
	line := func(first string, each func(harness.Kind) string, ratios, targets string) []string {
		line := []string{first}
		for _, kind := range kinds {
			line = append(line, each(kind))
		}
		if len(kinds) > 1 {
			line = append(line, ratios)
		}
		return append(line, targets)
	}
	lines := [][]string{line("Metric", func(kind harness.Kind) string { return titles[kind] }, "Klamm is", "Target")}
	for _, row := range rows {
		var ratios, targets []string
		for _, peer := range kinds {
			if v := row.Ratios[peer]; v > 0 {
				ratios = append(ratios, ratio(v)+" "+titles[peer])
			}
		}
		for _, t := range row.Targets {
			targets = append(targets, t.String())
		}
		each := func(kind harness.Kind) string { return row.Brokers[kind].String() }
		lines = append(lines, line(row.Metric+", "+row.Unit, each, strings.Join(ratios, ", "), strings.Join(targets, ", ")))
	}
	return lines
}

func (s summary) String() string {
	switch len(s.Samples) {
	case 0:
		return ""
	case 1:
		return figure(s.Median)
	}
	return fmt.Sprintf("%s (%s to %s)", figure(s.Median), figure(s.Min), figure(s.Max))
}

func (t target) String() string {
	text := "at most " + figure(t.Bound)
	if t.Peer != "" {
		text = ratio(t.Bound) + " " + titles[t.Peer]
	}
	if t.Holds {
		return text + " ✓"
	}
	return text + " MISSED"
}

// ratio writes what is far below 1 as a fraction.
func ratio(v float64) string {
	if v < 0.5 {
		return "1/" + figure(1/v)
	}
	return figure(v) + "×"
}

// figure keeps three digits, and never shows an exponent.
func figure(v float64) string {
	if v == 0 {
		return "0"
	}
	digits := 2 - int(math.Floor(math.Log10(math.Abs(v))))
	if digits > 0 {
		return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(v, 'f', digits, 64), "0"), ".")
	}
	step := math.Pow10(-digits)
	text := strconv.FormatFloat(math.Round(v/step)*step, 'f', 0, 64)
	for at := len(text) - 3; at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}
