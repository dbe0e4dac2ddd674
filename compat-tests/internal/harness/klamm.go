//go:build compat

package harness

import (
	"context"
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

func prepareKlamm(dataDir string, settings map[string]string) (launcher, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	args := []string{"serve", "--data-dir", dataDir}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		args = append(args, "--override", name+"="+settings[name])
	}
	return &klammLauncher{binary: binary, args: args, addr: "127.0.0.1:0"}, nil
}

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
