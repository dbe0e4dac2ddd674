package compat

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"regexp"
	"sync"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/compat/scenario"
	"github.com/klamm/klamm/internal/extras"
	"github.com/klamm/klamm/internal/faults"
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
	*expiries
	folder string
	faults *faults.Set
}

func startCluster(ctx context.Context, brokers int, extra map[string]string) (scenario.Cluster, error) {
	folder, err := os.MkdirTemp("", "klamm-compat-")
	if err != nil {
		return nil, err
	}
	settings := map[string]string{"listeners": "PLAINTEXT://127.0.0.1:0"}
	maps.Copy(settings, quickSettings)
	maps.Copy(settings, extra)
	seen := new(expiries)
	logger := slog.New(slog.NewTextHandler(seen, nil))
	breakable := new(faults.Set)
	started, err := klamm.Start(extras.With(ctx, extras.Extras{Faults: breakable}), klamm.Config{DataDir: folder, Brokers: brokers, Settings: settings, Logger: logger})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(folder))
	}
	return cluster{started, seen, folder, breakable}, nil
}

func (c cluster) Faults() *faults.Set { return c.faults }

func (c cluster) Close() error { return errors.Join(c.Cluster.Close(), os.RemoveAll(c.folder)) }

// expiries reads the brokers' log, which alone tells a client that renews its login from one that is thrown out and
// comes back.
type expiries struct{ users sync.Map }

var expiredLogin = regexp.MustCompile(`the login of \W+User:(\w+)\W+ has expired`)

func (e *expiries) Write(line []byte) (int, error) {
	if match := expiredLogin.FindSubmatch(line); match != nil {
		e.users.Store(string(match[1]), true)
	}
	return len(line), nil
}

func (e *expiries) OutlivedLogin(user string) bool {
	_, found := e.users.Load(user)
	return found
}
