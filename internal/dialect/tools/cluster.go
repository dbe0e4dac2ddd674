package tools

import (
	"cmp"
	"context"
	"fmt"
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
	var brokers int
	ready := &cobra.Command{Use: "kafka-ready BROKERS SECONDS", Short: "Wait until so many brokers are alive", Args: cobra.ExactArgs(2)}
	await := c.run(func(cmd *cobra.Command, client *remote.Client) error {
		for ticks := time.Tick(100 * time.Millisecond); ; <-ticks {
			if cluster, err := client.Cluster(cmd.Context()); err == nil && len(cluster.Brokers) >= brokers {
				return nil
			} else if cmd.Context().Err() != nil {
				return fmt.Errorf("there were not %d brokers in time", brokers)
			}
		}
	})
	ready.RunE = func(cmd *cobra.Command, args []string) (err error) {
		seconds, secondsErr := strconv.Atoi(args[1])
		if brokers, err = strconv.Atoi(args[0]); err != nil || secondsErr != nil {
			return fmt.Errorf("want a number of brokers and one of seconds, not %q", args)
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), time.Duration(seconds)*time.Second)
		defer cancel()
		cmd.SetContext(ctx)
		return await(cmd, args)
	}
	ready.Flags().StringVarP(&c.file, "config", "c", "", "the same as --command-config")
	cmd := &cobra.Command{Example: "  cub kafka-ready -b kafka:9092 1 30"}
	cmd.AddCommand(c.addFlags(ready, ""))
	return cmd
}
