// Package doctest keeps the parts of the docs that come from the code up to date.
package doctest

import (
	"os"
	"strings"
	"testing"
)

// Section fails unless a page holds the text between the lines <!-- begin NAME --> and <!-- end NAME -->.
// With UPDATE_DOCS set in the environment, it writes the text there instead.
func Section(t testing.TB, page, name, text string) {
	t.Helper()
	content, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	begin, end := "<!-- begin "+name+" -->\n", "<!-- end "+name+" -->\n"
	before, rest, _ := strings.Cut(string(content), begin)
	current, after, found := strings.Cut(rest, end)
	switch {
	case !found:
		t.Fatalf("%s has no section %q", page, name)
	case current == text:
	case os.Getenv("UPDATE_DOCS") == "":
		t.Errorf("section %q of %s is out of date: run this test with UPDATE_DOCS=1", name, page)
	default:
		if err := os.WriteFile(page, []byte(before+begin+text+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
