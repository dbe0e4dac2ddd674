package main

import (
	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/plain"
	"github.com/klamm/klamm/internal/remote"
)

func clusterCommand() *cobra.Command {
	c := new(connection)
	return c.addFlags(family("cluster", "Describe the cluster", &cobra.Command{
		Use: "describe", Short: "Show the cluster's id and its live brokers", Args: takes(cobra.NoArgs),
		Example: "  klamm cluster describe -b kafka:9093 --ca-file ca.pem --user alice:secret",
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client, _ []string) error {
			cluster, err := client.Cluster(cmd.Context())
			if err != nil {
				return err
			}
			table := plain.Table{{"cluster", cluster.ID}, {"controller", plain.Known(cluster.Controller)}, nil, {"BROKER", "ADDRESS", "RACK"}}
			for _, b := range cluster.Brokers {
				table.Add(b.ID, b.Address, b.Rack)
			}
			return show(cmd, cluster, table)
		}),
	}))
}
