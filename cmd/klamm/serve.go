package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/config"
)

func serveCommand() *cobra.Command {
	var c klamm.Config
	var id int32
	var zookeeper string
	var overrides []string
	cmd := &cobra.Command{
		Use:   "serve [server.properties]",
		Short: "Run a broker that keeps its data",
		Long:  "Run a broker that keeps its data. Settings have Kafka's names. Flags win over --override, and that over the file.",
		Example: `  klamm serve
  klamm serve --listen 0.0.0.0:9092 --data-dir /var/lib/klamm --override num.partitions=6
  klamm serve --id 2 --listen kafka2:9092 --zookeeper zk1:2181,zk2:2181,zk3:2181`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if _, _, err := net.SplitHostPort(c.Listen); err != nil && cmd.Flags().Changed("listen") {
				return fmt.Errorf("--listen takes HOST:PORT, not %q", c.Listen)
			}
			if _, _, err := net.SplitHostPort(c.HTTP); err != nil && cmd.Flags().Changed("http") {
				return fmt.Errorf("--http takes HOST:PORT, not %q", c.HTTP)
			}
			if c.Settings, err = readSettings(args, overrides); err != nil {
				return err
			}
			if cmd.Flags().Changed("id") {
				c.Settings[config.NodeID.Name] = strconv.Itoa(int(id))
			}
			if cmd.Flags().Changed("zookeeper") {
				if strings.TrimSpace(zookeeper) == "" { // as from a variable that is not set; alone, it would be another cluster
					return errors.New("--zookeeper takes HOST:PORT[,HOST:PORT...][/CHROOT], and is empty")
				}
				c.Settings[config.ZooKeeper.Name] = zookeeper
			}
			return run(cmd, c, nil)
		},
	}
	cmd.Flags().StringVar(&c.DataDir, "data-dir", "", "keep topics and metadata in `DIR` (default ./klamm-data)")
	cmd.Flags().StringVar(&c.Listen, "listen", "", "listen on `HOST:PORT`; port 0 picks a free one (default localhost:9092)")
	cmd.Flags().StringVar(&c.HTTP, "http", "", "serve /metrics, /healthz and /readyz on `HOST:PORT` (default none)")
	cmd.Flags().Int32Var(&id, "id", 1, "be broker `N`")
	cmd.Flags().StringVar(&zookeeper, "zookeeper", "", "join the cluster on the ZooKeeper at `HOSTS[/CHROOT]` (default none: run alone)")
	cmd.Flags().StringArrayVar(&overrides, "override", nil, "set `key=value`; may be repeated")
	return cmd
}

func readSettings(files, overrides []string) (settings map[string]string, err error) {
	settings = map[string]string{}
	if len(files) > 0 {
		if settings, err = config.ReadFile(files[0]); err != nil {
			return nil, err
		}
	}
	for _, override := range overrides {
		name, value, ok := strings.Cut(override, "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return nil, fmt.Errorf("--override takes key=value, not %q", name)
		}
		settings[name] = value
	}
	return settings, nil
}

// run serves until SIGINT or SIGTERM. A second signal ends the process at once. Advice, if any, follows the ready line.
func run(cmd *cobra.Command, c klamm.Config, advice func(addrs []string) string) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	cluster, err := klamm.Start(ctx, c)
	if err != nil {
		return err
	}
	ready := "klamm ready on " + strings.Join(cluster.Addrs(), ",") + "\n"
	if advice != nil {
		ready += advice(cluster.Addrs())
	}
	_, _ = fmt.Fprint(cmd.OutOrStdout(), ready) // nobody need be reading
	select {
	case <-ctx.Done():
	case err = <-cluster.Failed():
	}
	stop()
	c.Logger.Info("stopping")
	return errors.Join(err, cluster.Close())
}
