// Package plain shows users' text at a terminal, where it must not pass for control sequences or for more lines.
package plain

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"
)

// Text escapes what is not printable, as Go would in a string.
func Text(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return text
	}
	quoted := strconv.QuoteToGraphic(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// Table is rows of cells, in columns.
type Table [][]any

// Add adds a row.
func (t *Table) Add(cells ...any) { *t = append(*t, cells) }

// Write aligns the columns. An empty cell shows as a dash, and an empty row ends a block of columns.
func (t Table) Write(to io.Writer) error {
	out := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = Text(fmt.Sprint(cell)); cells[i] == "" {
				cells[i] = "-"
			}
		}
		_, _ = fmt.Fprintln(out, strings.Join(cells, "\t")) // Flush tells
	}
	return out.Flush()
}

// List joins numbers with commas.
func List(numbers []int32) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")
}

// Known is empty for the -1 that stands for no offset or no broker.
func Known[T int32 | int64](n T) string {
	if n < 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}
