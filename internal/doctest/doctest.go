// Package doctest keeps the parts of the docs that come from the code up to date.
package doctest

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// Section fails unless a page holds the text between the lines <!-- begin NAME --> and <!-- end NAME -->.
// With UPDATE_DOCS set in the environment, it writes the text there instead.
func Section(t testing.TB, page, name, text string) {
	t.Helper()
	before, current, after, err := split(page, name)
	switch {
	case err != nil || current == text:
	case os.Getenv("UPDATE_DOCS") == "":
		t.Errorf("section %q of %s is out of date: run this test with UPDATE_DOCS=1", name, page)
	default:
		err = os.WriteFile(page, []byte(before+text+after), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Replace writes the text into such a section.
func Replace(page, name, text string) error {
	before, _, after, err := split(page, name)
	if err != nil {
		return err
	}
	return os.WriteFile(page, []byte(before+text+after), 0o644)
}

func split(page, name string) (before, section, after string, _ error) {
	content, err := os.ReadFile(page)
	begin, end := "<!-- begin "+name+" -->\n", "<!-- end "+name+" -->\n"
	before, rest, _ := strings.Cut(string(content), begin)
	section, after, found := strings.Cut(rest, end)
	if err == nil && !found {
		err = fmt.Errorf("%s has no section %q", page, name)
	}
	return before + begin, section, end + after, err
}
