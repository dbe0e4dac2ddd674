package jaas

import (
	"maps"
	"strings"
	"testing"
)

func TestAFileIsReadAsPeopleWriteIt(t *testing.T) {
	text := "\ufeff// users\r\nKafkaServer {\r\n  " + Plain + " REQUIRED /* first */\r\n" +
		"  username = admin user_alice=\"a;b \\\"c\\\" //d\"\r\n  user_bob='p\\\\q' ;\r\n " + Scram + " required;};\r\nClient { x.Digest required; };"
	sections, err := ParseFile(text)
	server := sections["KafkaServer"]
	if err != nil || len(server) != 2 || len(sections["Client"]) != 1 || server[1].Module != "ScramLoginModule" {
		t.Fatalf("got %v, %v", sections, err)
	}
	if want := map[string]string{"alice": `a;b "c" //d`, "bob": `p\q`}; !maps.Equal(server[0].Users(), want) || server[0].Options["username"] != "admin" {
		t.Errorf("got %v", server[0].Options)
	}
}

func TestAnErrorSaysWhereAndQuotesNothing(t *testing.T) {
	for text, want := range map[string]string{
		`M required password="hunter2"`:     `line 1, column 30: expected an option or ";"`,
		"M required\n password=\"hunter2;":  "line 2, column 11: expected a closing quote",
		`M password="hunter2";`:             `column 3: expected "required"`,
		`M required password "hunter2";`:    `expected "="`,
		`M required password=hunter2 user;`: `expected "="`,
	} {
		if _, err := ParseEntries(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzFormatIsReadBack(f *testing.F) {
	f.Add("user_a.b@c", "p\"\\\n;}")
	f.Add("", "")
	f.Fuzz(func(t *testing.T, name, value string) {
		_, _ = ParseFile(value) // must end, and not panic
		entries, err := ParseEntries(Format(Plain, name, value))
		if err != nil || len(entries) != 1 || !maps.Equal(entries[0].Options, map[string]string{name: value}) {
			t.Errorf("got %q, %v", entries, err)
		}
	})
}

// FuzzFile holds that the entries of a file, written out one by one, read the same.
func FuzzFile(f *testing.F) {
	f.Add("\ufeff// users\r\nKafkaServer { " + Plain + " REQUIRED /* first */ username = admin user_a=\"a;\\\"\" user_b='p\\\\q';\n x.Y optional;};")
	f.Fuzz(func(t *testing.T, text string) {
		sections, _ := ParseFile(text)
		for _, entries := range sections {
			for _, entry := range entries {
				var options []string
				for name, value := range entry.Options {
					options = append(options, name, value)
				}
				if again, err := ParseEntries(Format(Plain, options...)); err != nil || len(again) != 1 || !maps.Equal(again[0].Options, entry.Options) {
					t.Errorf("%q became %q, %v", entry, again, err)
				}
			}
		}
	})
}
