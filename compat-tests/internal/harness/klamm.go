//go:build compat

package harness

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ReadyPrefix starts the line that klamm prints, with its address, when it serves.
const ReadyPrefix = "klamm ready on "

type klammLauncher struct {
	binary string
	args   []string
	addr   string // port 0 until the first start has chosen one
	second string // another listener, if any
}

func prepareKlamm(dataDir string, options Options) (launcher, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	args := append([]string{"serve", "--data-dir", dataDir}, options.Flags...)
	if options.ID != 1 {
		args = append(args, "--id", fmt.Sprint(options.ID))
	}
	if options.ZooKeeper != "" {
		args = append(args, "--zookeeper", options.ZooKeeper)
	}
	for _, name := range slices.Sorted(maps.Keys(options.Settings)) {
		args = append(args, "--override", name+"="+options.Settings[name])
	}
	return &klammLauncher{binary: binary, args: args, addr: "127.0.0.1:0", second: options.Listener}, nil
}

func (*klammLauncher) format() error { return nil }

func (l *klammLauncher) command() Command {
	listen := []string{"--listen", l.addr}
	if l.second != "" {
		listen = []string{"--override", "listeners=PLAINTEXT://" + l.addr + "," + l.second}
	}
	return Command{Name: l.binary, Args: slices.Concat(l.args, listen)}
}

func (l *klammLauncher) awaitReady(ctx context.Context, p *Process) (string, error) {
	addr, err := p.AwaitLine(ctx, ReadyPrefix)
	if err == nil {
		l.addr, _, _ = strings.Cut(addr, ",")
	}
	return l.addr, err
}

func (*klammLauncher) stop(p *Process) error { return p.Stop() }
