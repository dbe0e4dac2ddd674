package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/dialect"
	"github.com/klamm/klamm/internal/faults"
)

func devCommand() *cobra.Command {
	var c klamm.Config
	var port uint16
	var security devSecurity
	var topics, overrides []string
	cmd := &cobra.Command{
		Use:     "dev",
		Short:   "Run a throwaway cluster in one process",
		Long:    "Run a cluster of real brokers in one process, with no ZooKeeper. Its data goes when it stops, unless --data-dir is given.",
		Example: "  klamm dev --brokers 3 --topic orders:6:3\n  klamm dev --tls --user alice:secret",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if c.Brokers < 1 {
				return fmt.Errorf("--brokers must be at least 1, not %d", c.Brokers)
			}
			if c.Settings, err = pairs("--override", overrides); err != nil {
				return err
			}
			if c.Settings["log.dirs"] != "" || c.Settings["log.dir"] != "" {
				return errors.New("dev takes its data folder from --data-dir, and not from --override")
			}
			image := dialect.ImageOf(os.Environ())
			if _, set := c.Settings["listeners"]; set && security.protocol() != config.Plaintext {
				return errors.New("--tls and --user set up the listener, so listeners cannot be overridden too")
			} else if !set || cmd.Flags().Changed("port") {
				c.Settings["listeners"] = fmt.Sprintf("%s://localhost:%d", security.protocol(), port)
				if image.Root != "" { // a published port does not reach localhost
					c.Settings["advertised.listeners"] = cmp.Or(c.Settings["advertised.listeners"], c.Settings["listeners"])
					c.Settings["listeners"] = fmt.Sprintf("%s://:%d", security.protocol(), port)
				}
			}
			for _, text := range topics {
				t, err := dialect.ParseTopic(text)
				if err != nil {
					return fmt.Errorf("--topic: %w", err)
				}
				c.Topics = append(c.Topics, klamm.Topic(t))
			}
			if _, set := c.Settings[config.FitReplication.Name]; !set {
				c.Settings[config.FitReplication.Name] = "true"
			}
			if c.DataDir == "" {
				if c.DataDir, err = os.MkdirTemp("", "klamm-dev-"); err != nil {
					return err
				}
				defer func() { err = errors.Join(err, os.RemoveAll(c.DataDir)) }()
			} else if _, err := os.Stat(filepath.Join(c.DataDir, "meta.properties")); err == nil {
				return fmt.Errorf("%s is the folder of one broker, from klamm serve or Kafka. Give dev a folder of its own", c.DataDir)
			}
			if err := security.apply(c.Settings, c.DataDir); err != nil {
				return err
			}
			c.Logger = loggerOf(cmd)
			return run(cmd, c, new(faults.Set), func(addrs []string) (_ string, err error) {
				if image.Root != "" {
					err = image.NoteReady([]dialect.Endpoint{{Addr: addrs[0], Protocol: security.protocol()}})
				}
				return security.clientSettings(addrs), err
			})
		},
	}
	cmd.Flags().IntVar(&c.Brokers, "brokers", 1, "run `N` brokers, with ids from 1")
	cmd.Flags().Uint16Var(&port, "port", 9092, "listen on `PORT` and those after it; 0 picks free ones")
	cmd.Flags().StringArrayVar(&topics, "topic", nil, "create `NAME[:PARTITIONS[:REPLICAS[:CLEANUP_POLICY]]]`; may be repeated")
	cmd.Flags().BoolVar(&security.tls, "tls", false, "use TLS, with a throwaway authority")
	cmd.Flags().StringArrayVar(&security.users, "user", nil, "demand a login with PLAIN or SCRAM, and add the user `NAME:PASSWORD`; may be repeated")
	cmd.Flags().StringVar(&c.DataDir, "data-dir", "", "keep topics and metadata in `DIR`")
	cmd.Flags().StringVar(&c.HTTP, "http", "localhost:8092", "serve the console, faults, /metrics, /healthz and /readyz on `HOST:PORT`; empty for none")
	cmd.Flags().StringArrayVar(&overrides, "override", nil, "set `key=value` on every broker; may be repeated")
	addRunFlags(cmd)
	return cmd
}
