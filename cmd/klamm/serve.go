package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/dialect"
	"github.com/klamm/klamm/internal/extras"
	"github.com/klamm/klamm/internal/faults"
)

func serveCommand() *cobra.Command {
	var http string
	cmd := &cobra.Command{
		Use:   "serve [server.properties]",
		Short: "Run a broker that keeps its data",
		Long: "Run a broker that keeps its data. Settings have Kafka's names. Flags win over --override, " +
			"that over the KAFKA_ variables of Kafka's container images, and those over the file.",
		Example: `  klamm serve
  klamm serve --listen 0.0.0.0:9092 --data-dir /var/lib/klamm --override num.partitions=6
  klamm serve --id 2 --listen kafka2:9092 --zookeeper zk1:2181,zk2:2181,zk3:2181`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, _, err := net.SplitHostPort(http); err != nil && cmd.Flags().Changed("http") {
				return fmt.Errorf("--http takes HOST:PORT, not %q", http)
			}
			setup, err := readSetup(cmd, args)
			if err == nil {
				err = setup.Err()
			}
			if err != nil {
				return err
			}
			setup.DropStandIn(cmd.Context())
			c := klamm.Config{HTTP: http, Settings: setup.Settings(), Logger: loggerOf(cmd)}
			for _, t := range setup.Topics {
				c.Topics = append(c.Topics, klamm.Topic(t))
			}
			return run(cmd, c, nil, func(addrs []string) (string, error) {
				if ignored := setup.Ignored(); len(ignored) > 0 {
					c.Logger.Warn("ignoring what has no effect in Klamm; klamm config check says why", "names", ignored)
				}
				return setup.Ready(addrs)
			})
		},
	}
	addSetupFlags(cmd)
	addRunFlags(cmd)
	cmd.Flags().StringVar(&http, "http", "", "serve the console, /metrics, /healthz and /readyz on `HOST:PORT` (default none)")
	return cmd
}

func addSetupFlags(cmd *cobra.Command) {
	cmd.Flags().String("data-dir", "", "keep topics and metadata in `DIR` (default ./klamm-data)")
	cmd.Flags().String("listen", "", "listen on `HOST:PORT`; port 0 picks a free one (default localhost:9092)")
	cmd.Flags().Int32("id", 1, "be broker `N`")
	cmd.Flags().String("zookeeper", "", "join the cluster on the ZooKeeper at `HOSTS[/CHROOT]` (default none: run alone)")
	cmd.Flags().StringArray("override", nil, "set `key=value`; may be repeated")
}

// readSetup reads the file that args may name, the environment, and the flags of addSetupFlags.
func readSetup(cmd *cobra.Command, args []string) (*dialect.Setup, error) {
	sources := dialect.Sources{Environ: os.Environ()}
	if len(args) > 0 {
		sources.File = args[0]
	}
	texts, _ := cmd.Flags().GetStringArray("override")
	overrides, err := pairs("--override", texts)
	if err != nil {
		return nil, err
	}
	for name, value := range overrides {
		sources.Flags = append(sources.Flags, dialect.Setting{Name: name, Value: value, From: "--override"})
	}
	for flag, name := range map[string]string{"data-dir": config.DataDir.Name, "listen": "listeners", "id": config.NodeID.Name, "zookeeper": config.ZooKeeper.Name} {
		value := cmd.Flag(flag).Value.String()
		switch _, _, notAnAddress := net.SplitHostPort(value); {
		case !cmd.Flags().Changed(flag):
			continue
		case flag == "listen" && notAnAddress != nil:
			return nil, fmt.Errorf("--listen takes HOST:PORT, not %q", value)
		case flag == "listen":
			value = "PLAINTEXT://" + value
		case flag == "zookeeper" && strings.TrimSpace(value) == "": // as from a variable that is not set; alone, it would be another cluster
			return nil, errors.New("--zookeeper takes HOST:PORT[,HOST:PORT...][/CHROOT], and is empty")
		}
		sources.Flags = append(sources.Flags, dialect.Setting{Name: name, Value: value, From: "--" + flag})
	}
	return dialect.Read(sources)
}

func loggerOf(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}

func addRunFlags(cmd *cobra.Command) {
	cmd.Flags().Bool("exit-with-parent", false, "stop when the process that started this one ends, as a test's may without a word")
}

// run serves until it is asked to stop. What ready returns follows the ready line.
func run(cmd *cobra.Command, c klamm.Config, breakable *faults.Set, ready func(addrs []string) (string, error)) error {
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	if follow, _ := cmd.Flags().GetBool("exit-with-parent"); follow {
		afterParent(stop)
	}
	go paceCollector(ctx)
	export, finish, err := openOTLP(ctx, c.Logger)
	if err != nil {
		return err
	}
	defer finish()
	cluster, err := klamm.Start(extras.With(ctx, extras.Extras{Faults: breakable, Export: export}), c)
	if err != nil {
		return err
	}
	more, err := ready(cluster.Addrs())
	if err != nil {
		c.Logger.Warn("klamm health will not find this broker without --bootstrap-server", "error", err)
	}
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "klamm ready on %s\n%s", strings.Join(cluster.Addrs(), ","), more) // nobody need be reading
	select {
	case <-ctx.Done():
		err = nil
	case err = <-cluster.Failed():
	}
	c.Logger.Info("stopping")
	return errors.Join(err, cluster.Close())
}
