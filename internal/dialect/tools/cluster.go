package tools

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/plain"
	"github.com/klamm/klamm/internal/remote"
)

func apiVersions() *cobra.Command {
	var c connection
	return c.addFlags(&cobra.Command{
		Args: cobra.NoArgs, Example: "  kafka-broker-api-versions --bootstrap-server localhost:9092",
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client) error {
			cluster, err := client.Cluster(cmd.Context())
			for i := 0; i < len(cluster.Brokers) && err == nil; i++ {
				err = sayVersions(cmd, client, cluster.Brokers[i])
			}
			return err
		}),
	}, "")
}

func sayVersions(cmd *cobra.Command, client *remote.Client, b remote.Broker) error {
	apis, err := client.APIs(cmd.Context(), b.ID)
	if err != nil {
		return err
	}
	var lines []string
	for _, api := range apis {
		versions := fmt.Sprint(api.MaxVersion)
		if api.MinVersion < api.MaxVersion {
			versions = fmt.Sprint(api.MinVersion, " to ", versions)
		}
		lines = append(lines, fmt.Sprintf("\t%s(%d): %s [usable: %d]", kmsg.NameForKey(api.ApiKey), api.ApiKey, versions, api.MaxVersion))
	}
	return say(cmd, "%s (id: %d rack: %s isFenced: false) -> (\n%s\n)", plain.Text(b.Address), b.ID, plain.Text(cmp.Or(b.Rack, "null")), strings.Join(lines, ",\n"))
}

func cluster() *cobra.Command {
	var c connection
	cmd := &cobra.Command{Example: "  kafka-cluster cluster-id --bootstrap-server localhost:9092"}
	cmd.AddCommand(&cobra.Command{
		Use: "cluster-id", Short: "Print the cluster's id", Args: cobra.NoArgs,
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client) error {
			cluster, err := client.Cluster(cmd.Context())
			if err != nil {
				return err
			}
			return say(cmd, "Cluster ID: %s", plain.Text(cluster.ID))
		}),
	})
	cmd.PersistentFlags().StringVarP(&c.file, "config", "c", "", "the same as --command-config")
	return c.addFlags(cmd, "")
}

// utilityBelt is Confluent's cub and ub.
func utilityBelt() *cobra.Command {
	var c connection
	kafka := awaiting("kafka-ready BROKERS SECONDS", "Wait until so many brokers are alive", func(cmd *cobra.Command, count string) error {
		return c.run(func(cmd *cobra.Command, client *remote.Client) error {
			cluster, err := client.Cluster(cmd.Context())
			if want, bad := strconv.Atoi(count); err == nil && (bad != nil || len(cluster.Brokers) < want) {
				return fmt.Errorf("there are %d brokers, not %q", len(cluster.Brokers), count)
			}
			return err
		})(cmd, nil)
	})
	kafka.Flags().StringVarP(&c.file, "config", "c", "", "the same as --command-config")
	zookeeper := awaiting("zk-ready HOST:PORT SECONDS", "Wait until a ZooKeeper's port is open", func(cmd *cobra.Command, connect string) error {
		conn, err := new(net.Dialer).DialContext(cmd.Context(), "tcp", connect[:strings.IndexAny(connect+",", ",/")])
		if err != nil {
			return err
		}
		return conn.Close()
	})
	cmd := &cobra.Command{Example: "  cub kafka-ready -b kafka:9092 1 30"}
	cmd.AddCommand(c.addFlags(kafka, ""), zookeeper)
	return cmd
}

// awaiting makes a command that tries a check on its first argument for as many seconds as the second says.
func awaiting(use, short string, check func(*cobra.Command, string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(2), RunE: func(cmd *cobra.Command, args []string) error {
		seconds, err := strconv.Atoi(args[1])
		if err != nil {
			return fmt.Errorf("want a number of seconds, not %q", args[1])
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), time.Duration(seconds)*time.Second)
		defer cancel()
		cmd.SetContext(ctx)
		for ticks := time.Tick(100 * time.Millisecond); ; <-ticks {
			if err := check(cmd, args[0]); err == nil || ctx.Err() != nil {
				return err
			}
		}
	}}
}
