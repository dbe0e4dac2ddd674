//go:build compat && slow

package containers

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// buildPatience allows for compiling the broker with nothing cached.
const buildPatience = 9 * time.Minute

// buildah builds and runs images without a container engine or a registry.
type buildah struct {
	store string // outside the module, where Go's tools would scan it
}

func (b buildah) command(args ...string) harness.Command {
	store := []string{"--storage-driver", "vfs", "--root", filepath.Join(b.store, "root"), "--runroot", filepath.Join(b.store, "run")}
	return harness.Command{Name: "buildah", Args: append(store, args...), Dir: harness.Root(), Env: []string{"BUILDAH_ISOLATION=chroot"}}
}

func (b buildah) run(t *testing.T, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), buildPatience)
	defer cancel()
	output, err := b.command(args...).Run(ctx)
	must(t, err)
	return strings.TrimSpace(output.Stdout)
}

// buildImage builds the Dockerfile as the image klamm. Its bases are stand-ins: this machine's Go toolchain, and
// busybox and bash laid out as in the image bash.
func buildImage(t *testing.T) buildah {
	b := buildah{t.TempDir()}
	goTool := func(args ...string) string {
		return strings.TrimSpace(harness.Run(t, harness.Command{Name: "go", Args: args, Dir: harness.Root()}).Stdout)
	}
	goTool("mod", "download")
	// Without root, only buildah can delete what it has stored.
	t.Cleanup(func() {
		b.run(t, "rm", "--all")
		b.run(t, "rmi", "--all", "--force")
	})

	base := b.run(t, "from", "scratch")
	b.run(t, "copy", base, goTool("env", "GOROOT"), "/usr/local/go")
	b.run(t, "copy", base, t.TempDir(), "/tmp")
	b.run(t, "config", "--env", "PATH=/usr/local/go/bin", "--env", "GOCACHE=/cache", "--env", "HOME=/root", "--env", "GOPROXY=file:///modules", base)
	b.run(t, "commit", "--rm", base, "local-go")

	base = b.run(t, "from", "scratch")
	for program, place := range map[string]string{"busybox": "/bin/busybox", "bash-static": "/usr/local/bin/bash"} {
		path, err := exec.LookPath(program)
		must(t, err)
		b.run(t, "copy", base, path, place)
	}
	b.run(t, "config", "--env", "PATH=/usr/local/bin:/usr/bin:/bin", base)
	b.run(t, "run", base, "--", "/bin/busybox", "--install", "-s", "/bin")
	b.run(t, "run", base, "--", "sh", "-c", "mkdir -pm 1777 /tmp && echo root:x:0:0::/:/bin/sh >/etc/passwd")
	b.run(t, "commit", "--rm", base, "local-bash")

	b.run(t, "bud", "--format", "docker", "--pull-never", "--build-arg", "BUILD_IMAGE=local-go", "--build-arg", "RUNTIME_IMAGE=local-bash",
		"--volume", filepath.Join(goTool("env", "GOMODCACHE"), "cache", "download")+":/modules:ro",
		"--volume", goTool("env", "GOCACHE")+":/cache", "--tag", "klamm", ".")
	return b
}

// container runs commands as the image's user, with its volume and the host's network.
type container struct {
	buildah
	name string
}

func (b buildah) create(t *testing.T, variables ...string) container {
	c := container{b, b.run(t, "from", "--pull-never", "klamm")}
	for _, variable := range variables {
		b.run(t, "config", "--env", variable, c.name)
	}
	return c
}

func (c container) exec(args ...string) harness.Command {
	return c.command(slices.Concat([]string{"run", "--hostname", "localhost", c.name, "--"}, args)...)
}

// start runs a command until the test ends, and then waits until its broker's port is free for the next test.
func (c container) start(t *testing.T, args ...string) *harness.Process {
	t.Cleanup(func() { c.awaitUnhealthy(t) })
	return harness.Background(t, c.exec(args...))
}

func (c container) awaitUnhealthy(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	must(t, harness.Poll(ctx, func() error {
		if _, err := c.exec("klamm", "health").Run(ctx); err == nil {
			return errors.New("the broker still answers")
		}
		return nil
	}))
}
