package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/dialect"
	"github.com/klamm/klamm/internal/plain"
	"github.com/klamm/klamm/internal/remote"
)

func healthCommand() *cobra.Command {
	c := new(connection)
	return c.addFlags(&cobra.Command{
		Use: "health", Short: "Exit with status 0 if a broker answers",
		Long:    "Exit with status 0 if a broker answers. In the container image it finds that container's broker, and needs no login.",
		Example: "  klamm health -b localhost:9092", Args: takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, err := c.target()
			if image := dialect.ImageOf(os.Environ()); err == nil && image.Root != "" && c.bootstrap == "" {
				err = probeOwn(cmd.Context(), image, target)
			} else if err == nil {
				err = remote.Probe(cmd.Context(), target)
			}
			if err != nil {
				return err
			}
			return show(cmd, map[string]bool{"healthy": true}, plain.Table{{"healthy"}})
		},
	})
}

func probeOwn(ctx context.Context, image dialect.Image, target remote.Target) error {
	endpoints, err := image.Endpoints()
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("this container's broker is not ready")
	} else if err != nil {
		return err
	}
	open := slices.IndexFunc(endpoints, func(e dialect.Endpoint) bool { return !config.Listener{Protocol: e.Protocol}.UsesTLS() })
	if open >= 0 {
		return remote.Probe(ctx, remote.Target{Bootstrap: endpoints[open].Addr, Timeout: target.Timeout})
	}
	// TLS may demand a certificate, so an open port has to do.
	conn, err := net.DialTimeout("tcp", endpoints[0].Addr, target.Timeout)
	if err != nil {
		return fmt.Errorf("the broker is gone: %w", err)
	}
	return conn.Close()
}
