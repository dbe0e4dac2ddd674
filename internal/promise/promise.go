// Package promise holds the names that programs may rely on to the records in this folder, which only grow.
package promise

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Keep fails unless the lines are those of a record. With RECORD set in the environment it adds the new ones, and
// still fails for any that is gone. "make record" does that for the tests whose names begin with TestPromised.
func Keep(t testing.TB, record string, lines []string) {
	t.Helper()
	content, err := os.ReadFile(record)
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' || r == '\r' })
	if gone := without(recorded, lines); len(gone) > 0 {
		t.Errorf("%s promises these, which are gone or changed; put them back:\n%s", filepath.Base(record), strings.Join(gone, "\n"))
	}
	switch added := without(lines, recorded); {
	case len(added) == 0:
	case os.Getenv("RECORD") == "":
		t.Errorf("%s lacks these; if they are to stay for good, run \"make record\":\n%s", filepath.Base(record), strings.Join(added, "\n"))
	default:
		all := slices.Sorted(slices.Values(append(recorded, added...)))
		if err := os.WriteFile(record, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func without(lines, others []string) []string {
	sorted := slices.Compact(slices.Sorted(slices.Values(lines)))
	return slices.DeleteFunc(sorted, func(line string) bool { return slices.Contains(others, line) })
}
