package doctest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEachInvariantNamesTestsThatExist(t *testing.T) {
	declaration, declared := regexp.MustCompile(`(?m)^func (?:Test)?(\w+)\(\w \*testing\.[TF]\)`), map[string]bool{}
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".tools":
			return fs.SkipDir
		case !strings.HasSuffix(path, "_test.go"):
			return nil
		}
		source, err := os.ReadFile(path)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			declared[string(match[1])] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile("../../docs/invariants.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile(`(?m)^\| (\d+) \|[^|]+\| (.+) \|`).FindAllStringSubmatch(string(page), -1)
	if len(rows) < 72 {
		t.Errorf("only %d invariants are listed", len(rows))
	}
	for _, row := range rows {
		for name := range strings.SplitSeq(row[2], ", ") {
			if !declared[strings.Trim(name, "`")] {
				t.Errorf("invariant %s names %s, which is no test", row[1], name)
			}
		}
	}
}
