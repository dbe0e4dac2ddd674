//go:build compat

package harness

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// ReadyPrefix starts the line that klamm prints, with its address, when it serves.
const ReadyPrefix = "klamm ready on "

type klammLauncher struct {
	binary string
	args   []string
	addr   string // port 0 until the first start has chosen one
}

func prepareKlamm(dataDir string, options Options) (launcher, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	args := []string{"serve", "--data-dir", dataDir}
	if options.ID != 1 {
		args = append(args, "--id", fmt.Sprint(options.ID))
	}
	if options.ZooKeeper != "" {
		args = append(args, "--zookeeper", options.ZooKeeper)
	}
	for _, name := range slices.Sorted(maps.Keys(options.Settings)) {
		args = append(args, "--override", name+"="+options.Settings[name])
	}
	return &klammLauncher{binary: binary, args: args, addr: "127.0.0.1:0"}, nil
}

func (*klammLauncher) format() error { return nil }

func (l *klammLauncher) command() Command {
	return Command{Name: l.binary, Args: slices.Concat(l.args, []string{"--listen", l.addr})}
}

func (l *klammLauncher) awaitReady(ctx context.Context, p *Process) (string, error) {
	addr, err := p.AwaitLine(ctx, ReadyPrefix)
	if err == nil {
		l.addr = addr
	}
	return addr, err
}

func (*klammLauncher) stop(p *Process) error { return p.Stop() }
