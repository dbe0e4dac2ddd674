//go:build compat && slow

package compat

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// build runs a shell script that may have to compile everything.
func build(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*buildPatience)
	defer cancel()
	output, err := harness.Command{Name: "sh", Args: []string{"-ec", script}, Dir: dir, Env: env}.Run(ctx)
	must(t, err)
	return output.Stdout
}

func tourInstalled(t *testing.T, binary string) {
	broker := harness.Background(t, harness.Command{Name: binary, Args: []string{"serve", "--listen", "127.0.0.1:0"}, Dir: t.TempDir()})
	addr, err := broker.AwaitLine(harness.Context(t), harness.ReadyPrefix)
	must(t, err)
	tourWithKcat(t, addr)
}

func TestInstallFromAnArchive(t *testing.T) {
	dist := t.TempDir()
	build(t, harness.Root(), `make dist DIST="$OUT"`, "OUT="+dist)
	sums, err := os.ReadFile(filepath.Join(dist, "SHA256SUMS"))
	must(t, err)
	for _, platform := range []string{"linux-amd64.tar.gz", "linux-arm64.tar.gz", "darwin-amd64.tar.gz", "darwin-arm64.tar.gz", "windows-amd64.zip", "windows-arm64.zip"} {
		archive, err := os.ReadFile(filepath.Join(dist, "klamm-"+platform))
		must(t, err)
		must(t, contains(string(sums), fmt.Sprintf("%x  klamm-%s\n", sha256.Sum256(archive), platform)))
	}
	windows, err := zip.OpenReader(filepath.Join(dist, "klamm-windows-arm64.zip"))
	must(t, err)
	defer windows.Close()
	_, err = windows.Open("klamm.exe")
	must(t, err)

	home := t.TempDir()
	build(t, home, `tar -xzf "$ARCHIVE"`, "ARCHIVE="+filepath.Join(dist, "klamm-"+runtime.GOOS+"-"+runtime.GOARCH+".tar.gz"))
	tourInstalled(t, filepath.Join(home, "klamm"))
}

// It tests the last commit, not the working tree.
func TestInstallFromAGitURLAndImportFromAnotherModule(t *testing.T) {
	const module = "github.com/klamm/klamm"
	home := t.TempDir()
	shared := strings.TrimSpace(build(t, harness.Root(), "go mod download; go env GOMODCACHE"))
	env := []string{
		"GOBIN=" + home, "GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw -trimpath", "GOPROXY=file://" + shared + "/cache/download",
		"GONOPROXY=" + module, "GONOSUMDB=*", "COMMIT=" + strings.TrimSpace(build(t, harness.Root(), "git rev-parse HEAD")),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + harness.Root() + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module, "GIT_ALLOW_PROTOCOL=file",
	}
	build(t, home, "go install "+module+"/cmd/klamm@$COMMIT", env...)
	tourInstalled(t, filepath.Join(home, "klamm"))

	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "in-tests.md"))
	must(t, err)
	_, example, _ := strings.Cut(string(page), "```go\n")
	example, _, _ = strings.Cut(example, "```")
	must(t, os.WriteFile(filepath.Join(home, "shop_test.go"), []byte(example), 0o600))
	must(t, contains(build(t, home, "go mod init shop; go get "+module+"/klammtest@$COMMIT; go test -mod=mod -v .", env...), "--- PASS: TestOrder"))
}
