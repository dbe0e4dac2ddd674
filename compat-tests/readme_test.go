//go:build compat && slow

package compat

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// buildPatience allows for compiling the broker with nothing cached.
const buildPatience = 9 * time.Minute

// It needs port 9092, and tests the last commit, not the working tree.
func TestReadmeFirstCommandServesKcatFromAFreshClone(t *testing.T) {
	const firstCommand = "go run ./cmd/klamm serve"
	clone := t.TempDir()
	harness.Run(t, harness.Command{Name: "git", Args: []string{"clone", "--quiet", harness.Root(), clone}})
	readme, err := os.ReadFile(filepath.Join(clone, "README.md"))
	must(t, err)
	must(t, contains(string(readme), firstCommand))

	words := strings.Fields(firstCommand)
	broker := harness.Background(t, harness.Command{Name: words[0], Args: words[1:], Dir: clone})
	ctx, cancel := context.WithTimeout(t.Context(), buildPatience)
	defer cancel()
	addr, err := broker.AwaitLine(ctx, harness.ReadyPrefix)
	must(t, err)
	if addr != "localhost:9092" {
		t.Fatalf("ready on %s, want localhost:9092", addr)
	}

	tourWithKcat(t, addr)

	_, err = os.Stat(filepath.Join(clone, "klamm-data", "greetings-0", "00000000000000000000.log"))
	must(t, err)
	status := harness.Run(t, harness.Command{Name: "git", Args: []string{"status", "--porcelain"}, Dir: clone})
	if status.Stdout != "" {
		t.Errorf("running the broker changed the clone:\n%s", status.Stdout)
	}
}
