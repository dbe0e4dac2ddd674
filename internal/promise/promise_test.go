package promise

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARecordOnlyGrows(t *testing.T) {
	for _, c := range []struct{ name, recording, lines, complaint, after string }{
		{"the same lines", "", "c,a,a", "", "a\nc\n"},
		{"a new line", "", "a,b,c", `"make record":` + "\nb", "a\nc\n"},
		{"a line that is gone", "", "a", "put them back:\nc", "a\nc\n"},
		{"recording a new line", "1", "b,b,a,c", "", "a\nb\nc\n"},
		{"recording a changed line", "1", "a,c2", "put them back:\nc", "a\nc\nc2\n"},
	} {
		t.Setenv("RECORD", c.recording)
		record, heard := filepath.Join(t.TempDir(), "names.txt"), &complaints{TB: t}
		must(t, os.WriteFile(record, []byte("a\nc\n"), 0o644))
		Keep(heard, record, strings.Split(c.lines, ","))
		after, err := os.ReadFile(record)
		must(t, err)
		if !strings.HasSuffix(heard.text, c.complaint) || (heard.text == "") != (c.complaint == "") || string(after) != c.after {
			t.Errorf("%s: the complaint is %q, and the record %q", c.name, heard.text, after)
		}
	}
}
