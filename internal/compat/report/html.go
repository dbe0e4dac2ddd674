package report

import (
	_ "embed" // for the page
	"html/template"
	"io"
	"strings"
)

//go:embed page.html
var page string

// WriteHTML writes a page that needs no other file and runs no script.
func (r *Report) WriteHTML(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"class":     func(s Status) string { return strings.ReplaceAll(string(s), " ", "-") },
		"printable": printable,
		"opensArea": func(i int) string {
			area, _, _ := strings.Cut(r.Scenarios[i].Name, "/")
			if i > 0 && strings.HasPrefix(r.Scenarios[i-1].Name, area+"/") {
				return ""
			}
			return area
		},
	}).Parse(page)
	if err != nil {
		return err
	}
	return t.Execute(w, r)
}
