//go:build compat && slow

package compat

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// It needs port 9092, because buildah gives the container the host's network.
func TestImageServesKcatAndTakesTheUsersArguments(t *testing.T) {
	b := buildah{t: t, store: t.TempDir()}
	b.buildImage("klamm")
	var image struct {
		OCIv1 struct {
			Config struct {
				User       string
				Entrypoint []string
				Volumes    map[string]struct{}
			}
		}
	}
	must(t, json.Unmarshal([]byte(b.run("inspect", "--type", "image", "klamm")), &image))
	config := image.OCIv1.Config
	if _, hasVolume := config.Volumes["/var/lib/klamm"]; !hasVolume || config.User != "1000:1000" {
		t.Errorf("want a data volume and a user other than root in %+v", config)
	}

	// buildah applies an image's user and volumes, but not its entry point.
	container := b.run("from", "--pull-never", "klamm")
	serve := func(args ...string) *harness.Process {
		broker := harness.Background(t, b.command(slices.Concat([]string{"run", container, "--"}, config.Entrypoint, args)...))
		_, err := broker.AwaitLine(harness.Context(t), harness.ReadyPrefix)
		must(t, err)
		return broker
	}

	broker := serve()
	tourWithKcat(t, "localhost:9092")
	_ = broker.Stop() // buildah answers SIGTERM by killing the container, and reports that as a failure

	serve("--override", "advertised.listeners=PLAINTEXT://127.0.0.1:9092")
	must(t, contains(harness.Run(t, harness.Kcat("-b", "localhost", "-L")).Stdout, "broker 1 at 127.0.0.1:9092"))
	if records := (kcat{}).read(t, "localhost", "greetings"); len(records) != 5 {
		t.Errorf("the volume has kept %v, want five records", records)
	}
}

// buildah builds and runs images without a container engine or a registry.
type buildah struct {
	t     *testing.T
	store string // outside the module, where Go's tools would scan it
}

func (b buildah) command(args ...string) harness.Command {
	store := []string{"--storage-driver", "vfs", "--root", filepath.Join(b.store, "root"), "--runroot", filepath.Join(b.store, "run")}
	return harness.Command{Name: "buildah", Args: append(store, args...), Dir: harness.Root(), Env: []string{"BUILDAH_ISOLATION=chroot"}}
}

func (b buildah) run(args ...string) string {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), buildPatience)
	defer cancel()
	output, err := b.command(args...).Run(ctx)
	must(b.t, err)
	return strings.TrimSpace(output.Stdout)
}

// buildImage builds the Dockerfile on a base that holds this machine's Go
// toolchain, with this machine's module cache as its proxy.
func (b buildah) buildImage(name string) {
	goTool := func(args ...string) string {
		return strings.TrimSpace(harness.Run(b.t, harness.Command{Name: "go", Args: args, Dir: harness.Root()}).Stdout)
	}
	goTool("mod", "download")
	// Without root, only buildah can delete what it has stored.
	b.t.Cleanup(func() {
		b.run("rm", "--all")
		b.run("rmi", "--all", "--force")
	})

	base := b.run("from", "scratch")
	b.run("copy", base, goTool("env", "GOROOT"), "/usr/local/go")
	b.run("copy", base, b.t.TempDir(), "/tmp")
	b.run("config", "--env", "PATH=/usr/local/go/bin", "--env", "HOME=/root", "--env", "GOPROXY=file:///modules", base)
	b.run("commit", "--rm", base, "local-go")

	modules := filepath.Join(goTool("env", "GOMODCACHE"), "cache", "download")
	b.run("bud", "--pull-never", "--build-arg", "BUILD_IMAGE=local-go", "--volume", modules+":/modules:ro", "--tag", name, ".")
}
