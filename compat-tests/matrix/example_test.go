//go:build compat && slow

package matrix

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestTheFirstDriverInTheDocsPassesWhatItDeclares(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "drivers.md"))
	if err != nil {
		t.Fatal(err)
	}
	code := regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(page)
	if code == nil {
		t.Fatal("docs/drivers.md holds no Python")
	}
	path := filepath.Join(t.TempDir(), "driver.py")
	if err := os.WriteFile(path, code[1], 0o600); err != nil {
		t.Fatal(err)
	}
	const environment = ".tools/python-confluent-kafka"
	if _, err := (harness.Command{Name: "make", Args: []string{environment + "/installed"}, Dir: harness.Root()}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	on := targets()[0]
	expectPasses(t, on.run(t, "example", "--driver", environment+"/bin/python '"+path+"'").Clients[0], nil)
}
