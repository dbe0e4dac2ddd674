//go:build compat

package main

import (
	"context"
	"path/filepath"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// The peers. The last two are programs in folders of their name, which start as Klamm does.
const (
	klamm              = harness.Klamm
	kafka              = harness.Kafka
	kfake harness.Kind = "kfake"
	floor harness.Kind = "floor"
)

var brokers = []harness.Kind{klamm, kafka, kfake, floor}

// programOf builds a peer, unless it is one that the harness knows.
func programOf(ctx context.Context, kind harness.Kind) (string, error) {
	if kind == klamm || kind == kafka {
		return "", nil
	}
	program := filepath.Join(harness.Root(), "bin", string(kind))
	_, err := harness.Command{
		Name: "go", Args: []string{"build", "-o", program, "."},
		Dir: filepath.Join(harness.Root(), "compat-tests", "bench", string(kind)), Env: []string{"CGO_ENABLED=0"},
	}.Run(ctx)
	return program, err
}
