package compat

import (
	"context"
	"errors"
	"os"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/compat/scenario"
)

// quickSettings shorten waits, and change nothing that a client relies on.
var quickSettings = map[string]string{
	"log.cleaner.backoff.ms":               "200",
	"offsets.topic.num.partitions":         "6",
	"transaction.state.log.num.partitions": "6",
}

// cluster is Klamm in this process, on a folder that goes with it.
type cluster struct {
	*klamm.Cluster
	folder string
}

func startCluster(ctx context.Context, brokers int) (scenario.Cluster, error) {
	folder, err := os.MkdirTemp("", "klamm-compat-")
	if err != nil {
		return nil, err
	}
	started, err := klamm.Start(ctx, klamm.Config{DataDir: folder, Listen: "127.0.0.1:0", Brokers: brokers, Settings: quickSettings})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(folder))
	}
	return cluster{started, folder}, nil
}

func (c cluster) Close() error { return errors.Join(c.Cluster.Close(), os.RemoveAll(c.folder)) }
